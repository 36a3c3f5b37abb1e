"""GitLab's API, also on a team's own host."""

from collections.abc import Iterator
from typing import Literal

from pydantic import BaseModel

from mendloop.ci.api import Api, ForgeFailed, read_token
from mendloop.ci.forge import Comment, Remote, Thread
from mendloop.ci.runs import variable
from mendloop_core.caching import cached_property
from mendloop_core.errors import BadInput

_TOKEN = "It needs a token with the role Developer and the scopes api and write_repository."
_NO_TOKEN = (
    "Add that CI/CD variable for the environment mendloop-publish. "
    "A protected variable does not reach a merge request's pipeline."
)
_PATHS = {"issue": "issues", "pull": "merge_requests"}
_STATES: dict[str, Literal["closed", "merged"]] = {"closed": "closed", "merged": "merged"}


class _Thread(BaseModel):
    iid: int
    state: str
    description: str | None = None
    project_id: int
    source_project_id: int | None = None

    def thread(self, kind: Literal["issue", "pull"]) -> Thread:
        return Thread(kind, self.iid, _STATES.get(self.state, "open"), self.description or "")


class _User(BaseModel):
    id: int


class _Note(BaseModel):
    id: int
    body: str
    author: _User


class _Job(BaseModel):
    id: int
    name: str


class GitLab:
    # A pipeline can include any YAML file, and runs what that says on the branch that we push.
    ci_files: tuple[str, ...] = ("*.yml", "*.yaml")

    def __init__(self) -> None:
        token = read_token(_NO_TOKEN)
        self._api = Api("GitLab", variable("CI_API_V4_URL"), token, {}, _TOKEN)
        self._project = f"/projects/{variable('CI_PROJECT_ID')}"
        self.remote = Remote(f"{variable('CI_PROJECT_URL')}.git", "oauth2", token)

    @cached_property
    def _user(self) -> int:
        return self._api.call(_User, "GET", "/user").id

    def artifact(self, job_name: str, path: str) -> bytes:
        """A file of another job in this pipeline."""
        jobs = self._api.pages(_Job, f"{self._project}/pipelines/{variable('CI_PIPELINE_ID')}/jobs")
        if not (job := next((each for each in jobs if each.name == job_name), None)):
            raise BadInput(f'this pipeline has no job "{job_name}". Correct MENDLOOP_CI_JOB.')
        try:
            return self._api.download(f"{self._project}/jobs/{job.id}/artifacts/{path}")
        except ForgeFailed as error:
            if error.status == 404:
                raise BadInput(f'the job "{job_name}" left no {path}. See its log.') from None
            raise

    def reference(self, thread: Thread) -> str:
        return f"{'#' if thread.kind == 'issue' else '!'}{thread.number}"

    def pull_requests_from(self, branch: str) -> list[Thread]:
        path = f"{self._project}/merge_requests"
        found = self._api.pages(_Thread, path, source_branch=branch, state="all")
        return [each.thread("pull") for each in found if each.source_project_id == each.project_id]

    def open_pull_request(self, branch: str, into: str, title: str, body: str) -> Thread:
        path = f"{self._project}/merge_requests"
        ends = {"source_branch": branch, "target_branch": into, "remove_source_branch": True}
        made = self._api.call(_Thread, "POST", path, title=title, description=body, **ends)
        return made.thread("pull")

    def own_issues(self, *, is_open: bool) -> Iterator[Thread]:
        wanted = {"author_id": str(self._user), "state": "opened" if is_open else "closed"}
        found = self._api.pages(_Thread, f"{self._project}/issues", **wanted)
        return (each.thread("issue") for each in found)

    def open_issue(self, title: str, body: str) -> Thread:
        path = f"{self._project}/issues"
        return self._api.call(_Thread, "POST", path, title=title, description=body).thread("issue")

    def close_issue(self, issue: Thread) -> None:
        self._api.call(_Thread, "PUT", self._path(issue), state_event="close")

    def own_comments(self, thread: Thread) -> Iterator[Comment]:
        found = self._api.pages(_Note, f"{self._path(thread)}/notes", sort="asc")
        return (Comment(each.id, each.body) for each in found if each.author.id == self._user)

    def add_comment(self, thread: Thread, body: str) -> None:
        self._api.call(_Note, "POST", f"{self._path(thread)}/notes", body=body)

    def edit_comment(self, thread: Thread, comment: Comment, body: str) -> None:
        self._api.call(_Note, "PUT", f"{self._path(thread)}/notes/{comment.id}", body=body)

    def _path(self, thread: Thread) -> str:
        return f"{self._project}/{_PATHS[thread.kind]}/{thread.number}"

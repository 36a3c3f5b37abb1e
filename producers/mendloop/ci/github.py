"""GitHub's API, also on an enterprise's own host."""

from collections.abc import Iterator
from typing import Literal
from urllib.parse import quote

from pydantic import AliasPath, BaseModel, Field

from mendloop.ci.api import Api, ForgeFailed, read_token
from mendloop.ci.forge import Comment, Remote, Thread
from mendloop.ci.runs import variable
from mendloop_core.caching import cached_property

_HEADERS = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}
_PERMISSIONS = (
    "The job's `permissions` need pull-requests: write, for a branch's run also issues: write, "
    "and to push also contents: write."
)
_SETTING = (
    "GitHub does not let Actions open pull requests in this repository. Turn on "
    '"Allow GitHub Actions to create and approve pull requests" under Settings > Actions > '
    "General, first in the organization if there is one. The next run then opens it."
)


class _Issue(BaseModel):
    """A pull request is an issue too."""

    number: int
    state: Literal["open", "closed"]
    body: str | None = None
    merged_at: str | None = None
    pull_request: object = None

    def thread(self, kind: Literal["issue", "pull"]) -> Thread:
        state: Literal["open", "closed", "merged"] = "merged" if self.merged_at else self.state
        return Thread(kind, self.number, state, self.body or "")


class _Comment(BaseModel):
    id: int
    body: str = ""
    author: str | None = Field(default=None, validation_alias=AliasPath("user", "login"))


class _Viewer(BaseModel):
    login: str = Field(validation_alias=AliasPath("data", "viewer", "login"))


class _Access(BaseModel):
    permission: str


class GitHub:
    ci_files: tuple[str, ...] = ("action.yml", "action.yaml")

    def __init__(self) -> None:
        token, repository = read_token("Give the action a `token`."), variable("GITHUB_REPOSITORY")
        self._api = Api("GitHub", variable("GITHUB_API_URL"), token, _HEADERS, _PERMISSIONS)
        self._repo, self._owner = f"/repos/{repository}", repository.partition("/")[0]
        url = f"{variable('GITHUB_SERVER_URL')}/{repository}.git"
        self.remote = Remote(url, "x-access-token", token)

    @cached_property
    def _login(self) -> str:
        # REST's /user refuses a workflow's token, and an app's.
        url = variable("GITHUB_GRAPHQL_URL")
        return self._api.call(_Viewer, "POST", url, query="query { viewer { login } }").login

    def may_write(self, login: str) -> bool:
        path = f"{self._repo}/collaborators/{quote(login, safe='')}/permission"
        return self._api.call(_Access, "GET", path).permission in ("admin", "write")

    def reference(self, thread: Thread) -> str:
        return f"#{thread.number}"

    def pull_requests_from(self, branch: str) -> list[Thread]:
        head = f"{self._owner}:{branch}"
        found = self._api.pages(_Issue, f"{self._repo}/pulls", head=head, state="all")
        return [each.thread("pull") for each in found]

    def open_pull_request(self, branch: str, into: str, title: str, body: str) -> Thread:
        fields = {"head": branch, "base": into, "title": title, "body": body}
        try:
            return self._api.call(_Issue, "POST", f"{self._repo}/pulls", **fields).thread("pull")
        except ForgeFailed as error:
            if error.status == 403 and "not permitted to create" in str(error):
                raise ForgeFailed(_SETTING, 403) from None
            raise

    def own_issues(self, *, is_open: bool) -> Iterator[Thread]:
        state = "open" if is_open else "closed"
        found = self._api.pages(_Issue, f"{self._repo}/issues", creator=self._login, state=state)
        return (each.thread("issue") for each in found if each.pull_request is None)

    def open_issue(self, title: str, body: str) -> Thread:
        path = f"{self._repo}/issues"
        return self._api.call(_Issue, "POST", path, title=title, body=body).thread("issue")

    def close_issue(self, issue: Thread) -> None:
        self._api.call(_Issue, "PATCH", f"{self._repo}/issues/{issue.number}", state="closed")

    def own_comments(self, thread: Thread) -> Iterator[Comment]:
        found = self._api.pages(_Comment, f"{self._repo}/issues/{thread.number}/comments")
        return (Comment(each.id, each.body) for each in found if each.author == self._login)

    def add_comment(self, thread: Thread, body: str) -> None:
        self._api.call(_Comment, "POST", f"{self._repo}/issues/{thread.number}/comments", body=body)

    def edit_comment(self, thread: Thread, comment: Comment, body: str) -> None:
        self._api.call(_Comment, "PATCH", f"{self._repo}/issues/comments/{comment.id}", body=body)

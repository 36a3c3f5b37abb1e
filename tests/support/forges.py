"""Stand-ins for GitHub and GitLab on loopback, after their API docs, over a real git remote."""

import json
import os
import re
import subprocess
import threading
from base64 import b64decode
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from secrets import token_hex
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from tests.support.tools import git

REPOSITORY = "acme/rates"


class Refusal(Exception):
    def __init__(self, status, message, headers=None, **more):
        self.reply = status, {"message": message, **more}, headers or {}


@dataclass
class Comment:
    id: int
    author: str
    body: str


@dataclass
class Thread:
    """An issue, or with a `head` a pull request."""

    number: int
    author: str
    title: str
    body: str = ""
    head: str | None = None
    base: str | None = None
    state: str = "open"
    is_from_fork: bool = False
    is_locked: bool = False
    comments: list = field(default_factory=list)


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: object
    data: bytes
    user: str = ""
    permissions: dict = field(default_factory=dict)

    @property
    def body(self):
        return json.loads(self.data)


class Forge:
    """`writes` lists each change that it was asked for. `faults` maps a pattern to a reply."""

    def __init__(self, folder, source):
        self.folder, self.remote = folder, folder / f"{REPOSITORY}.git"
        git(source, "clone", "--quiet", "--bare", ".", self.remote)
        git(self.remote, "config", "uploadpack.allowAnySHA1InWant", "true")
        self.tokens, self.issues, self.pulls, self.writes, self.faults = {}, [], [], [], {}
        self.has_issues, self._ids = True, count(1000)
        outer = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                url = urlsplit(self.path)
                data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                query = dict(parse_qsl(url.query))
                try:
                    reply = outer._answer(
                        Request(self.command, url.path, query, self.headers, data)
                    )
                except Refusal as refusal:
                    reply = refusal.reply
                status, body, headers = reply
                data = body if isinstance(body, bytes) else json.dumps(body).encode()
                self.send_response(status)
                for name, value in {"Content-Length": len(data), **headers}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(data)

            do_POST = do_PUT = do_PATCH = do_GET

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def token(self, permissions=None, user=None):
        everything = dict.fromkeys(("contents", "issues", "pull-requests"), "write")
        self.tokens[token := f"tok{token_hex(12)}"] = (
            user or self.bot,
            everything if permissions is None else permissions,
        )
        return token

    def tip(self, branch):
        return git(self.remote, "rev-parse", "--verify", "--quiet", branch, check=False)

    @property
    def branches(self):
        return git(self.remote, "branch", "--format=%(refname:short)").split()

    @property
    def comments(self):
        """The bot's."""
        threads = (*self.issues, *self.pulls)
        return [each for thread in threads for each in thread.comments if each.author == self.bot]

    def add(self, author, title, body="", **ends):
        among = self.pulls if ends else self.issues
        among.append(Thread(self._next_number(among), author, title, body, **ends))
        return among[-1]

    def say(self, thread, author, body):
        thread.comments.append(Comment(next(self._ids), author, body))
        return thread.comments[-1]

    def _answer(self, request):
        line = f"{request.method} {request.path}"
        for pattern, reply in self.faults.items():
            if re.search(pattern, line):
                return reply(request) if callable(reply) else reply
        if request.path.startswith(f"/{REPOSITORY}.git/"):
            return self._git(request)
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        if scheme != "Bearer" or token not in self.tokens:
            raise Refusal(401, self.unauthorized)
        request.user, request.permissions = self.tokens[token]
        if request.method != "GET" and "graphql" not in line:
            assert request.headers["Content-Type"] == "application/json"
            self.writes.append(line)
        for pattern, handle in self.routes().items():
            if found := re.fullmatch(pattern, line):
                reply = handle(request, *map(unquote, found.groups()))
                if isinstance(reply, list):
                    return self._page(request, reply)
                is_made = request.method == "POST" and "graphql" not in line
                return 201 if is_made else 200, reply, {}
        raise Refusal(404, "Not Found")

    def _page(self, request, items):
        size = min(100, int(request.query.get("per_page", 20)))
        page = int(request.query.get("page", 1))
        following = f"{self.url}{request.path}?{urlencode(request.query | {'page': page + 1})}"
        link = {"Link": f'<{following}>; rel="next"'} if page * size < len(items) else {}
        return 200, items[(page - 1) * size : page * size], link

    def _git(self, request):
        scheme, _, basic = request.headers.get("Authorization", "").partition(" ")
        token = b64decode(basic).decode().partition(":")[2] if scheme == "Basic" else None
        if token not in self.tokens:
            return 401, b"", {"WWW-Authenticate": 'Basic realm="git"'}
        is_push = "receive-pack" in f"{request.path} {request.query}"
        if self.tokens[token][1].get("contents") not in ("write", "write" if is_push else "read"):
            return 403, b"Access to the repository is not granted.", {"Content-Type": "text/plain"}
        if is_push and request.method == "POST":
            self.writes.append("push")
        cgi = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(self.folder),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": request.headers.get("Git-Protocol", ""),
            "REMOTE_USER": "someone",
            "REQUEST_METHOD": request.method,
            "PATH_INFO": request.path,
            "QUERY_STRING": urlencode(request.query),
            "CONTENT_TYPE": request.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": request.headers.get("Content-Encoding", ""),
        }
        done = subprocess.run(
            ["git", "http-backend"], env=cgi, input=request.data, capture_output=True
        )
        head, _, body = done.stdout.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().split("\r\n"))
        return int(headers.pop("Status", "200")[:3]), body, headers

    def _numbered(self, threads, number):
        for thread in threads:
            if thread.number == int(number):
                return thread
        raise Refusal(404, "Not Found")

    def _has_open_pull(self, head, base):
        own = (each for each in self.pulls if each.state == "open" and not each.is_from_fork)
        return any((each.head, each.base) == (head, base) for each in own)


class GitHub(Forge):
    """As an enterprise's host has it, with the API under /api."""

    bot, unauthorized = "github-actions[bot]", "Bad credentials"
    actions_may_open_pulls = True
    roles = {"maintainer": "write", "triager": "read"}

    def routes(self):
        repo = f"/api/v3/repos/{REPOSITORY}"
        return {
            "POST /api/graphql": self._viewer,
            f"GET {repo}/collaborators/([^/]+)/permission": self._permission,
            f"GET {repo}/pulls": self._list_pulls,
            f"POST {repo}/pulls": self._create_pull,
            f"GET {repo}/issues": self._list_issues,
            f"POST {repo}/issues": self._create_issue,
            rf"PATCH {repo}/issues/(\d+)": self._update_issue,
            rf"GET {repo}/issues/(\d+)/comments": self._list_comments,
            rf"POST {repo}/issues/(\d+)/comments": self._create_comment,
            rf"PATCH {repo}/issues/comments/(\d+)": self._update_comment,
        }

    def environment(self, event_file, commit, pull=None, sender="maintainer", label="mendloop"):
        """A run's variables. It also writes the event."""
        event = {"sender": {"login": sender}}
        if pull:
            source = {"full_name": "stranger/rates" if pull.is_from_fork else REPOSITORY}
            event["label"] = {"name": label}
            event["pull_request"] = {
                "number": pull.number,
                "head": {"sha": commit, "ref": pull.head, "repo": source},
                "base": {"sha": self.tip(pull.base), "ref": pull.base},
            }
        event_file.write_text(json.dumps(event))
        return {
            "GITHUB_ACTIONS": "true",
            "GITHUB_SERVER_URL": self.url,
            "GITHUB_API_URL": f"{self.url}/api/v3",
            "GITHUB_GRAPHQL_URL": f"{self.url}/api/graphql",
            "GITHUB_REPOSITORY": REPOSITORY,
            "GITHUB_RUN_ID": str(next(self._ids)),
            "GITHUB_EVENT_NAME": "pull_request" if pull else "schedule",
            "GITHUB_EVENT_PATH": str(event_file),
            "GITHUB_REF": f"refs/pull/{pull.number}/merge" if pull else "refs/heads/main",
            "GITHUB_SHA": "e" * 40 if pull else commit,  # For a pull request, a trial merge.
        }

    def _next_number(self, _):
        return len(self.issues) + len(self.pulls) + 1

    def _require(self, request, permission):
        if request.permissions.get(permission) != "write":
            raise Refusal(403, "Resource not accessible by integration")

    def _viewer(self, request):
        assert request.body == {"query": "query { viewer { login } }"}
        return {"data": {"viewer": {"login": request.user}}}

    def _permission(self, _, login):
        return {"permission": self.roles.get(login, "none"), "user": {"login": login}}

    def _shown(self, thread):
        return {
            "number": thread.number,
            "state": "open" if thread.state == "open" else "closed",
            "title": thread.title,
            "body": thread.body or None,
            "user": {"login": thread.author},
        }

    def _shown_pull(self, pull):
        merged_at = "2027-01-01T00:00:00Z" if pull.state == "merged" else None
        return self._shown(pull) | {"merged_at": merged_at}

    def _in_state(self, request, threads):
        wanted = request.query.get("state", "open")
        newest_first = sorted(threads, key=lambda each: -each.number)
        return [each for each in newest_first if wanted in ("all", self._shown(each)["state"])]

    def _list_pulls(self, request):
        pulls = self._in_state(request, self.pulls)
        if ":" in (head := request.query.get("head", "")):  # Without an owner, it is ignored.
            pulls = [
                p for p in pulls if head == f"{'stranger' if p.is_from_fork else 'acme'}:{p.head}"
            ]
        return list(map(self._shown_pull, pulls))

    def _create_pull(self, request):
        self._require(request, "pull-requests")
        if not self.actions_may_open_pulls:
            raise Refusal(
                403, "GitHub Actions is not permitted to create or approve pull requests."
            )
        asked = request.body
        ends = {end: asked[end] for end in ("head", "base")}
        errors = [{"field": end, "code": "invalid"} for end in ends if not self.tip(ends[end])]
        if self._has_open_pull(**ends):
            errors = [{"message": f"A pull request already exists for acme:{asked['head']}."}]
        if errors:
            raise Refusal(422, "Validation Failed", errors=errors)
        return self._shown_pull(self.add(request.user, asked["title"], asked["body"], **ends))

    def _list_issues(self, request):
        return [
            self._shown(each) | ({"pull_request": {"merged_at": None}} if each.head else {})
            for each in self._in_state(request, [*self.issues, *self.pulls])
            if request.query.get("creator", each.author) == each.author
        ]

    def _create_issue(self, request):
        self._require(request, "issues")
        if not self.has_issues:
            raise Refusal(410, "Issues are disabled for this repo")
        return self._shown(self.add(request.user, request.body["title"], request.body["body"]))

    def _update_issue(self, request, number):
        self._require(request, "issues")
        issue = self._numbered(self.issues, number)
        issue.state = request.body["state"]
        return self._shown(issue)

    def _shown_comment(self, comment):
        user = {"login": comment.author} if comment.author else None  # A deleted account.
        return {"id": comment.id, "body": comment.body, "user": user}

    def _list_comments(self, _, number):
        thread = self._numbered([*self.issues, *self.pulls], number)
        return list(map(self._shown_comment, thread.comments))

    def _text_for(self, request, thread):
        self._require(request, "pull-requests" if thread.head else "issues")
        if thread.is_locked:
            raise Refusal(403, "Unable to create comment because issue is locked.")
        if len(request.body["body"]) > 65_536:
            raise Refusal(422, "Validation Failed", errors=[{"message": "Body is too long"}])
        return request.body["body"].strip()

    def _create_comment(self, request, number):
        thread = self._numbered([*self.issues, *self.pulls], number)
        return self._shown_comment(self.say(thread, request.user, self._text_for(request, thread)))

    def _update_comment(self, request, comment_id):
        for thread in (*self.issues, *self.pulls):
            for comment in (each for each in thread.comments if each.id == int(comment_id)):
                comment.body = self._text_for(request, thread)  # Write access edits anyone's.
                return self._shown_comment(comment)
        raise Refusal(404, "Not Found")


class GitLab(Forge):
    """`jobs` has each pipeline's jobs, as their names and the folders of their artifacts."""

    bot, unauthorized = "project_7_bot", "401 Unauthorized"

    def __init__(self, *args):
        super().__init__(*args)
        self.jobs, self._users = {}, {}

    def routes(self):
        project, kind = "/api/v4/projects/7", "(issues|merge_requests)"
        return {
            "GET /api/v4/user": lambda request: self._user(request.user),
            rf"GET {project}/pipelines/(\d+)/jobs": self._list_jobs,
            rf"GET {project}/jobs/(\d+)/artifacts/(.+)": self._artifact,
            f"GET {project}/{kind}": self._list,
            f"POST {project}/merge_requests": self._create_merge_request,
            f"POST {project}/issues": self._create_issue,
            rf"PUT {project}/issues/(\d+)": self._update_issue,
            rf"GET {project}/{kind}/(\d+)/notes": self._list_notes,
            rf"POST {project}/{kind}/(\d+)/notes": self._create_note,
            rf"PUT {project}/{kind}/(\d+)/notes/(\d+)": self._update_note,
        }

    def environment(self, _, commit, pull=None):
        pipeline = str(next(self._ids))
        shared = {
            "GITLAB_CI": "true",
            "CI_API_V4_URL": f"{self.url}/api/v4",
            "CI_PROJECT_ID": "7",
            "CI_PROJECT_URL": f"{self.url}/{REPOSITORY}",
            "CI_PIPELINE_ID": pipeline,
            "CI_PIPELINE_URL": f"{self.url}/{REPOSITORY}/-/pipelines/{pipeline}",
            "CI_PIPELINE_SOURCE": "merge_request_event" if pull else "schedule",
            "CI_COMMIT_SHA": commit,
            "CI_COMMIT_REF_SLUG": pull.head if pull else "main",
        }
        if not pull:
            return shared | {"CI_COMMIT_BRANCH": "main"}
        return shared | {
            "CI_MERGE_REQUEST_IID": str(pull.number),
            "CI_MERGE_REQUEST_PROJECT_ID": "7",
            "CI_MERGE_REQUEST_SOURCE_PROJECT_ID": "8" if pull.is_from_fork else "7",
            "CI_MERGE_REQUEST_SOURCE_BRANCH_NAME": pull.head,
            "CI_MERGE_REQUEST_SOURCE_BRANCH_SHA": "",
            "CI_MERGE_REQUEST_DIFF_BASE_SHA": git(self.remote, "merge-base", pull.base, commit),
        }

    def add_job(self, pipeline, name, artifacts):
        self.jobs[next(self._ids)] = (pipeline, name, artifacts)

    def _next_number(self, among):
        return len(among) + 1

    def _user(self, name):
        return {"id": self._users.setdefault(name, len(self._users) + 1), "username": name}

    def _list_jobs(self, _, pipeline):
        jobs = reversed(self.jobs.items())
        return [{"id": id, "name": name} for id, (among, name, _) in jobs if among == pipeline]

    def _artifact(self, _, job_id, path):
        if not (file := self.jobs[int(job_id)][2] / path).is_file():
            raise Refusal(404, "404 Not found")
        return file.read_bytes()

    def _threads(self, kind):
        if kind == "issues" and not self.has_issues:
            raise Refusal(403, "403 Forbidden")
        return self.issues if kind == "issues" else self.pulls

    def _shown(self, thread):
        source = {"source_project_id": 8 if thread.is_from_fork else 7} if thread.head else {}
        return source | {
            "id": 5000 + thread.number,
            "iid": thread.number,
            "project_id": 7,
            "state": "opened" if thread.state == "open" else thread.state,
            "description": thread.body or None,
            "source_branch": thread.head,
            "author": self._user(thread.author),
        }

    def _list(self, request, kind):
        wanted = request.query
        return [
            each
            for each in map(self._shown, reversed(self._threads(kind)))
            if wanted.get("state", "all") in ("all", each["state"])
            and wanted.get("source_branch") in (None, each["source_branch"])
            and wanted.get("author_id") in (None, str(each["author"]["id"]))
        ]

    def _text(self, text):
        assert not re.search(r"(?m)^/\w", text.replace("\r", "")), "a quick action would run"
        return text.strip()

    def _create_merge_request(self, request):
        asked = request.body
        ends = {"head": asked["source_branch"], "base": asked["target_branch"]}
        if self._has_open_pull(**ends):
            raise Refusal(409, ["Another open merge request already exists for this source branch"])
        if not all(map(self.tip, ends.values())):
            raise Refusal(400, {"source_branch": ["does not exist"]})
        text = self._text(asked["description"])
        return self._shown(self.add(request.user, asked["title"], text, **ends))

    def _create_issue(self, request):
        self._threads("issues")
        text = self._text(request.body["description"])
        return self._shown(self.add(request.user, request.body["title"], text))

    def _update_issue(self, request, number):
        issue = self._numbered(self._threads("issues"), number)
        issue.state = {"close": "closed", "reopen": "open"}[request.body["state_event"]]
        return self._shown(issue)

    def _shown_note(self, note):
        return {"id": note.id, "body": note.body, "author": self._user(note.author or "ghost")}

    def _list_notes(self, request, kind, number):
        notes = list(map(self._shown_note, self._numbered(self._threads(kind), number).comments))
        return notes if request.query.get("sort") == "asc" else notes[::-1]

    def _create_note(self, request, kind, number):
        thread = self._numbered(self._threads(kind), number)
        return self._shown_note(self.say(thread, request.user, self._text(request.body["body"])))

    def _update_note(self, request, kind, number, note_id):
        notes = self._numbered(self._threads(kind), number).comments
        [note] = (each for each in notes if each.id == int(note_id))
        if note.author != request.user:
            raise Refusal(403, "403 Forbidden")
        note.body = self._text(request.body["body"])
        return self._shown_note(note)

"""Servers on loopback: a strict stand-in for the model, a webhook's receiver, and real Redis."""

import json
import subprocess
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote

import redis

from tests.support.tools import ROOT, free_port, until


class JsonServer:
    """Answers each POST with `answer(headers, body)`: a status, a body and headers."""

    def __init__(self):
        outer = self
        self.paths = []

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                outer.paths.append(self.path)
                status, reply, headers = outer.answer(self.headers, body)
                data = json.dumps(reply).encode()
                headers = {
                    "Content-Type": "application/json",
                    "Content-Length": len(data),
                    **headers,
                }
                with suppress(OSError):
                    self.send_response(status)
                    for name, value in headers.items():
                        self.send_header(name, value)
                    self.end_headers()
                    self.wfile.write(data)

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.socket.listen(128)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()


class Receiver(JsonServer):
    def __init__(self):
        super().__init__()
        self.received = []
        self.respond = lambda: 200

    def answer(self, headers, body):
        self.received.append({"key": headers["Idempotency-Key"], **body})
        return self.respond(), {}, {}


def says(text, stop_reason="end_turn"):
    return _message([{"type": "text", "text": text}], stop_reason)


def gives_template(template):
    return says(f"```jinja2\n{template}\n```\nChanged what was needed.")


def judges(verdict="fix", reason="It mends the cause."):
    return says(f"I have read it.\n{json.dumps({'verdict': verdict, 'reason': reason})}")


def calls(name, **arguments):
    return _message(
        [{"type": "tool_use", "id": "t1", "name": name, "input": arguments}], "tool_use"
    )


def fails(status, message="No.", code=None, **headers):
    error = {"type": "api_error", "message": message, "details": {"error_code": code}}
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return status, {"type": "error", "error": error}, headers


def using(reply, **usage):
    """The same reply, with these counts of tokens."""
    status, message, headers = reply
    return status, {**message, "usage": {"input_tokens": 0, "output_tokens": 0, **usage}}, headers


def _message(content, stop_reason):
    thinking = {"type": "thinking", "thinking": "Let me see.", "signature": "signed"}
    usage = {"input_tokens": 100, "cache_creation_input_tokens": 20, "output_tokens": 30}
    message = {"id": "m", "type": "message", "role": "assistant", "model": "m", "usage": usage}
    return 200, {**message, "content": [thinking, *content], "stop_reason": stop_reason}, {}


class Model(JsonServer):
    """Plays its script in order, and refuses what the real API refuses."""

    def __init__(self):
        super().__init__()
        self.script = []
        self.always = None
        self.requests = []
        self.headers = []
        self._said = []

    @property
    def environment(self):
        return {"ANTHROPIC_BASE_URL": self.url, "ANTHROPIC_API_KEY": "loopback-test-key"}

    def prompt(self, number):
        return self.requests[number]["messages"][0]["content"]

    def answer(self, headers, body):
        self.requests.append(body)
        self.headers.append(headers)
        if why := self._objection(headers, body):
            return fails(400, why)
        reply = self.script.pop(0) if self.script else self.always or fails(400, "Script ended.")
        reply = reply(body) if callable(reply) else reply
        if reply[0] == 200:
            self._said.append(reply[1].get("content"))
        return reply

    def _objection(self, headers, body):
        messages = body["messages"]
        objections = {
            "no credentials": not (headers["Authorization"] or headers["X-Api-Key"]),
            "sampling is gone": {"temperature", "top_p", "top_k"} & body.keys(),
            "thinking cannot be set": "thinking" in body,
            "no forced tool": body.get("tool_choice", {"type": "auto"})["type"] != "auto",
            # Only the requests to Bedrock and Vertex name their version in the body.
            "cache_control is for blocks": {"anthropic_version", "cache_control"} <= body.keys(),
            "no prefill": messages[-1]["role"] != "user",
            "max_tokens needs streaming": not 0 < body["max_tokens"] <= 21_333,
            "an earlier turn was edited": any(
                turn["content"] not in self._said
                for turn in messages
                if turn["role"] == "assistant"
            ),
        }
        return next((why for why, holds in objections.items() if holds), None)


class RedisServer:
    """Real Redis, with the shipped configuration and any further `options`."""

    def __init__(self, folder, *options):
        folder.mkdir(exist_ok=True)
        self._folder, self._options, self.port = folder, options, free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"
        self.client = redis.Redis(port=self.port, host="127.0.0.1", retry=None)
        self.start()

    def start(self):
        command = ["redis-server", ROOT / "config/redis.conf", "--port", str(self.port)]
        command += map(str, self._options)
        self._process = subprocess.Popen(command, cwd=self._folder, stdout=subprocess.DEVNULL)
        until(self._answers)

    def kill(self):
        self._process.kill()
        self._process.wait()

    def allow(self, *rules, user="limited", password="secret"):
        """Make or change a user who has only mendloop's keys, and no channels. Returns a URL."""
        limits = ("reset", "on", "~mendloop*", "resetchannels", "+@all", "-@admin", "-@dangerous")
        self.client.execute_command("ACL", "SETUSER", user, *limits, f">{password}", *rules)
        return self.url.replace("//", f"//{user}:{quote(password, safe='')}@")

    def _answers(self):
        with suppress(redis.RedisError):
            return self.client.ping()

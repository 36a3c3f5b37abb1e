"""Runs mendloop with a real agent, whose model is a script on loopback.

Usage: python -m tests.support.agent_trial AGENT HOME EDIT ARGUMENT...

EDIT is JSON: the file that the model changes, its one line, and the line that replaces it.
"""

import json
import os
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from tests.support.tools import MENDLOOP, write

LAST_WORDS = "Mended the line."


def claude_says(request, name, old, new):
    """The Messages API, streamed. Claude Code edits only a file that it has read."""
    text = json.dumps(request)
    folder = re.search(r"orking directory: (.+?)\\n", text)
    path = f"{folder and folder[1]}/{name}"
    steps = [
        ("Read", {"file_path": path}),
        ("Edit", {"file_path": path, "old_string": old, "new_string": new}),
    ]
    done = sum(turn["role"] == "assistant" for turn in request["messages"])
    if is_a_call := request.get("tools") and done < len(steps):
        block = {"type": "tool_use", "id": f"toolu_{done}", "name": steps[done][0], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(steps[done][1])}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": LAST_WORDS}
    usage, stop = {"input_tokens": 9, "output_tokens": 9}, "tool_use" if is_a_call else "end_turn"
    message = {"id": f"msg_{done}", "type": "message", "role": "assistant", "content": []}
    return [
        {
            "type": "message_start",
            "message": {**message, "model": request["model"], "usage": usage},
        },
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage},
        {"type": "message_stop"},
    ]


def codex_says(request, name, old, new):
    """The Responses API, streamed."""
    if any(each.get("type", "").endswith("_output") for each in request["input"]):
        words = [{"type": "output_text", "text": LAST_WORDS}]
        item = {"type": "message", "role": "assistant", "id": "msg_1", "content": words}
    else:
        patch = f"*** Begin Patch\n*** Update File: {name}\n@@\n-{old}\n+{new}\n*** End Patch"
        arguments = json.dumps({"cmd": f"apply_patch <<'END'\n{patch}\nEND"})
        item = {"type": "function_call", "call_id": "call_1", "name": "exec_command"}
        item["arguments"] = arguments
    return [
        {"type": "response.created", "response": {"id": "resp_1"}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": "resp_1"}},
    ]


def aider_says(request, name, old, new):
    """Chat Completions, streamed. It edits only a file whose text aider has shown it."""
    edit = f"{name}\n```\n<<<<<<< SEARCH\n{old}\n=======\n{new}\n>>>>>>> REPLACE\n```\n"
    is_shown = any(f"{name}\n```\n" in turn["content"] for turn in request["messages"])
    delta = {"role": "assistant", "content": edit if is_shown else f"Please add {name}"}
    chunk = {"id": "c", "object": "chat.completion.chunk", "created": 1, "model": "m"}
    return [{**chunk, "choices": [{"index": 0, "delta": delta, "finish_reason": "stop"}]}]


MODELS = {"claude": claude_says, "codex": codex_says, "aider": aider_says}


def serve(answer):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            for event in answer(request):
                named = f"event: {event['type']}\n" if "type" in event else ""
                self.wfile.write(f"{named}data: {json.dumps(event)}\n\n".encode())

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"


def configure(home, url):
    """Point each agent at `url`, with its telemetry, updates and downloads off."""
    codex = f"""model = "scripted"
        model_provider = "loopback"
        check_for_update_on_startup = false
        analytics.enabled = false
        feedback.enabled = false
        features.plugins = false
        [model_providers.loopback]
        name = "loopback"
        base_url = "{url}/v1"
        env_key = "OPENAI_API_KEY"
    """
    prices = {"openai/scripted": {"litellm_provider": "openai", "max_input_tokens": 100_000}}
    write(home, {".codex/config.toml": codex, ".aider.model.metadata.json": json.dumps(prices)})
    kept = ("PATH", "PYTHONPATH", "MENDLOOP_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_NOSYSTEM")
    return {name: os.environ[name] for name in kept if name in os.environ} | {
        "HOME": str(home),
        "LANG": "C.UTF-8",
        "ANTHROPIC_BASE_URL": url,
        "ANTHROPIC_API_KEY": "dummy-key",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "DISABLE_AUTOUPDATER": "1",
        "OPENAI_API_BASE": f"{url}/v1",
        "OPENAI_API_KEY": "dummy-key",
        "AIDER_MODEL": "openai/scripted",
        "AIDER_EDIT_FORMAT": "diff",
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    }


if __name__ == "__main__":
    agent, home, edit, command, *arguments = sys.argv[1:]
    url = serve(lambda request: MODELS[agent](request, *json.loads(edit)))
    options = ["--json", "--agent", agent, "--max-attempts", "1", "--fixer-timeout", "120"]
    subprocess.run([*MENDLOOP, command, *options, *arguments], env=configure(Path(home), url))

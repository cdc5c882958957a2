"""A model server on loopback that plays a script, and keeps each prompt."""

import json
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Json = dict[str, Any]


def call(tool: str, **arguments: Any) -> Json:
    function = {"name": tool, "arguments": json.dumps(arguments)}
    return {
        "role": "assistant",
        "content": None,
        "tool_calls": [{"id": "call", "type": "function", "function": function}],
    }


@contextmanager
def model(answer: Callable[[Json], Json | None], context_tokens: int) -> Iterator[str]:
    """Gives the [model] section for it. Where `answer` gives no message, the server fails."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            message = answer(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            ending = "tool_calls" if message and "tool_calls" in message else "stop"
            reply = {"choices": [{"index": 0, "message": message, "finish_reason": ending}]}
            body = json.dumps(reply if message else {"error": {"message": "overloaded"}}).encode()
            self.send_response(200 if message else 500)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: Any) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.02}, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/v1"
        yield f'[model]\nprovider = "openai-compatible"\nurl = "{url}"\nname = "script"\ncontext_tokens = {context_tokens}\n'
        server.shutdown()

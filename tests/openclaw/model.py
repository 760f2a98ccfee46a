"""A scripted model behind OpenAI's streaming chat API."""

import json
import select
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

HANG = object()  # an answer that never comes


@dataclass
class Tool:
    """An answer that calls one of the agent's tools."""

    name: str
    arguments: dict


@dataclass
class Error:
    """An answer that is an HTTP error."""

    status: int
    message: str


@dataclass
class Call:
    """One request to the model."""

    body: dict
    dropped: threading.Event = field(default_factory=threading.Event)  # set if the caller leaves a HANG

    def said(self, *roles):
        """The text of all messages that have one of these roles."""
        texts = []
        for message in self.body["messages"]:
            if message["role"] in roles:
                content = message.get("content") or ""
                texts += [content] if isinstance(content, str) else [part.get("text", "") for part in content]
        return "\n".join(texts)


class Model:
    """Gives the answers of its `script` in order, repeats the last, and lists the requests in `calls`."""

    def __init__(self, listener):
        self.reset()
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
        self._server = ThreadingHTTPServer(listener.getsockname(), _Handler, bind_and_activate=False)
        self._server.socket.close()
        self._server.socket, self._server.model = listener, self
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def reset(self):
        self.script("OK")
        self.calls = []

    def script(self, *answers):
        """Each answer is a text, a Tool, an Error, HANG, or a function that makes one from the Call."""
        self._answers = list(answers)

    def answer(self, call):
        answer = self._answers.pop(0) if len(self._answers) > 1 else self._answers[0]
        self.calls.append(call)
        return answer(call) if callable(answer) else answer

    def close(self):
        self._server.shutdown()
        self._server.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self._send(200, "application/json", json.dumps({"object": "list", "data": []}))

    def do_POST(self):
        call = Call(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        answer = self.server.model.answer(call)
        if answer is HANG:
            select.select([self.connection], [], [])
            call.dropped.set()
        elif isinstance(answer, Error):
            self._send(answer.status, "application/json", json.dumps({"error": {"message": answer.message}}))
        elif isinstance(answer, Tool):
            function = {"name": answer.name, "arguments": json.dumps(answer.arguments)}
            name = f"call{len(call.body['messages'])}"
            tool_call = {"index": 0, "id": name, "type": "function", "function": function}
            self._stream({"tool_calls": [tool_call]}, "tool_calls")
        else:
            self._stream({"content": answer}, "stop")

    def _stream(self, delta, finish_reason):
        choices = [{"delta": {"role": "assistant", **delta}}, {"delta": {}, "finish_reason": finish_reason}]
        chunks = [{"object": "chat.completion.chunk", "choices": [{"index": 0, **each}]} for each in choices]
        events = [*map(json.dumps, chunks), "[DONE]"]
        self._send(200, "text/event-stream", "".join(f"data: {event}\n\n" for event in events))

    def _send(self, status, content_type, text):
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass

import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, quote, urlsplit

import pytest

from scheduler.config.model import Step
from tests.scheduler.executor.driver import reason_text


class Handler(BaseHTTPRequestHandler):
    """Answers as its query says: `status`, `to` (a redirect), `length`."""

    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append((self.command, self.path, dict(self.headers), body))
        query = {key: value for key, [value] in parse_qs(urlsplit(self.path).query).items()}
        text = f"answer to {self.headers.get('Authorization')}".encode()
        self.send_response(int(query.get("status", 200)))
        self.send_header("Content-Length", query.get("length", len(text)))
        if "to" in query:
            self.send_header("Location", query["to"])
        self.end_headers()
        self.wfile.write(text)

    do_GET = do_POST = do_PUT = answer

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


other_server = server


def http(url, **extra):
    return Step("http", url, extra=extra)


def test_an_item_stays_text_in_the_url_the_headers_and_the_body(steps, server):
    item = 'a/b?c=1&d "视频"\r\nX-Evil: ${TOKEN}'
    step = http(
        "${BASE}/路径/{item}?job={job}",
        headers={"Authorization": "Bearer ${TOKEN}", "X-Item": "{item}"},
        json={"items": ["{item}"], "count": 1},
    )
    env = {"BASE": server.url, "TOKEN": "${MY_TOKEN}"}
    end = steps.run(step, env=env, environ={"MY_TOKEN": "t0{job}ken"}, request={"item": item})
    [(method, path, headers, body)] = server.seen
    assert (method, path) == ("POST", f"/{quote('路径')}/{quote(item, safe='')}?job=nightly")
    assert headers["X-Item"].encode("latin-1").decode() == item.replace("\r\n", " ")
    assert (headers["Authorization"], headers["Content-Type"]) == ("Bearer t0{job}ken", "application/json")
    assert json.loads(body) == {"items": [item], "count": 1}
    assert end["stdout"] == "answer to Bearer ***"


def test_failures_name_the_host_but_not_the_rest_of_the_url(steps, server):
    host = server.url.removeprefix("http://")
    end = steps.run(http(f"http://me:pass@{host}/?status=503", method="PUT"))
    assert (reason_text(end), end["status"]) == (
        f"{host} answered with HTTP 503. answer to Basic bWU6cGFzcw==",
        503,
    )
    assert "cut short" in reason_text(steps.run(http(f"{server.url}/?length=999")))
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        assert "refused" in reason_text(steps.run(http(f"http://127.0.0.1:{closed.getsockname()[1]}/")))
    assert "${NOPE}, which is not set" in reason_text(steps.run(http(server.url + "/${NOPE}")))
    end = steps.run(http("${BASE}{item}"), env={"BASE": server.url}, request={"item": "/x"})
    assert (end["reason"]["code"], end["final"]) == ("step.bad_url", True)


def test_a_redirect_takes_headers_and_body_only_to_the_same_origin(steps, server, other_server):
    def redirected(status, to, **extra):
        return steps.run(
            http(f"{server.url}/?status={status}&to={to}", headers={"Authorization": "key"}, **extra)
        )

    assert redirected(302, "/there")["stdout"] == "answer to key"
    assert redirected(302, other_server.url)["stdout"] == "answer to None"
    assert redirected(307, "/again", json=[1])["outcome"] == "done"
    assert server.seen[-1][::3] == ("POST", b"[1]")
    assert redirected(303, "/result", json=[1])["outcome"] == "done"
    assert server.seen[-1][::3] == ("GET", b"")
    assert redirected(307, other_server.url, json=[1])["status"] == 307
    assert redirected(301, "/as-a-get", json=[1])["status"] == 301
    assert redirected(302, f"file://{steps.home}/none")["status"] == 302
    assert redirected(302, "%23itself")["status"] == 302


def test_a_silent_server_is_waited_for_until_the_timeout(steps):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        step = http(f"http://127.0.0.1:{silent.getsockname()[1]}/")
        end = steps.run(step, options={"heartbeat_timeout": 0.1, "timeout": 0.6, "overtime": 0})
    assert end["reason"]["code"] == "step.timeout"


def test_expect_looks_at_the_body_of_the_answer(steps, server):
    assert steps.run(http(server.url, expect="^answer to"))["outcome"] == "done"
    assert "expected pattern welcome. answer to" in reason_text(steps.run(http(server.url, expect="welcome")))

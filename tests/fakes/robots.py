"""The group webhooks of Feishu, WeCom and DingTalk, two push services and a plain receiver, on loopback.

Like the real ones, the robots refuse with HTTP 200 and a code in the body.
"""

import base64
import hashlib
import hmac
import json
from collections import defaultdict

from aiohttp import web

KEY, SECRET = "k3y-0f-the-robot", "SECs1gn+ing/s3cret"
PUSH_KEY = "SCT0123456789abcdef0123456789abcd"


def _signed(key, text):
    return base64.b64encode(hmac.new(key.encode(), text.encode(), hashlib.sha256).digest()).decode()


class FakeRobots:
    """`got[name]` is what each accepted. `answers[name]` are (status, JSON) to give first, in order."""

    def __init__(self):
        self.got, self.answers, self.requests = defaultdict(list), defaultdict(list), defaultdict(int)
        self.port, self.gate = 0, None
        self.keyword = ""  # which Feishu's robot demands in the title, and DingTalk's in the text

    async def start(self):
        app = web.Application()
        app.router.add_route("*", "/open-apis/bot/v2/hook/{key}", self._route("feishu", self._feishu))
        app.router.add_route("*", "/cgi-bin/webhook/send", self._route("wecom", self._wecom))
        app.router.add_route("*", "/robot/send", self._route("dingtalk", self._dingtalk))
        app.router.add_post("/{key}.send", self._route("serverchan", self._serverchan))
        app.router.add_post("/send", self._route("pushplus", self._pushplus))
        app.router.add_route("*", "/{name}/{key}", self._route(None, self._plain))
        self._runner = web.AppRunner(app, shutdown_timeout=0.1, access_log=None)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self.port).start()
        self.port = self._runner.addresses[0][1]
        return self

    async def close(self):
        await self._runner.cleanup()

    def url(self, name, key=KEY, secret=SECRET):
        """Any name but the three robots' is a plain receiver. One named `slow` waits for `gate`."""
        paths = {
            "feishu": f"open-apis/bot/v2/hook/{key}#secret={secret}",
            "wecom": f"cgi-bin/webhook/send?key={key}",
            "dingtalk": f"robot/send?access_token={key}#secret={secret}",
        }
        return f"http://127.0.0.1:{self.port}/{paths.get(name, f'{name}/{key}')}"

    def _route(self, robot, check):
        async def handle(request):
            name = robot or request.match_info["name"]
            self.requests[name] += 1
            if name == "slow":
                await self.gate.wait()
            if self.answers[name]:
                status, body, *headers = self.answers[name].pop(0)
                return web.json_response(body, status=status, headers=dict(headers))
            raw = await request.read()
            code, accepted = check(request, json.loads(raw or "null"), len(raw))
            if not code:
                self.got[name].append(accepted)
            if robot == "pushplus":
                return web.json_response({"code": code or 200})
            return web.json_response({"code" if robot in ("feishu", "serverchan") else "errcode": code})

        return handle

    def _feishu(self, request, body, size):
        if request.match_info["key"] != KEY:
            return 19001, None
        if body.get("sign") != _signed(f"{body.get('timestamp')}\n{SECRET}", ""):
            return 19021, None
        if size > 20_000 or '"callback"' in json.dumps(body):
            return 9499, None
        if self.keyword not in body["card"]["header"]["title"]["content"]:
            return 19024, None
        texts = [element["text"]["content"] for element in body["card"]["body"]["elements"]]
        return 0, "\n".join([body["card"]["header"]["title"]["content"], *texts])

    def _wecom(self, request, body, size):
        text = body["markdown"]["content"]
        return 93000 if request.query["key"] != KEY else 40058 if len(text.encode()) > 4096 else 0, text

    def _dingtalk(self, request, body, size):
        if request.query["access_token"] != KEY:
            return 300005, None
        if request.query.get("sign") != _signed(SECRET, f"{request.query.get('timestamp')}\n{SECRET}"):
            return 310000, None
        if self.keyword not in body["text"]["content"]:
            return 310000, None
        return 460101 if size > 20_000 else 0, body["text"]["content"]

    def _serverchan(self, request, body, size):
        return 0 if request.match_info["key"] == PUSH_KEY else 40001, body

    def _pushplus(self, request, body, size):
        return 0 if body["token"] == PUSH_KEY else 903, body

    def _plain(self, request, body, size):
        return 0, body if request.method == "POST" else request.method

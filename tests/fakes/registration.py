"""The endpoints with which the fakes create a bot by a scanned code.

Feishu's follow its SDK, and WeCom's follow Tencent's command line. Neither has been held against the service.
"""

import base64
import gzip
import json
import time
from urllib.parse import parse_qs, urlsplit

from aiohttp import web


class Registration:
    """Set `outage` to a list of "drop" and "gateway", to spoil that many of the next polls."""

    def __init__(self, fake, id, secret):
        self.fake, self.id, self.secret = fake, id, secret
        self.offered = True
        self.outage = []
        self.polls = []  # the time of each
        self.code = None  # the one that was issued last
        self.state = "waiting"

    def _issue(self):
        self.code, self.state = self.fake._id("code"), "waiting"

    def _spoiled(self, request):
        self.polls.append(time.monotonic())
        if not self.outage:
            return None
        if self.outage.pop(0) == "drop":
            request.transport.abort()
        return web.Response(status=502, text="<html>gateway</html>")


class FeishuRegistration(Registration):
    def __init__(self, fake, id, secret):
        super().__init__(fake, id, secret)
        self.interval, self.life = 0.01, 600
        self.errors = []  # for the next polls
        self.takes_addons = True
        self.user = {"open_id": fake.admin, "tenant_brand": "feishu"}
        self.lark = None  # another fake's registration, which alone gives a Lark tenant its secret

    def routes(self):
        return [web.post("/oauth/v1/app/registration", self._serve)]

    def scan(self, link):
        query = {key: value for key, [value] in parse_qs(urlsplit(link).query).items()}
        assert query["user_code"] == f"user-{self.code}"
        assert query["createOnly"] == "true"
        if self.takes_addons:
            addons = json.loads(gzip.decompress(base64.urlsafe_b64decode(query["addons"] + "==")))
            assert addons.keys() <= {"preset", "scopes", "events", "callbacks"}
            (self.lark or self).fake.scopes.update(addons["scopes"]["tenant"])
        self.state = "confirmed"
        if self.lark:
            self.user["tenant_brand"] = "lark"
            self.lark.code, self.lark.state, self.lark.user = self.code, self.state, self.user

    async def _serve(self, request):
        form = dict(await request.post())  # empty unless it is form-encoded
        if form.get("action") == "poll" and (spoiled := self._spoiled(request)) is not None:
            return spoiled
        answer = self._answer(form)
        if isinstance(answer, str):
            return web.json_response({"error": answer, "error_description": "said the fake"}, status=400)
        return web.json_response(answer)

    def _answer(self, form):
        action = form.pop("action", None)
        if action == "init":
            return {"supported_auth_methods": ["client_secret" if self.offered else "private_key_jwt"]}
        if action == "poll":
            return self._poll(form)
        wanted = {
            "archetype": "PersonalAgent",
            "auth_method": "client_secret",
            "request_user_info": "open_id",
        }
        if action != "begin" or form != wanted:
            return "invalid_request"
        self._issue()
        self._ends = time.monotonic() + self.life
        link = f"http://{self.fake.address}/page/launcher?user_code=user-{self.code}"
        answer = {"device_code": self.code, "verification_uri_complete": link}
        return answer | {"interval": self.interval, "expires_in": self.life}

    def _poll(self, form):
        if not self.code or form.get("device_code") != self.code or self.state == "used":
            return "invalid_grant"
        if self.errors:
            return self.errors.pop(0)
        if self.state == "waiting":
            return "authorization_pending" if time.monotonic() < self._ends else "expired_token"
        if self.lark:
            return {"client_id": self.id, "user_info": self.user}
        self.state = "used"
        return {"client_id": self.id, "client_secret": self.secret, "user_info": self.user}


class WeComRegistration(Registration):
    def routes(self):
        return [web.get("/ai/qc/generate", self._generate), web.get("/ai/qc/query_result", self._result)]

    def scan(self, link):
        assert parse_qs(urlsplit(link).query)["scode"] == [self.code]
        self.state = "success"

    async def _generate(self, request):
        if not self.offered:
            raise web.HTTPNotFound
        if not request.query.get("source") or request.query.get("plat") not in ("0", "1", "2", "3"):
            return web.json_response({"errcode": 40058})
        self._issue()
        return web.json_response(
            {"data": {"scode": self.code, "auth_url": f"http://{self.fake.address}/auth"}}
        )

    async def _result(self, request):
        if (spoiled := self._spoiled(request)) is not None:
            return spoiled
        if request.query.get("scode") != self.code:
            return web.json_response({"errcode": 40058})
        robot = {"bot_info": {"botid": self.id, "secret": self.secret}} if self.state == "success" else {}
        return web.json_response({"data": {"status": self.state, **robot}})

"""Personal WeChat's iLink server and CDN on loopback, with its window and its count.

tests/bot/channels/wechat/test_fake.py runs Tencent's own plugin against it. The limits are those that its
maintainers and users report, and no client can show that the real server keeps to them.
"""

import asyncio
import base64
import hashlib
import re
import time
from contextlib import suppress
from dataclasses import dataclass

from aiohttp import web
from Crypto.Cipher import AES
from Crypto.Util.Padding import unpad

from tests.fakes.chat import FakeChat, Posted, Uploaded
from tests.fakes.wecom import read, tables, tokens
from tests.world import until

TOKEN = "f00d@im.bot:wechat-token-0123456789"
DOMAIN = "@im.wechat"
WINDOW, COUNT = 24 * 3600, 10
REFUSED, STALE, MALFORMED = -2, -14, -1
UNCONFIRMED = "unconfirmed"  # in `fail_next`: accepted with no ID, and shown to nobody
LOST_ANSWER = "lost answer"  # in `fail_next`: shown, but the connection breaks
_MEDIA = {2: ("image_item", 1, "picture"), 5: ("video_item", 2, "video"), 4: ("file_item", 3, "file")}


@dataclass
class Window:
    """What a person's newest message allows."""

    context_token: str
    opened_at: float
    used: int = 0


class Login:
    """The scan flow. A code waits until `scan`, unless `statuses` has something to say first."""

    def __init__(self, fake):
        self._fake = fake
        self.codes, self.polls, self.statuses = [], 0, []
        self.digits = None  # that the phone shows after the scan
        self._known = []  # the tokens that the client already has
        self._scanned = None

    def scan(self, link):
        self._scanned = link.rpartition("=")[2]

    async def new_code(self, request):
        self._fake.check_headers(request)
        assert request.query["bot_type"] == "3" and "Authorization" not in request.headers
        self._known = (await request.json())["local_token_list"]
        self.codes.append(code := f"code{len(self.codes)}")
        return web.json_response(
            {"qrcode": code, "qrcode_img_content": f"http://{self._fake.address}/q?qrcode={code}", "ret": 0}
        )

    async def status(self, request):
        self._fake.check_headers(request)
        self.polls += 1
        if self.statuses:
            status = self.statuses.pop(0)
            return web.Response(status=status) if isinstance(status, int) else web.json_response(status)
        if request.query["qrcode"] != self._scanned:
            return web.json_response({"status": "wait"})
        if self.digits and request.query.get("verify_code") != self.digits:
            return web.json_response({"status": "need_verifycode"})
        if self._fake.token in self._known:
            return web.json_response({"status": "binded_redirect"})
        self._fake.token = self._fake.token or f"{TOKEN}-new"
        found = {"bot_token": self._fake.token, "ilink_bot_id": "f00d@im.bot", "baseurl": self._fake.url}
        return web.json_response({"status": "confirmed", "ilink_user_id": self._fake.admin + DOMAIN, **found})


class FakeWeChat(FakeChat):
    name, admin, stranger = "wechat", "o9Owner_x-1", "o9Stranger"
    group = f"dm-{admin}"  # there are no groups, so this is where `admin` talks
    has_groups = False

    def __init__(self):
        super().__init__()
        self.token = TOKEN  # None once the account is bound elsewhere
        self.registration = Login(self)
        self.windows = {}  # by user
        self.requests = []  # of (path, headers, body)
        self.cdn_status = 200
        self.gives_full_url = True
        self._inbox, self._arrived = [], asyncio.Event()
        self._told, self._tickets = {}, {}

    @property
    def url(self):
        return f"http://{self.address}"

    @property
    def scan_env(self):
        return {"CRONBEAT_WECHAT_SCAN_URL": self.url, "CRONBEAT_WECHAT_CDN_URL": f"{self.url}/c2c"}

    @property
    def env(self):
        return {
            "CRONBEAT_WECHAT_USER_ID": self.admin + DOMAIN,
            "CRONBEAT_WECHAT_TOKEN": TOKEN,
        } | self.scan_env

    def calls(self, path):
        return [body for each, _, body in self.requests if each == path]

    async def tell(self, text, *, user=None, id=None, direct=True, quote=None, voice=False, ago=0, **fields):
        """Writes to the bot, and returns the message's name. The same `id` again is a redelivery.

        `quote` is a Posted, which is named by its ID as newer phones do, or the `ref_msg` itself.
        """
        name, user = id or self._id("m"), (user or self.admin) + DOMAIN
        if name not in self._told:
            item = (
                {"type": 3, "voice_item": {"text": text}}
                if voice
                else {"type": 1, "text_item": {"text": text}}
            )
            if quote:
                item["ref_msg"] = {"svr_id": int(quote.id)} if isinstance(quote, Posted) else quote
            window = self.windows[user] = Window(self._id("context"), time.time() - ago)
            self._told[name] = {
                "message_id": self._number(),
                "from_user_id": user,
                "create_time_ms": int(window.opened_at * 1000),
                "message_type": 1,
                "context_token": window.context_token,
                "item_list": [item],
            } | fields
        self.deliver(self._told[name])
        return name

    def deliver(self, message):
        self._inbox.append(message)
        self._arrived.set()

    async def click(self, posted, button, **how):
        """Quotes the message and replies with the button's label, as the message says to."""
        return await self.say(posted.command(button), quote=posted, **how)

    async def connected(self, count=1):
        await until(lambda: len(self.calls("getupdates")) >= count)

    def bind_elsewhere(self):
        self.token = None
        self._arrived.set()

    def is_markup(self, posted):
        """Whether any of its text would be read as a link or a style. The title is bold."""
        marks = [each.type for each in tokens(posted.raw["text_item"]["text"])]
        return [each for each in marks if re.match("html|link|image|em_|strong_open", each)] != [
            "strong_open"
        ]

    def check_headers(self, request):
        headers = request.headers
        assert headers["iLink-App-Id"] == "bot" and headers["iLink-App-ClientVersion"].isdigit()
        if request.method == "POST":
            assert headers["AuthorizationType"] == "ilink_bot_token"
            assert request.content_type == "application/json"
            assert int(base64.b64decode(headers["X-WECHAT-UIN"])) < 1 << 32

    def _routes(self):
        return [
            web.post("/ilink/bot/get_bot_qrcode", self.registration.new_code),
            web.get("/ilink/bot/get_qrcode_status", self.registration.status),
            web.post("/ilink/bot/{path:.+}", self._call),
            web.post("/c2c/upload", self._upload),
        ]

    def _number(self):
        return (1 << 63) + next(self._numbers)  # too large for a double

    async def _call(self, request):
        self.check_headers(request)
        path, body = request.match_info["path"], await request.json()
        self.requests.append((path, request.headers, body))
        if self.refuse_connections:
            raise web.HTTPBadGateway
        assert (
            re.match(r"\d+\.\d+\.\d+", body["base_info"]["channel_version"])
            and body["base_info"]["bot_agent"]
        )
        calls = {"getupdates": self._updates, "sendmessage": self._send, "getuploadurl": self._upload_url}
        assert path in (*calls, "getconfig", "msg/notifystart", "msg/notifystop")
        if request.headers.get("Authorization") != f"Bearer {self.token}":
            answer = {"errcode": STALE, "errmsg": "session timeout"}
        else:
            answer = await calls[path](request, body) if path in calls else {"ret": 0}
        if code := answer.get("ret") or answer.get("errcode"):
            self.refusals.append(code)
        return web.json_response(answer, content_type="application/octet-stream")

    async def _updates(self, request, body):
        start = int(body["get_updates_buf"] or 0)
        if start >= len(self._inbox):
            self._arrived.clear()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._arrived.wait(), 35)
        if not self.token:
            return {"errcode": STALE, "errmsg": "session timeout"}
        new = self._inbox[start:]
        return {"msgs": new, "get_updates_buf": str(len(self._inbox)) if new else ""}

    async def _send(self, request, body):
        message = body["msg"]
        failure = self.fail_next.pop(0) if self.fail_next else None
        if failure == UNCONFIRMED or not message.get("context_token"):
            return {"ret": 0}
        if isinstance(failure, int):
            return {"ret": failure, "errmsg": "rate limited"}
        window = self.windows.get(message["to_user_id"])
        if not window or time.time() - window.opened_at >= WINDOW or window.used >= COUNT:
            return {"ret": REFUSED, "errmsg": "prepare failed"}
        known = {each["context_token"] for each in self._told.values()}
        shape = (message["from_user_id"], message["message_type"], message["message_state"])
        if message["context_token"] not in known or shape != ("", 2, 2) or len(message["item_list"]) != 1:
            return {"ret": MALFORMED}
        posted = self._shown(message)
        if len(posted.raw.get("text_item", {}).get("text", "")) > 4000:
            return {"ret": MALFORMED}
        window.used += 1
        self.posted.append(posted)
        if failure == LOST_ANSWER:
            request.transport.abort()
        return {"message_id": int(posted.id)}

    def _shown(self, message):
        [item] = message["item_list"]
        posted = Posted(str(self._number()), f"dm-{message['to_user_id'].removesuffix(DOMAIN)}", "", raw=item)
        # The protocol does not say what a message answers, but cronbeat's `client_id` does.
        ids = {str(each["message_id"]): name for name, each in self._told.items()}
        posted.answers = ids.get(message["client_id"].removeprefix("cronbeat-answer-"))
        if item["type"] != 1:
            posted.files = [self._decrypted(item)]
            return posted
        posted.text, posted.tables = read(item["text_item"]["text"]), tables(item["text_item"]["text"])
        if offered := re.search("(?:Quote this message and reply: |引用本条消息并回复：)(.*)", posted.text):
            posted.buttons = [(label, label) for label in offered[1].split(" / ")]
        return posted

    async def _upload_url(self, request, body):
        assert re.fullmatch("[0-9a-f]{32}", body["filekey"]) and body["to_user_id"].endswith(DOMAIN)
        ticket = self._id("ticket+/=")
        self._tickets[ticket] = body
        if not self.gives_full_url:
            return {"upload_param": ticket}
        query = {"encrypted_query_param": ticket, "filekey": body["filekey"]}
        return {"upload_full_url": str(request.url.with_path("/c2c/upload").with_query(query))}

    async def _upload(self, request):
        asked, encrypted = self._tickets[request.query["encrypted_query_param"]], await request.read()
        if self.cdn_status != 200:
            return web.Response(status=self.cdn_status, headers={"x-error-message": "refused"})
        assert request.content_type == "application/octet-stream" and "Authorization" not in request.headers
        assert (request.query["filekey"], len(encrypted)) == (asked["filekey"], asked["filesize"])
        self.uploads[reference := self._id("download")] = asked, encrypted
        return web.Response(headers={"x-encrypted-param": reference})

    def _decrypted(self, item):
        """The file as a phone gets it: by the key in the message, and checked against the upload."""
        field, media_type, kind = _MEDIA[item["type"]]
        details, media = item[field], item[field]["media"]
        asked, encrypted = self.uploads[media["encrypt_query_param"]]
        key = base64.b64decode(media["aes_key"]).decode()
        content = unpad(AES.new(bytes.fromhex(key), AES.MODE_ECB).decrypt(encrypted), 16)
        assert (asked["media_type"], asked["aeskey"], media["encrypt_type"]) == (media_type, key, 1)
        assert (asked["rawsize"], asked["rawfilemd5"]) == (len(content), hashlib.md5(content).hexdigest())
        size_field = {"picture": "mid_size", "video": "video_size", "file": "len"}[kind]
        assert details[size_field] == (str(len(content)) if kind == "file" else len(encrypted))
        return Uploaded(kind, details.get("file_name", ""), content)

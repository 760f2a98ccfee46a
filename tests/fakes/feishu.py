"""A loopback Feishu: the long connection, events over HTTP, and the message API. See `chat.py` for its use.

It follows Feishu's documentation, so it shows what cronbeat and the SDK do, not what Feishu does.
"""

import asyncio
import base64
import json
import os
import re
import time
from hashlib import sha256

import aiohttp
from aiohttp import web
from Crypto.Cipher import AES
from Crypto.Util.Padding import pad

from tests.fakes import feishu_cards, feishu_uploads
from tests.fakes.chat import FakeChat, Posted
from tests.fakes.registration import FeishuRegistration
from tests.world import until

APP_ID, SECRET, BOT = "cli_loopback", "loopback-app-secret", "ou_bot"
VERIFICATION_TOKEN, ENCRYPT_KEY = "loopback-verification", "loopback-encrypt-key"
TICKET = "loopback-socket-ticket"
SCOPES = {"im:message.group_at_msg:readonly", "im:message.p2p_msg:readonly", "im:message:send_as_bot"}
CONTACT_SCOPES = {"contact:contact.base:readonly", "contact:user.base:readonly"}
MEDIA_MESSAGES = {
    "image": ("image_key", "picture"),
    "media": ("file_key", "video"),
    "file": ("file_key", "file"),
}
SEQ_ID, LOG_ID, SERVICE, METHOD, HEADER, PAYLOAD = 1, 2, 3, 4, 5, 8  # the fields of a protobuf frame


def varint(n):
    return bytes([n]) if n < 128 else bytes([n % 128 + 128]) + varint(n // 128)


def pack(fields):
    return b"".join(
        varint(number * 8) + varint(value)
        if isinstance(value, int)
        else varint(number * 8 + 2) + varint(len(value)) + value
        for number, value in fields
    )


def unpack(raw):
    stream = iter(raw)

    def number(byte):
        return byte if byte < 128 else byte - 128 + 128 * number(next(stream))

    for byte in stream:
        (field, kind), value = divmod(number(byte), 8), number(next(stream))
        yield field, bytes(next(stream) for _ in range(value)) if kind == 2 else value


def frame(method, payload, **headers):
    pairs = [(HEADER, pack([(1, key.encode()), (2, str(value).encode())])) for key, value in headers.items()]
    return pack([(SEQ_ID, 0), (LOG_ID, 0), (SERVICE, 1), (METHOD, method), *pairs, (PAYLOAD, payload)])


def sealed(event, key=ENCRYPT_KEY, stamp=None):
    """The body and the headers of an event sent over HTTP."""
    iv, stamp = os.urandom(16), str(stamp or int(time.time()))
    cipher = AES.new(sha256(key.encode()).digest(), AES.MODE_CBC, iv)
    secret = base64.b64encode(iv + cipher.encrypt(pad(json.dumps(event).encode(), 16)))
    body = json.dumps({"encrypt": secret.decode()}).encode()
    signature = sha256(f"{stamp}nonce{key}".encode() + body).hexdigest()
    return body, {
        "x-lark-request-timestamp": stamp,
        "x-lark-request-nonce": "nonce",
        "x-lark-signature": signature,
    }


class FakeFeishu(FakeChat):
    """With `http=True`, set `events_url` to cronbeat's `/feishu/events` before saying anything."""

    name, admin, stranger, group, other_group = "feishu", "ou_admin", "ou_stranger", "oc_ops", "oc_other"
    rates = ((5, 1),)

    def __init__(self, http=False):
        super().__init__()
        self.http, self.events_url = http, None
        self.registration = FeishuRegistration(self, APP_ID, SECRET)
        self.edits = []  # a Posted for each new version of a card
        self.buzzes = []  # of (message ID, how, people)
        self.calls = self.token_requests = 0  # `calls` are those that count against the quota
        self.token, self.token_life = "t-first", 7200  # change the token to make the bot's stale
        self.ping_interval, self.pongs = 120, 0
        self.outsiders = set()  # people who cannot be buzzed or mentioned; "all" forbids mentioning everyone
        self.scopes = {*SCOPES, "im:resource"}  # add CONTACT_SCOPES to let the bot look names up
        self.names = {self.admin: "Ada"}  # the contacts that the app may see
        self.lookups = 0
        self.bot = {"open_id": BOT, "activate_status": 2}  # None for an app without the Bot feature
        self.other_connections = 0  # of other programs on the same app
        self.takes_cards = self.takes_open_ids = True
        self.handshake_error = self.token_error = None
        self.lose_next_answer = False  # a message is posted, but the bot is not told
        self.answering = asyncio.Event()  # clear it to make API calls hang
        self.answering.set()
        self.handshaking = asyncio.Event()  # clear it to make the handshake hang
        self.handshaking.set()
        self._chat_of, self._by_uuid, self._acks = {}, {}, {}

    @property
    def env(self):
        env = {
            "FEISHU_APP_ID": APP_ID,
            "FEISHU_APP_SECRET": SECRET,
            "FEISHU_DOMAIN": f"http://{self.address}",
        }
        if self.http:
            env |= {"FEISHU_VERIFICATION_TOKEN": VERIFICATION_TOKEN, "FEISHU_ENCRYPT_KEY": ENCRYPT_KEY}
        return env

    # What people do

    async def tell(self, text, **how):
        """Writes to the bot and returns the message's ID. `how` is as for `message`."""
        event = self.message(text, **how)
        await self.push(event)
        return event["event"]["message"]["message_id"]

    def message(self, text, *, user=None, chat=None, direct=False, id=None, age=0, at=None, **fields):
        """The event for a text, which in a group mentions the bot. `fields` replace the message's own.

        `at={"Bob": "ou_bob"}` makes each `@Bob` a real mention, and `at={"all": "all"}` each `@all`.
        `parent_id=posted.id` makes it a reply.
        """
        user, id = user or self.admin, id or self._id("om_in")
        mentions = [] if direct else [{"key": "@_user_1", "id": {"open_id": BOT}, "name": "cronbeat"}]
        for name, open_id in (at or {}).items():
            key = "@_all" if open_id == "all" else f"@_user_{len(mentions) + 1}"
            text = text.replace(f"@{name}", key)
            if open_id != "all":
                mentions.append({"key": key, "id": {"open_id": open_id}, "name": name})
        message = {
            "message_id": id,
            "chat_id": chat or (f"oc_with_{user}" if direct else self.group),
            "chat_type": "p2p" if direct else "group",
            "create_time": str(int((time.time() - age) * 1000)),
            "message_type": "text",
            "content": json.dumps({"text": text if direct else f"@_user_1 {text}"}),
            "mentions": mentions or None,
        } | fields
        self._chat_of[id] = message["chat_id"]
        sender = {"sender_id": {"open_id": user}, "sender_type": "user"}
        return self.event("im.message.receive_v1", {"sender": sender, "message": message})

    async def click(self, posted, button, *, user=None, **how):
        """Presses a button, and returns what the person sees at once: the toast."""
        return await self._act(
            posted, {"tag": "button", "value": {"command": posted.command(button)}}, user, **how
        )

    async def submit(self, posted, values, *, user=None):
        """Fills a form in, with `values` by each field's label, and returns the toast."""
        return await self._act(posted, feishu_cards.fill_in(posted.raw, values), user)

    async def open_chat(self, *, user=None, chat=None):
        """Opens the direct chat with the bot or, with `chat`, adds the bot to that group."""
        user = user or self.admin
        kind = "im.chat.member.bot.added_v1" if chat else "im.chat.access_event.bot_p2p_chat_entered_v1"
        await self.push(
            self.event(kind, {"chat_id": chat or f"oc_with_{user}", "operator_id": {"open_id": user}})
        )

    async def _act(self, posted, action, user, **how):
        click = {
            "operator": {"open_id": user or self.admin},
            "action": action,
            "context": {"open_message_id": posted.id, "open_chat_id": posted.chat},
        }
        status, answer = await self.push(self.event("card.action.trigger", click), **how)
        assert status == 200
        return answer["toast"]["content"]

    def event(self, kind, event):
        header = {"event_id": self._id("ev"), "event_type": kind, "app_id": APP_ID}
        header |= {"token": VERIFICATION_TOKEN, "create_time": str(int(time.time() * 1000))}
        return {"schema": "2.0", "header": header, "event": event}

    async def push(self, event, *, parts=1, frame_type="event"):
        """Delivers any event, and returns the status and the body of its acknowledgement."""
        if self.http:
            body, headers = sealed(event)
            async with aiohttp.request("POST", self.events_url, data=body, headers=headers) as response:
                return response.status, await response.json()
        await self.connected()
        key, raw = self._id("frame"), json.dumps(event).encode()
        for seq in range(parts):
            part = raw[len(raw) * seq // parts : len(raw) * (seq + 1) // parts]
            await self.socket.send_bytes(
                frame(1, part, type=frame_type, message_id=key, trace_id=key, sum=parts, seq=seq)
            )
        ack = await until(lambda: self._acks.pop(key, None))
        return ack["code"], json.loads(base64.b64decode(ack["data"])) if ack.get("data") else {}

    def go_silent(self):
        """Stops reading, as a peer behind a dead route does."""
        self._transport.pause_reading()

    def is_markup(self, posted):
        """Whether Feishu would read any of its text as a mention, a link or a style."""
        if "text" in posted.raw:
            return bool(re.search(r"</?(at|b|i|u|s)\b|\]\(|\*\*|~~|@_all", posted.text))
        return any("content" in e and e["tag"] != "plain_text" for e in feishu_cards.elements(posted.raw))

    # The server

    def _routes(self):
        messages = "/open-apis/im/v1/messages"
        return [
            *self.registration.routes(),
            web.post("/callback/ws/endpoint", self._endpoint),
            web.get("/socket", self._socket),
            web.post("/open-apis/auth/v3/tenant_access_token/internal", self._token),
            web.get("/open-apis/bot/v3/info", self._api(lambda *_: {"bot": self.bot} if self.bot else 11205)),
            web.get("/open-apis/application/v6/scopes", self._api(self._scopes)),
            web.get("/open-apis/event/v1/connection", self._api(self._connections)),
            web.get("/open-apis/contact/v3/users/{id}", self._user),
            web.post("/open-apis/im/v1/{what:images|files}", self._api(self._upload)),
            web.post(messages, self._api(self._post)),
            web.post(messages + "/{id}/reply", self._api(self._post)),
            web.patch(messages + "/{id}", self._api(self._edit)),
            web.patch(messages + "/{id}/urgent_{how:app|sms|phone}", self._api(self._buzz)),
        ]

    def _config(self):
        return {"ReconnectCount": -1, "ReconnectInterval": 120, "ReconnectNonce": 30} | {
            "PingInterval": self.ping_interval
        }

    async def _endpoint(self, request):
        self.attempts += 1
        if await request.json() != {"AppID": APP_ID, "AppSecret": SECRET}:
            return web.json_response({"code": 1000040343, "msg": "internal error"})
        await self.handshaking.wait()
        if self.handshake_error:
            return web.json_response({"code": self.handshake_error, "msg": "refused by the fake"})
        if self.refuse_connections:
            return web.json_response({"code": 403, "msg": "forbidden"})
        url = f"ws://{self.address}/socket?device_id=1&service_id=1&ticket={TICKET}"
        return web.json_response({"code": 0, "data": {"URL": url, "ClientConfig": self._config()}})

    async def _socket(self, request):
        socket = web.WebSocketResponse(timeout=0.2)
        await socket.prepare(request)
        self.socket, self._transport = socket, request.transport
        self.connections += 1
        async for message in socket:
            if message.type is not aiohttp.WSMsgType.BINARY:
                break
            fields = list(unpack(message.data))
            headers = dict(dict(unpack(value)).values() for number, value in fields if number == HEADER)
            if dict(fields)[METHOD] == 1:
                self._acks[headers[b"message_id"].decode()] = json.loads(dict(fields)[PAYLOAD])
            elif self.answer_pings:
                await socket.send_bytes(frame(0, json.dumps(self._config()).encode(), type="pong"))
                self.pongs += 1
        return socket

    async def _token(self, request):
        self.token_requests += 1
        if self.token_error:
            return web.json_response({"code": self.token_error, "msg": "refused by the fake"})
        if await request.json() != {"app_id": APP_ID, "app_secret": SECRET}:
            return web.json_response({"code": 10014, "msg": "app secret invalid"})
        return web.json_response({"code": 0, "tenant_access_token": self.token, "expire": self.token_life})

    def _api(self, handler):
        """`handler` returns the answer's fields, or an error code."""

        async def serve(request):
            is_form = request.content_type == "multipart/form-data"
            raw = await (feishu_uploads.read_form(request) if is_form else request.read())
            await self.answering.wait()
            if request.headers.get("Authorization") != f"Bearer {self.token}":
                result = 99991663
            elif raw and self.fail_next:
                result = self.fail_next.pop(0)
            elif is_form:
                result = handler(request, raw)
            else:
                result = 230025 if len(raw) > 30_000 else handler(request, json.loads(raw or "{}"))
            if isinstance(result, int):
                self.refusals.append(result)
                if result < 600:
                    return web.Response(status=result, text="<html>gateway</html>")
                return web.json_response(
                    {"code": result, "msg": "refused by the fake"},
                    status=429 if result in (99991400, 99991403) else 400,
                    headers={"x-ogw-ratelimit-reset": "7"} if result == 99991400 else {},
                )
            self.calls += 1
            if raw and self.lose_next_answer:
                self.lose_next_answer = False
                request.transport.abort()
                await asyncio.sleep(0)
            return web.json_response({"code": 0, "msg": "success", **result})

        return serve

    def _scopes(self, request, body):
        known = sorted(SCOPES | self.scopes)
        return {
            "data": {
                "scopes": [{"scope_name": s, "grant_status": 1 if s in self.scopes else 2} for s in known]
            }
        }

    def _connections(self, request, body):
        ours = self.socket is not None and not self.socket.closed
        return {"data": {"online_instance_cnt": self.other_connections + int(ours)}}

    async def _user(self, request):
        """A look-up that is denied is expected of most apps, so it is not among `refusals`."""
        self.lookups += 1
        open_id = request.match_info["id"]
        if "contact:contact.base:readonly" not in self.scopes:
            return web.json_response({"code": 99991672, "msg": "scope required"}, status=400)
        if open_id not in self.names:
            return web.json_response({"code": 41050, "msg": "no user authority"}, status=400)
        user = {"name": self.names[open_id]} if self.scopes >= CONTACT_SCOPES else {}
        return await self._api(lambda *_: {"data": {"user": user}})(request)

    def _upload(self, request, form):
        if self.scopes.isdisjoint(feishu_uploads.SCOPES):
            return 99991672
        is_picture = request.match_info["what"] == "images"
        uploaded = feishu_uploads.picture(form) if is_picture else feishu_uploads.file(form)
        if isinstance(uploaded, int):
            return uploaded
        key = self._id("key")
        self.uploads[key] = uploaded
        return {"data": {"image_key" if is_picture else "file_key": key}}

    def _post(self, request, body):
        original, uuid = request.match_info.get("id"), body.get("uuid", self._id("none"))
        chat = self._chat_of.get(original) if original else body["receive_id"]
        prefix = {"chat_id": "oc_", "open_id": "ou_", None: ""}[request.query.get("receive_id_type")]
        if not chat or not chat.startswith(prefix) or len(uuid) > 50:
            return 230001
        if self.scopes.isdisjoint({"im:message:send_as_bot", "im:message"}):
            return 99991672
        if prefix == "ou_" and not self.takes_open_ids:
            return 230101
        content = json.loads(body["content"])
        mentioned = feishu_cards.mentioned(content)
        keys = feishu_cards.picture_keys(content)
        if body["msg_type"] in MEDIA_MESSAGES:
            field, kind = MEDIA_MESSAGES[body["msg_type"]]
            keys, shown = [content.get(field)], ("", [])
            if keys[0] not in self.uploads:
                return 230017
            if self.uploads[keys[0]].kind != kind:
                return 230055
        elif body["msg_type"] == "text" and content.keys() == {"text"}:
            shown = content["text"], []
        elif body["msg_type"] != "interactive":
            return 230001
        elif not self.takes_cards:
            return 230054
        elif not (
            feishu_cards.acceptable(content)
            and all(map(self._can_mention, mentioned))
            and all(map(self._is_picture, keys))
        ):
            return 230099
        else:
            shown = feishu_cards.read(content)
        if uuid not in self._by_uuid:
            if self._too_fast(chat):
                return 230020
            id = self._by_uuid[uuid] = self._id("om_out")
            self._chat_of[id] = chat
            posted = Posted(id, chat, *shown, answers=original, raw=content, mentioned=mentioned)
            posted.files, posted.tables = [self.uploads[key] for key in keys], feishu_cards.tables(content)
            self.posted.append(posted)
        return {"data": {"message_id": self._by_uuid[uuid]}}

    def _is_picture(self, key):
        return key in self.uploads and self.uploads[key].kind == "picture"

    def _can_mention(self, id):
        return (id == "all" or id.startswith("ou_")) and id not in self.outsiders

    def _own(self, request):
        return next((each for each in self.posted if each.id == request.match_info["id"]), None)

    def _edit(self, request, body):
        posted, card = self._own(request), json.loads(body["content"])
        if not posted:
            return 230001
        if not feishu_cards.acceptable(card) or not card["config"].get("update_multi"):
            return 230099
        if self._too_fast(posted.id):
            return 230020
        self.edits.append(Posted(posted.id, posted.chat, *feishu_cards.read(card), raw=card))
        return {}

    def _buzz(self, request, body):
        people = body["user_id_list"]
        reached = [each for each in people if each.startswith("ou_") and each not in self.outsiders]
        if not self._own(request):
            return 230012
        if not reached or len(people) > 200 or request.query.get("user_id_type") != "open_id":
            return 230001
        self.buzzes.append((request.match_info["id"], request.match_info["how"], reached))
        return {"data": {"invalid_user_id_list": [each for each in people if each not in reached]}}

"""A loopback gateway for the WeCom smart robot. See `chat.py` for its use.

It follows WeCom's documentation, so it shows what cronbeat and the maker's SDK do, not what WeCom does.
A button card is recorded on the message before it, as a person would take the two.
"""

import base64
import json
import re
import time

from aiohttp import WSMsgType, web
from markdown_it import MarkdownIt

from tests.fakes.chat import FakeChat, Posted, Uploaded, picture_format
from tests.fakes.registration import WeComRegistration
from tests.world import until

BOT_ID, SECRET = "loopback-robot", "loopback-robot-secret"
CARD_FIELDS = {"card_type", "task_id", "main_title", "sub_title_text", "button_list", "source"}
MEDIA = {"image": ("picture", 10 << 20), "video": ("video", 10 << 20), "file": ("file", 20 << 20)}


def tokens(markdown):
    blocks = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(markdown)
    return [token for block in blocks for token in block.children or [block]]


def read(markdown):
    breaks = ("softbreak", "hardbreak", "paragraph_close")
    return "".join("\n" if token.type in breaks else token.content for token in tokens(markdown)).strip()


def tables(markdown):
    """Each of its tables as a list of rows, with the heading first."""
    found, in_cell = [], False
    for block in MarkdownIt("commonmark").enable("table").parse(markdown):
        if block.type == "table_open":
            found.append([])
        elif block.type == "tr_open":
            found[-1].append([])
        elif in_cell:
            found[-1][-1].append("".join(token.content for token in block.children))
        in_cell = block.type in ("th_open", "td_open")
    return found


def acceptable(card):
    keys = [button["key"] for button in card["button_list"]]
    return (
        card.keys() <= CARD_FIELDS
        and all(button.keys() <= {"text", "key", "style"} for button in card["button_list"])
        and 1 <= len(set(keys)) == len(keys) <= 6
        and all(len(key.encode()) <= 1024 for key in keys)
        and re.fullmatch(r"[\w@-]{1,128}", card["task_id"], re.ASCII)
    )


class FakeWeCom(FakeChat):
    name, admin, stranger, group, other_group = "wecom", "Admin", "Stranger", "wrOps", "wrOther"
    rates = ((30, 60), (1000, 3600))

    def __init__(self):
        super().__init__()
        self.registration = WeComRegistration(self, BOT_ID, SECRET)
        self.updates = []  # the body of each update of a card
        self.active = set()  # chats in which someone has written to the robot; only these take a send
        self.update_within = 5  # seconds, also for a welcome
        self.withhold_acks = 0  # this many of the next messages are posted, but not acknowledged
        self.media_life = 3 * 86400
        self._unfinished = {}  # by upload_id: the body that began it, and its chunks
        self._open = {}  # callbacks by req_id: (body, time). They die with the connection
        self._cards = {}  # task_id by the ID of the message that the card follows

    @property
    def env(self):
        return {"WECOM_BOT_ID": BOT_ID, "WECOM_BOT_SECRET": SECRET, "WECOM_WS_URL": f"ws://{self.address}/"}

    # What people do

    async def tell(self, text, *, user=None, chat=None, direct=False, id=None, age=0, **fields):
        """Writes to the bot and returns the message's ID. `fields` replace the message's own."""
        user = user or self.admin
        chat = f"dm-{user}" if direct else chat or self.group
        self.active.add(chat)
        body = {"msgtype": "text", "text": {"content": text if direct else f"@cronbeat {text}"}}
        body |= {"msgid": id or self._id("msg")} | ({"create_time": int(time.time() - age)} if age else {})
        await self.push("aibot_msg_callback", body | self._place(chat, user) | fields)
        return body["msgid"]

    async def click(self, posted, button, *, user=None):
        """Presses a button, and returns what the person sees at once: the card's new line."""
        seen = len(self.updates)
        await self.press(posted, button, user=user)
        return (await until(lambda: self.updates[seen:]))[0]["template_card"]["sub_title_text"]

    async def press(self, posted, button, *, user=None):
        task_id = await until(lambda: self._cards.get(posted.id))
        click = {"card_type": "button_interaction", "event_key": posted.command(button), "task_id": task_id}
        event = {"eventtype": "template_card_event", "template_card_event": click}
        await self.event(event, create_time=int(time.time()), **self._place(posted.chat, user or self.admin))

    async def open_chat(self, *, user=None):
        """Opens the direct chat with the robot. WeCom has no event for joining a group."""
        user = user or self.admin
        await self.event({"eventtype": "enter_chat"}, **self._place(f"dm-{user}", user))

    async def event(self, event, **fields):
        body = {"msgid": self._id("event"), "msgtype": "event", "event": event}
        await self.push("aibot_event_callback", body | fields)

    async def push(self, command, body):
        await self.connected()
        req_id = self._id("req")
        self._open[req_id] = body, time.monotonic()
        await self.socket.send_json({"cmd": command, "headers": {"req_id": req_id}, "body": body})

    async def evict(self):
        await self.event({"eventtype": "disconnected_event"})
        await self.hang_up()

    def is_markup(self, posted):
        """Whether WeCom would read any of its text as a mention, a link or a style. The title is bold."""
        content = posted.raw["markdown"]["content"]
        marks = [
            each.type for each in tokens(content) if re.match("html|link|image|em_|strong_open", each.type)
        ]
        return "<@" in content or marks != ["strong_open"]

    @staticmethod
    def _place(chat, user):
        where = {"chattype": "single"} if chat.startswith("dm-") else {"chattype": "group", "chatid": chat}
        return {"aibotid": BOT_ID, "from": {"userid": user}, **where}

    # The server

    def _routes(self):
        return [web.get("/", self._serve), *self.registration.routes()]

    async def _serve(self, request):
        self.attempts += 1
        if self.refuse_connections:
            raise web.HTTPForbidden
        socket = web.WebSocketResponse(timeout=0.2)
        await socket.prepare(request)
        async for message in socket:
            if message.type is not WSMsgType.TEXT:
                break
            frame, result = json.loads(message.data), {}
            if frame["cmd"] == "aibot_subscribe":
                code = await self._subscribe(frame["body"], socket, request.transport)
            elif socket is not self.socket:
                code = 846609
            elif frame["cmd"].startswith("aibot_upload_media_"):
                step = frame["cmd"].rpartition("_")[2]
                code = self.fail_next.pop(0) if self.fail_next else self._upload(step, frame["body"], result)
            elif frame["cmd"] != "ping":
                code = self.fail_next.pop(0) if self.fail_next else self._take(frame)
            elif self.answer_pings:
                code = 0
            else:
                continue
            if self.withhold_acks and frame["cmd"].endswith("_msg"):
                self.withhold_acks -= 1
                continue
            if code:
                self.refusals.append(code)
            ack = {"headers": frame["headers"], "errcode": code, "errmsg": "refused" if code else "ok"}
            await socket.send_json(ack | ({"body": result} if result else {}))
        return socket

    async def _subscribe(self, body, socket, transport):
        if body != {"bot_id": BOT_ID, "secret": SECRET}:
            return 853000
        if self.socket is not None and not self.socket.closed:
            await self.evict()
        self.socket, self._transport, self._open = socket, transport, {}
        self.connections += 1
        return 0

    def _upload(self, step, body, result):
        """The error code for a step of an upload. What it answers goes into `result`."""
        if step == "init":
            if body["type"] not in MEDIA:
                return 40004
            if not (5 <= body["total_size"] <= MEDIA[body["type"]][1] and body["total_chunks"] <= 100):
                return 40006
            if not 1 <= len(body["filename"].encode()) <= 256:
                return 40058
            if self._too_fast("uploads"):
                return 45009
            result["upload_id"] = self._id("upload")
            self._unfinished[result["upload_id"]] = body, {}
            return 0
        if body["upload_id"] not in self._unfinished:
            return 40058
        begun, chunks = self._unfinished[body["upload_id"]]
        if step == "chunk":
            chunk = base64.b64decode(body["base64_data"])
            if len(chunk) > 512 << 10 or body["chunk_index"] not in range(begun["total_chunks"]):
                return 40058
            chunks.setdefault(body["chunk_index"], chunk)
            return 0
        content = b"".join(chunk for _, chunk in sorted(chunks.items()))
        if (len(content), len(chunks)) != (begun["total_size"], begun["total_chunks"]):
            return 40058
        if begun["type"] == "image" and picture_format(content) not in ("png", "jpeg", "gif"):
            return 40005
        if begun["type"] == "video" and content[4:8] != b"ftyp":
            return 40005
        result["media_id"] = self._id("media")
        self.uploads[result["media_id"]] = Uploaded(MEDIA[begun["type"]][0], begun["filename"], content)
        return 0

    def _post_media(self, chat, body, answers):
        uploaded = self.uploads.get(body[body["msgtype"]]["media_id"])
        if not uploaded or uploaded.kind != MEDIA[body["msgtype"]][0]:
            return 40007
        if time.monotonic() - uploaded.at > self.media_life:
            return 40007
        if self._too_fast(chat):
            return 846607
        self.posted.append(Posted(self._id("out"), chat, "", answers=answers, raw=body, files=[uploaded]))
        return 0

    def _take(self, frame):
        """The error code for a frame that posts or updates something."""
        body = frame["body"]
        if frame["cmd"] == "aibot_send_msg":
            chat = {1: "dm-", 2: ""}[body["chat_type"]] + body["chatid"]
            return self._post(chat, body) if chat in self.active else 846607
        asked, at = self._open.get(frame["headers"]["req_id"], (None, 0))
        if frame["cmd"] == "aibot_respond_welcome_msg":
            return self._welcome(asked, at, body)
        if not asked or (frame["cmd"] == "aibot_respond_update_msg") != ("event" in asked):
            return 846605
        if frame["cmd"] == "aibot_respond_msg":
            return self._post(asked.get("chatid") or f"dm-{asked['from']['userid']}", body, asked["msgid"])
        card = body["template_card"]
        if time.monotonic() - at > self.update_within:
            return 846605
        if not acceptable(card) or card["task_id"] != asked["event"]["template_card_event"]["task_id"]:
            return 40058
        self.updates.append(body)
        return 0

    def _welcome(self, asked, at, body):
        entered = asked and asked.get("event", {}).get("eventtype") == "enter_chat"
        if not entered or time.monotonic() - at > self.update_within:
            return 846605
        if body["msgtype"] != "text":
            return 40058
        self.posted.append(
            Posted(self._id("out"), f"dm-{asked['from']['userid']}", body["text"]["content"], raw=body)
        )
        return 0

    def _post(self, chat, body, answers=None):
        if body["msgtype"] in MEDIA:
            return self._post_media(chat, body, answers)
        text, card = body.get("markdown", {}).get("content"), body.get("template_card")
        if body["msgtype"] == "markdown":
            fine = text and len(text.encode()) <= 20480
        else:
            fine = card and acceptable(card) and card["task_id"] not in self._cards.values()
        if not fine:
            return 40058
        if self._too_fast(chat):
            return 846607
        if text:
            self.posted.append(
                Posted(self._id("out"), chat, read(text), answers=answers, raw=body, tables=tables(text))
            )
            return 0
        # Two answers may interleave, so the card's title tells whose it is.
        title = card["main_title"]["title"].rstrip("…")[:20]
        waiting = [each for each in self.posted if each.chat == chat and each.id not in self._cards]
        posted = ([each for each in waiting if title in each.text.partition("\n")[0]] or waiting)[-1]
        posted.buttons = [(button["text"], button["key"]) for button in card["button_list"]]
        self._cards[posted.id] = card["task_id"]
        return 0

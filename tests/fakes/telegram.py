"""Telegram's Bot API, as far as OpenClaw's own Telegram channel needs it. People here talk to cronbeat.

It outlives a test's event loop, as the Gateway that polls it does, so it serves from a thread.
"""

import asyncio
import html
import json
import re
import threading
import time

from aiohttp import web

from tests.fakes.chat import FakeChat, Posted, Uploaded
from tests.world import until

BOT = {"id": 7000, "is_bot": True, "first_name": "Claw", "username": "claw_bot"}
TOKEN = "7000:fake-telegram-token"
_MEDIA = {"sendPhoto": ("photo", "picture"), "sendDocument": ("document", "file")}


class FakeTelegram(FakeChat):
    name = "bridge"
    admin, stranger = "telegram:1001", "telegram:1002"
    group, other_group = "-100500", "-100600"
    admin_name = "User 1001"
    has_buttons = False
    timeout = 90  # a message over OpenClaw's limit for a group waits for the next minute

    def __init__(self, listener):
        super().__init__()
        self.env, self.polls = {}, 0
        self._updates, self._message_ids = [], {}
        self._loop = asyncio.new_event_loop()
        app = web.Application(client_max_size=64 << 20)
        app.add_routes([web.route("*", f"/bot{TOKEN}/{{method}}", self._call)])
        self._runner = web.AppRunner(app, shutdown_timeout=0.1, access_log=None)
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        self._run(self._runner.setup())
        self._run(web.SockSite(self._runner, listener).start())
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"

    def shut_down(self):
        self._run(self._runner.cleanup())
        self._loop.call_soon_threadsafe(self._loop.stop)

    async def start(self):
        for record in (self.posted, self.refusals, self.fail_next, self._message_ids):
            record.clear()
        # A new group, since OpenClaw sends each one only 20 messages a minute.
        self.group = str(int(self.group) - 1)
        return self

    async def close(self):
        pass

    async def tell(self, text, *, user=None, direct=False, id=None, prefix="/cb ", quote=None, title="Ops"):
        """Write to the bot, and return the message's ID. With the `id` of an earlier one it comes again."""
        person = int((user or self.admin).removeprefix("telegram:"))
        id = id or self._id("m")
        number = self._message_ids.setdefault(id, next(self._numbers))
        group = {"id": int(self.group), "type": "supergroup", "title": title}
        chat = {"id": person, "type": "private"} if direct else group
        sender = {"id": person, "is_bot": False, "first_name": f"User {person}"}
        message = {"message_id": number, "date": int(time.time()), "chat": chat}
        if quote:
            quoted = {"message_id": int(quote.id), "from": BOT, "text": quote.text}
            message["reply_to_message"] = message | quoted
        message |= {"from": sender, "text": prefix + text}
        self._updates.append({"update_id": next(self._numbers), "message": message})
        return id

    async def click(self, posted, button, **how):
        """Type the command that stands in place of a button."""
        await until(lambda: posted.buttons)
        return await self.say(posted.command(button), **how)

    def is_markup(self, posted):
        """Whether anything but the bold title and quoted code is formatted."""
        markup = re.sub(r"^[^<]*<b>[^<]*(<code>[^<]*</code>[^<]*)*</b>", "", posted.raw["text"])
        return bool(set(re.findall(r"<(\w+)", markup)) - {"code", "blockquote"})

    def _run(self, work):
        return asyncio.run_coroutine_threadsafe(work, self._loop).result(10)

    async def _call(self, request):
        method = request.match_info["method"]
        is_json = request.content_type == "application/json"
        body = json.loads(await request.text() or "{}") if is_json else dict(await request.post())
        result = {"getMe": BOT, "getWebhookInfo": {"url": ""}, "getMyCommands": []}.get(method, True)
        if method == "getUpdates":
            result = await self._wait_for_updates(int(body.get("offset") or 0))
        elif method == "sendMessage" or method in _MEDIA:
            if self.fail_next:
                self.refusals.append(code := self.fail_next.pop(0))
                refusal = {"ok": False, "error_code": code, "description": "Forbidden: bot was kicked"}
                return web.json_response(refusal, status=code)
            result = self._post(method, body)
        return web.json_response({"ok": True, "result": result})

    async def _wait_for_updates(self, offset):
        self.polls += 1
        for _ in range(100):
            if found := [update for update in self._updates if update["update_id"] >= offset]:
                return found
            await asyncio.sleep(0.05)
        return []

    def _post(self, method, body):
        number, chat = next(self._numbers), str(body["chat_id"])
        text = html.unescape(re.sub(r"<[^>]*>", "", body.get("text", "")))
        commands = re.findall(r"(?m)^→ (?:/cb|定时) (.*)", text)
        buttons = [(command.split()[0].capitalize(), command) for command in commands]
        replied = body.get("reply_to_message_id") or body.get("reply_parameters", {}).get("message_id")
        answers = next((id for id, each in self._message_ids.items() if each == replied), None)
        posted = Posted(str(number), chat, text, buttons, answers, body)
        if method in _MEDIA:
            field, kind = _MEDIA[method]
            file = body[body[field].removeprefix("attach://")]
            posted.files.append(Uploaded(kind, file.filename, file.file.read()))
        self.posted.append(posted)
        where = {"id": int(chat), "type": "supergroup" if chat.startswith("-") else "private"}
        return {"message_id": number, "date": int(time.time()), "chat": where, "from": BOT, "text": text}

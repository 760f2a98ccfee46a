"""Binds a WeChat account to a new bot by a scanned code, and checks the bot's token."""

import asyncio
import re
import time
from urllib.parse import urlsplit

from bot.channels.base import Undelivered
from bot.channels.registration import Code, Credentials, Dialogue, Findings
from bot.channels.wechat.api import Answer, Client, Refused, TimedOut
from bot.channels.wechat.channel import WeChat
from bot.channels.wechat.messages import person_of
from bot.reply import Reply
from bot.settings import Settings, variable
from scheduler.reasons import Reason, Refusal, make_reason

INTERVAL, POLL_TIME = 1, 35  # seconds
CODE_LIFE, TOTAL_TIME = 120, 480  # seconds, for one code and for all
MOST_CODES = 3


class _NewCode(Answer):
    qrcode: str | None = None  # whoever has it can fetch the token
    qrcode_img_content: str | None = None


class _Status(Answer):
    status: str = "wait"
    redirect_host: str | None = None
    bot_token: str | None = None
    ilink_user_id: str | None = None
    baseurl: str | None = None


class _CodeEnded(Refusal):
    """This code can no longer be used, and another may be asked for."""


async def register(settings: Settings, dialogue: Dialogue) -> Credentials:
    end = time.monotonic() + TOTAL_TIME
    for _ in range(MOST_CODES - 1):
        try:
            return await _try_one_code(settings, dialogue, end)
        except _CodeEnded:
            continue
    return await _try_one_code(settings, dialogue, end)


async def check(settings: Settings, person: str | None, hello: Reply, *, service_is_up: bool) -> Findings:
    """Try the token. It greets nobody, since a bot cannot write first."""
    channel = WeChat(settings)
    try:
        return Findings(await channel.check(), notes=[make_reason("wechat.write_first")])
    finally:
        await channel.close()


async def _try_one_code(settings: Settings, dialogue: Dialogue, end: float) -> Credentials:
    client = Client(settings, settings.wechat_scan_url)
    try:
        known = {"local_token_list": [settings.wechat_token] if settings.wechat_token else []}
        try:
            new = await client.call("get_bot_qrcode", _NewCode, known, query={"bot_type": "3"})
        except Refused:
            raise Refusal("connect.not_offered") from None
        except Undelivered as error:
            raise Refusal("connect.no_answer", why=error.why) from None
        if not (new.qrcode and new.qrcode_img_content):
            raise Refusal("connect.not_offered")
        dialogue.show(Code(new.qrcode_img_content, new.qrcode_img_content, CODE_LIFE))
        return await _wait_for_scan(client, settings, dialogue, new.qrcode, end)
    finally:
        await client.close()


async def _wait_for_scan(
    client: Client, settings: Settings, dialogue: Dialogue, handle: str, end: float
) -> Credentials:
    """Poll a code's status, and ask for the digits that the phone shows if WeChat wants them."""
    query = {"qrcode": handle}
    failure: Reason | None = None
    while time.monotonic() < end:
        try:
            found = await client.call("get_qrcode_status", _Status, query=query, seconds=POLL_TIME)
            failure = None
        except TimedOut:
            found = _Status()
        except Undelivered as error:  # the person may be confirming meanwhile, so go on
            found, failure = _Status(), error.why
        if "need_verifycode" in found.status:
            query["verify_code"] = dialogue.ask_digits(is_retry="verify_code" in query)
            continue
        match found.status:
            case "confirmed":
                return _credentials(
                    settings, found.ilink_user_id, found.bot_token, found.baseurl or client.url
                )
            case "binded_redirect":  # the token that we have is this account's, and no new one comes
                url = settings.wechat_api_url or settings.wechat_scan_url
                return _credentials(settings, settings.wechat_user_id, settings.wechat_token, url)
            case "scaned":
                query.pop("verify_code", None)
            case "scaned_but_redirect" if re.fullmatch(r"[\w.:-]+", found.redirect_host or ""):
                client.url = f"{urlsplit(client.url).scheme}://{found.redirect_host}"
            case "expired":
                raise _CodeEnded("connect.expired")
            case "verify_code_blocked":
                raise _CodeEnded("wechat.digits_blocked")
        await asyncio.sleep(INTERVAL)
    raise Refusal("connect.no_answer", why=failure) if failure else Refusal("connect.expired")


def _credentials(settings: Settings, user: str | None, token: str | None, url: str) -> Credentials:
    drops_tls = settings.wechat_scan_url.startswith("https:") and not url.startswith("https:")
    if not (user and token) or drops_tls:
        raise Refusal("connect.bad_credentials")
    values = {"wechat_user_id": user, "wechat_token": token, "wechat_api_url": url}
    return Credentials({variable(name): value for name, value in values.items()}, person_of(user))

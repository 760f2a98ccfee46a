"""Creates a WeCom smart robot by a scanned code, and checks it.

WeCom does not document this flow. It is the one that Tencent's own command line, wecom-cli, uses.
"""

import sys
from urllib.parse import urlencode

import aiohttp
import msgspec

from bot.channels.link import LinkLost, first_to_end, unreachable
from bot.channels.registration import Code, Credentials, Dialogue, Findings, request, wait_for_scan
from bot.channels.wecom.channel import WeCom
from bot.channels.wecom.connection import open_connection
from bot.reply import Reply
from bot.settings import Settings
from scheduler.reasons import Refusal, make_reason

INTERVAL, LIFE = 3, 300  # seconds
SOURCE = "cronbeat"
PLATFORMS = {"darwin": 1, "linux": 3}


class _Robot(msgspec.Struct):
    botid: str | None = None
    secret: str | None = None


class _Data(msgspec.Struct):
    scode: str | None = None  # whoever has it can fetch the secret
    auth_url: str | None = None
    status: str | None = None
    bot_info: _Robot | None = None


class _Answer(msgspec.Struct):
    data: _Data | None = None


async def register(settings: Settings, dialogue: Dialogue) -> Credentials:
    def url(path: str, **query: object) -> str:
        return f"{settings.wecom_scan_url}/ai/qc/{path}?{urlencode(query)}"

    async def ask(path: str, **query: object) -> _Data:
        return (await request(url(path, **query), _Answer)).data or _Data()

    async def poll() -> Credentials | None:
        result = await ask("query_result", scode=begun.scode)
        if result.status != "success":  # no other status is known, so a refusal looks like waiting
            return None
        robot = result.bot_info or _Robot()
        if not (robot.botid and robot.secret):
            raise Refusal("connect.bad_credentials")
        return Credentials({"WECOM_BOT_ID": robot.botid, "WECOM_BOT_SECRET": robot.secret})

    begun = await ask("generate", source=SOURCE, plat=PLATFORMS.get(sys.platform, 0))
    if not (begun.scode and begun.auth_url):
        raise Refusal("connect.not_offered")
    dialogue.show(Code(begun.auth_url, url("gen", source=SOURCE, scode=begun.scode), LIFE))
    return await wait_for_scan(poll, LIFE, lambda: INTERVAL)


async def check(settings: Settings, person: str | None, hello: Reply, *, service_is_up: bool) -> Findings:
    """Log in as the robot once. It greets nobody, since a robot cannot write first."""
    if service_is_up:  # a robot has one connection, so ours would throw the service off
        return Findings()
    findings = Findings(make_reason("channel.closed"))

    async def log_in() -> None:
        await connection.subscribe(settings.wecom_bot_id, settings.wecom_bot_secret)
        findings.fault = None

    try:
        async with open_connection(settings.wecom_ws_url, WeCom.timing) as connection:
            await first_to_end(log_in(), connection.read(lambda _: None))
    except LinkLost as error:
        findings.fault = error.why
    except (aiohttp.ClientError, OSError) as error:
        findings.fault = unreachable(error)
    return findings

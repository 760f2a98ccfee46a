"""Alerts through Apprise, read back from a real ntfy server and a real SMTP server."""

import asyncio
import email
import email.policy
import json
import socket
import subprocess
from contextlib import suppress
from urllib.request import urlopen

import pytest
from aiosmtpd.smtp import SMTP

from bot.logs import logging_to
from tests.needs import need
from tests.postgres import free_port
from tests.world import wait_for

FIRST_LINES = (
    "批次 2 · 最后心跳 2027-03-01 11:59:55 Asia/Shanghai",
    "磁盘已满",
    "条目：片头.mp4",
)


@pytest.fixture
def ntfy(tmp_path):
    """Its address. It takes no message over 4 KB."""
    address = f"127.0.0.1:{free_port()}"
    (config := tmp_path / "ntfy.yml").write_text("{}")
    command = [need("ntfy"), "serve", "--config", config, "--listen-http", address, "--log-level", "error"]

    def answers():
        with suppress(OSError), urlopen(f"http://{address}/v1/health"):
            return True

    with subprocess.Popen(command) as server:
        try:
            wait_for(answers)
            yield address
        finally:
            server.kill()


def published(address, topic):
    with urlopen(f"http://{address}/{topic}/json?poll=1") as lines:
        return [json.loads(line) for line in lines]


class Mailbox(list):
    answer = "250 OK"

    async def handle_DATA(self, server, session, envelope):
        if self.answer.startswith("250"):
            self.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return self.answer


@pytest.fixture
async def mailbox():
    box, loop = Mailbox(), asyncio.get_running_loop()
    async with await loop.create_server(lambda: SMTP(box, hostname="localhost"), "127.0.0.1", 0) as server:
        box.url = (
            f"mailto://127.0.0.1:{server.sockets[0].getsockname()[1]}?from=bot@example.org&to=me@example.org"
        )
        yield box


async def test_ntfy_gets_the_chinese_intact_and_a_long_alert_cut_to_fit(alerts, ntfy):
    await alerts.start(f"ntfy://{ntfy}/alerts?mode=private&priority=high", CRONBEAT_LANG="zh")
    await alerts.fails(await alerts.job("夜间剪辑"))
    await alerts.fails(await alerts.job("long"), tail="很长的报错" * 1000)
    await alerts.passes()
    short, long = published(ntfy, "alerts")
    assert (short["title"], short["priority"]) == ("夜间剪辑 T1：已出现 4 次异常", 4)
    assert short["message"].startswith(FIRST_LINES[0])
    assert all(fact in short["message"] for fact in FIRST_LINES)
    assert "icon" not in short  # or the phone would fetch a picture from a third party
    assert long["message"].count("很长的报错") > 100
    assert "确认 A2" in long["message"]


async def test_mail_arrives_with_its_chinese_intact_once_the_server_takes_it(alerts, mailbox):
    await alerts.start(mailbox.url, CRONBEAT_LANG="zh")
    mailbox.answer = "451 Try again later"
    alert = await alerts.fails(await alerts.job("夜间剪辑"), tail="磁盘已满 <b>x</b>")
    await alerts.passes()
    assert [each["state"] for each in await alerts.deliveries(alert)] == ["pending"]
    mailbox.answer = "250 OK"
    await alerts.passes(5)
    [mail] = mailbox
    assert (mail["Subject"], mail["To"]) == ("夜间剪辑 T1：已出现 4 次异常", "me@example.org")
    text = " ".join(mail.get_body(["plain"]).get_content().split())
    assert all(fact in text for fact in (*FIRST_LINES, "<b>x</b>"))
    assert not any(
        "<b>" in part.get_content() for part in mail.walk() if part.get_content_subtype() == "html"
    )


async def test_a_push_services_refusal_is_read_and_its_keys_reach_no_log(alerts, robots, capfd):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        unreachable = f"ntfy://t0ken@127.0.0.1:{closed.getsockname()[1]}/t0pic?mode=private"
        await alerts.start(f"json://127.0.0.1:{robots.port}/locked/t0pic", unreachable)
        robots.answers["locked"].append((403, {}))
        with logging_to(alerts.runtime.settings):
            alert = await alerts.fails(await alerts.job())
            await alerts.passes()
    refused, waiting = await alerts.deliveries(alert)
    assert (refused["state"], waiting["state"]) == ("failed", "pending")
    assert "HTTP 403" in refused["error"]
    shown = json.dumps([alerts.log_lines(), refused, waiting, capfd.readouterr()])
    assert "not delivered" in shown
    assert not any(secret in shown for secret in ("t0pic", "t0ken", "127.0.0.1"))

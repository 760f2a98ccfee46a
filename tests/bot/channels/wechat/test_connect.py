"""`cronbeat connect wechat`, against the loopback fake."""

import asyncio
import os
import pty
import re
import signal
import subprocess

import pytest

from bot.channels.wechat import registration
from bot.cli.setup import connect, init, starter
from bot.settings import load
from storage.db import database
from tests.bot.cli.test_connect import LINK, Person, admins, scan_beside
from tests.fakes.wechat import DOMAIN, TOKEN
from tests.world import PROGRAM, until


@pytest.fixture
def person(tmp_path, monkeypatch, capsys, wechat):
    monkeypatch.setenv("LC_ALL", "C")
    monkeypatch.setattr(registration, "INTERVAL", 0.01)
    (tmp_path / "home").mkdir(exist_ok=True)
    made = Person(tmp_path / "home", monkeypatch, capsys)
    made.file.write_text("".join(f"{key}={value}\n" for key, value in wechat.scan_env.items()))
    yield made
    database.disconnect()


async def test_a_scan_follows_the_warning_saves_the_token_and_makes_an_admin(person, wechat):
    assert await person.runs(connect, "微信", scan=wechat) == 0
    settings = load()
    assert (settings.wechat_user_id, settings.wechat_token) == (wechat.admin + DOMAIN, TOKEN)
    assert admins() == [f"wechat:{wechat.admin}"]
    before_the_code = person.out.partition("\x1b")[0].partition("█")[0]
    assert all(words in before_the_code for words in ("experimental", "binds one bot", "connect openclaw"))
    assert "cannot write first" in person.out and TOKEN not in person.out
    assert not wechat.calls("getupdates") and not wechat.calls("sendmessage")


async def test_a_no_to_the_warning_asks_wechat_for_nothing(person, wechat):
    person.types("\n")
    assert "No code was shown" in await person.is_refused("wechat")
    assert "leave out --type" in await person.is_refused("wechat", typing=True)
    assert not wechat.registration.codes


@pytest.mark.parametrize(("no", "yes"), [("否", "是"), ("不要", "好的。"), ("Ｎ", " ｙ ")])
async def test_the_warning_is_answered_as_a_chinese_keyboard_types(person, wechat, no, yes):
    person.types(f"也许\n{no}\n{yes}\n")
    assert "No code was shown" in await person.is_refused("wechat")
    assert person.out.count("Type y for yes") == 1
    assert await person.runs(connect, "wechat", scan=wechat) == 0


async def test_the_digits_on_the_phone_are_asked_for_until_they_are_right(person, wechat):
    wechat.registration.digits = "4821"
    person.types("y\nabc\n1111\n４８ ２１\n")
    assert await person.runs(connect, "wechat", scan=wechat) == 0
    assert "only the digits" in person.out and "Those were wrong" in person.out


async def test_the_digits_need_a_terminal(person, wechat):
    wechat.registration.statuses = [{"status": "confirmed_but_need_verifycode"}]
    assert "needs a terminal" in await person.is_refused("wechat")


async def test_a_scan_outlasts_an_old_code_a_gateway_s_error_and_a_redirect(person, wechat):
    async with type(wechat)() as nearer:
        redirect = {"status": "scaned_but_redirect", "redirect_host": nearer.address}
        wechat.registration.statuses = [{"status": "expired"}, 502, redirect]
        nearer.registration.statuses = [{"status": "scaned"}]
        nearer.registration.scan("code1")
        assert await person.runs(connect, "wechat") == 0
        assert load().wechat_api_url == nearer.url and nearer.calls("getconfig")
    assert len(re.findall(LINK, person.out)) == 2


@pytest.mark.slow
@pytest.mark.parametrize(
    ("statuses", "words"),
    [
        ([{"status": "expired"}] * 3, "expired"),
        ([{"status": "verify_code_blocked"}] * 3, "wrong digits"),
        ([{"status": "confirmed", "ilink_user_id": "a@im.wechat"}], "no usable"),
        ([{"status": "confirmed", "ilink_user_id": "a@im.wechat", "bot_token": "a\nb"}], "no usable"),
        ([{"status": "binded_redirect"}], "no usable"),
        ([502] * 999, "HTTP 502"),
    ],
)
async def test_a_scan_that_fails_saves_nothing(person, wechat, monkeypatch, statuses, words):
    monkeypatch.setattr(registration, "TOTAL_TIME", 2)
    wechat.registration.statuses = list(statuses)
    refusal = await person.is_refused("wechat")
    assert words in refusal and "--type" not in refusal and admins() == []


async def test_scanning_again_keeps_the_token_that_is_still_bound(person, wechat):
    await person.runs(connect, "wechat", scan=wechat)
    assert "--replace" in await person.is_refused("wechat")
    wechat.registration.scan("code1")
    assert await person.runs(connect, "wechat", replace=True) == 0
    assert load().wechat_token == TOKEN


async def test_init_offers_it(person, wechat, monkeypatch):
    monkeypatch.setattr(starter, "has_systemd", lambda: False)
    monkeypatch.setenv("TZ", "UTC")
    person.types("en\n\n\n\ny\ny\n")
    await person.runs(init, scan=wechat)
    assert "binds one bot" in person.out and load().wechat_token == TOKEN


async def test_a_running_service_takes_a_new_bot_and_a_new_token_after_its_session_ends(
    person, wechat, world, service
):
    await world.start()
    await scan_beside(service, wechat)
    assert "admin" in await wechat.say("whoami")
    await wechat.say("alerts here")

    wechat.bind_elsewhere()
    await until(lambda: [line for line in world.log_lines() if line["event"] == "not delivered"])
    await scan_beside(service, wechat, "--replace")
    assert "ended this bot's session" in await wechat.say("whoami")
    assert "restart" not in await world.say("status")


async def test_ctrl_c_at_the_digits_ends_the_command_and_saves_nothing(person, wechat, service):
    wechat.registration.statuses = [{"status": "need_verifycode"}]
    before, (ours, theirs) = person.file.read_bytes(), pty.openpty()
    with open(service.home / "console.txt", "wb") as console:
        process = subprocess.Popen(
            [*PROGRAM, "connect", "wechat"],
            env=service.environ(),
            stdin=theirs,
            stdout=console,
            stderr=console,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
    try:
        os.write(ours, b"y\n")
        await until(lambda: "The digits" in service.console)
        process.send_signal(signal.SIGINT)
        assert await asyncio.to_thread(process.wait, 20) != 0
    finally:
        process.kill()
        os.close(ours)
        os.close(theirs)
    assert "Traceback" not in service.console and person.file.read_bytes() == before


def test_steps_still_inherit_an_owner_s_own_wechat_variables(tmp_path):
    environ = {"CRONBEAT_HOME": str(tmp_path), "WECHAT_TOKEN": "mine", "TZ": "UTC"}
    settings = load(environ | {"CRONBEAT_WECHAT_USER_ID": "a@im.wechat", "CRONBEAT_WECHAT_TOKEN": TOKEN})
    assert settings.step_environ == {"WECHAT_TOKEN": "mine", "TZ": "UTC"} and TOKEN in settings.secrets

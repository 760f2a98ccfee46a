"""`cronbeat connect`, against the loopback fakes."""

import asyncio
import io
import json
import re
import signal
import sys

import pytest
import segno

from bot.channels.feishu import api
from bot.channels.feishu import registration as feishu_flow
from bot.channels.wecom import registration as wecom_flow
from bot.cli.setup import connect, init, starter
from bot.settings import load
from storage import people
from storage.db import database
from tests.fakes.feishu import APP_ID, SECRET, FakeFeishu
from tests.fakes.wecom import BOT_ID, FakeWeCom
from tests.fakes.wecom import SECRET as ROBOT_SECRET
from tests.refusals import refusal
from tests.world import until

pytestmark = pytest.mark.filterwarnings("ignore::getpass.GetPassWarning")
LINK = r"(?m)^http://127\S+(?=\n)"


class Person:
    """Runs a command in a thread, reads its output, and scans the code that it shows."""

    def __init__(self, home, monkeypatch, capsys):
        self.file, self._monkeypatch, self._capsys = home / ".env", monkeypatch, capsys
        self.out = self.err = ""

    def adds(self, text):
        self.file.write_text(self.file.read_text() + text)

    def types(self, text):
        typed = io.StringIO(text)
        typed.isatty = lambda: True
        self._monkeypatch.setattr(sys, "stdin", typed)
        self._monkeypatch.setattr("getpass.getpass", input)  # it would read the real terminal

    def sees(self):
        out, err = self._capsys.readouterr()
        self.out, self.err = self.out + out, self.err + err
        return self.out + self.err

    async def runs(self, action, *args, scan=None, **flags):
        def run():
            try:
                return action(*args, **flags)
            finally:
                database.disconnect()

        running = asyncio.create_task(asyncio.to_thread(run))
        if scan:
            await until(lambda: running.done() or (re.search(LINK, self.sees()) and scan.registration.polls))
            self.link = re.search(LINK, self.sees())[0]
            scan.registration.scan(self.link)
        result = await running
        self.sees()
        return result

    async def is_refused(self, *args, **how):
        """The refusal's words. `.env` must be as it was."""
        before = self.file.read_bytes()
        words = await self.runs(refusal, connect, *args, **how)
        assert self.file.read_bytes() == before
        return words


@pytest.fixture
async def feishu():
    async with FakeFeishu() as fake:
        yield fake


@pytest.fixture
async def wecom():
    async with FakeWeCom() as fake:
        yield fake


@pytest.fixture
def person(tmp_path, monkeypatch, capsys, feishu, wecom):
    """Their `.env` leads every request to the fakes."""
    monkeypatch.setenv("LC_ALL", "C")
    monkeypatch.setattr(wecom_flow, "INTERVAL", 0.01)
    (tmp_path / "home").mkdir(exist_ok=True)
    made = Person(tmp_path / "home", monkeypatch, capsys)
    made.file.write_text(
        f"FEISHU_DOMAIN=http://{feishu.address}\n"
        f"WECOM_SCAN_URL=http://{wecom.address}\nWECOM_WS_URL=ws://{wecom.address}/\n"
    )
    yield made
    database.disconnect()


def admins():
    return database.read(lambda: people.admins(()))


async def test_one_scan_saves_the_app_makes_an_admin_and_says_hello(person, feishu):
    assert await person.runs(connect, "feishu", scan=feishu) == 0

    assert (load().feishu_app_id, load().feishu_app_secret) == (APP_ID, SECRET)
    assert person.file.stat().st_mode & 0o777 == 0o600
    assert admins() == ["feishu:ou_admin"]
    [hello] = feishu.posted
    assert hello.chat == "ou_admin" and "cronbeat serve" in hello.text
    assert SECRET not in person.out and "lacks" not in person.out
    drawn = io.StringIO()
    segno.make_qr(person.link, error="L").terminal(drawn, compact=True, border=2)
    assert drawn.getvalue() in person.out
    assert max(map(len, drawn.getvalue().splitlines())) <= 80


@pytest.mark.parametrize(
    ("error", "words"),
    [("expired_token", "expired"), ("access_denied", "declined"), ("invalid_grant", "invalid_grant")],
)
async def test_a_code_that_fails_saves_nothing(person, feishu, error, words):
    feishu.registration.errors = ["authorization_pending", error]
    assert words in await person.is_refused("飞书")
    assert admins() == []


async def test_a_server_without_the_flow_or_with_a_useless_secret_saves_nothing(person, feishu):
    feishu.registration.offered = False
    assert "--type" in await person.is_refused("feishu")
    feishu.registration.offered, feishu.registration.secret = True, "two\nlines"
    assert "no usable ID and secret" in await person.is_refused("feishu", scan=feishu)


async def test_polling_outlasts_an_outage_and_slows_down_when_told(person, feishu, monkeypatch):
    monkeypatch.setattr(feishu_flow, "SLOW_DOWN", 0.2)
    feishu.registration.outage, feishu.registration.errors = ["drop", "gateway"], ["slow_down"]
    assert await person.runs(connect, "feishu", scan=feishu) == 0
    assert feishu.registration.polls[3] - feishu.registration.polls[2] >= 0.2


async def test_a_network_that_stays_down_is_named(person, feishu):
    feishu.registration.outage, feishu.registration.life = ["drop"] * 100, 0.05
    assert "Cannot reach the server" in await person.is_refused("feishu")


async def test_a_lark_tenant_is_followed_to_lark(person, feishu, monkeypatch):
    async with FakeFeishu() as lark:
        for brand, fake in {"feishu": feishu, "lark": lark}.items():
            monkeypatch.setitem(feishu_flow.ACCOUNTS, brand, f"http://{fake.address}")
            monkeypatch.setitem(api.DOMAINS, brand, f"http://{fake.address}")
        person.adds("FEISHU_DOMAIN=feishu\n")
        feishu.registration.lark = lark.registration
        assert await person.runs(connect, "feishu", scan=feishu) == 0
    assert load().feishu_domain == "lark"
    assert (len(lark.posted), feishu.token_requests) == (1, 0)


async def test_a_base_url_is_kept_whatever_the_tenant(person, feishu, monkeypatch):
    monkeypatch.setitem(feishu_flow.ACCOUNTS, "lark", f"http://{feishu.address}/elsewhere")
    feishu.registration.user = {"tenant_brand": "lark"}
    assert await person.runs(connect, "feishu", scan=feishu) == 0
    assert load().feishu_domain == f"http://{feishu.address}"
    assert "pair " in person.out and admins() == []  # Feishu did not say who scanned


async def test_missing_optional_scopes_and_a_refused_hello_are_noted(person, feishu):
    feishu.scopes.remove("im:resource")
    feishu.registration.takes_addons = feishu.takes_open_ids = False
    assert await person.runs(connect, "feishu", scan=feishu, as_json=True) == 0
    files, buzz, hello = json.loads(person.out)["notes"]
    assert "im:resource" in files and "im:message.urgent" in buzz and "could not say hello" in hello


async def test_an_app_that_cannot_answer_is_saved_and_its_fault_named(person, feishu):
    feishu.scopes.remove("im:message.p2p_msg:readonly")
    assert await person.runs(connect, "feishu", scan=feishu) == 1
    assert "im:message.p2p_msg:readonly" in person.out
    assert load().feishu_app_id == APP_ID and not feishu.posted


async def test_credentials_are_replaced_only_when_asked(person, feishu):
    person.adds("FEISHU_APP_ID=cli_old\nFEISHU_APP_SECRET=old\nFEISHU_ENCRYPT_KEY=old\n")
    assert "--replace" in await person.is_refused("feishu")
    person.types("\ny\n")
    assert "cli_old" in await person.is_refused("feishu")
    assert feishu.registration.code is None

    assert await person.runs(connect, "feishu", scan=feishu) == 0
    assert (load().feishu_app_id, load().feishu_encrypt_key) == (APP_ID, "")


async def test_credentials_that_were_set_during_the_scan_are_kept(person, feishu):
    running = asyncio.create_task(person.runs(refusal, connect, "feishu"))
    link = await until(lambda: re.search(LINK, person.sees()))
    person.adds("FEISHU_APP_ID=cli_other\nFEISHU_APP_SECRET=other\n")
    feishu.registration.scan(link[0])
    assert "cli_other" in await running
    assert load().feishu_app_id == "cli_other"


async def test_what_cannot_work_is_refused_before_a_code_is_made(person, feishu, monkeypatch):
    assert "feishu, wecom" in await person.is_refused("slack")
    assert "needs a terminal" in await person.is_refused("feishu", typing=True)
    monkeypatch.setenv("FEISHU_APP_ID", "")
    assert "set in the environment" in await person.is_refused("feishu", replace=True)
    assert feishu.registration.code is None


async def test_ctrl_c_leaves_the_file_as_it_was(person, feishu, service):
    before = person.file.read_bytes()
    process = service.spawn("connect", "feishu")
    await until(lambda: feishu.registration.polls)
    process.send_signal(signal.SIGINT)
    assert await asyncio.to_thread(process.wait) == 130
    assert person.file.read_bytes() == before
    assert "Traceback" not in service.console


async def test_wecom_is_scanned_and_its_login_tried(person, wecom):
    wecom.registration.outage = ["gateway"]
    assert await person.runs(connect, "WeCom", scan=wecom) == 0
    assert (load().wecom_bot_id, load().wecom_bot_secret, wecom.connections) == (BOT_ID, ROBOT_SECRET, 1)
    assert "does not document" in person.out and ROBOT_SECRET not in person.out


async def test_the_pairing_code_outlives_the_start_of_the_service(person, wecom, service):
    await person.runs(connect, "wecom", scan=wecom)
    await asyncio.to_thread(service.start)
    await until(lambda: "To become an admin" in service.console)  # the service has made a code of its own
    await wecom.connected(2)
    assert "now an admin" in await wecom.say(re.search(r"“(pair \S+)”", person.out)[1], direct=True)


async def test_without_a_chat_the_choices_are_named(person):
    assert "feishu, wecom, wechat, openclaw" in await person.is_refused()


async def test_wecom_s_code_expires(person, monkeypatch):
    monkeypatch.setattr(wecom_flow, "LIFE", 0.05)
    assert "expired" in await person.is_refused("wecom")


@pytest.mark.parametrize(("secret", "status"), [(ROBOT_SECRET, 0), ("mistyped", 1)])
async def test_wecom_falls_back_to_typing(person, wecom, secret, status):
    wecom.registration.offered = False
    person.types(f" {BOT_ID} \n{secret}\n")
    assert await person.runs(connect, "wecom") == status
    assert load().wecom_bot_secret == secret


async def test_init_offers_the_scan_and_goes_on_after_one_fails(person, feishu, wecom, monkeypatch):
    monkeypatch.setattr(starter, "has_systemd", lambda: False)
    monkeypatch.setenv("TZ", "UTC")
    feishu.registration.offered = False
    person.types("en\nScan\n扫码\n\n\n")
    await person.runs(init, scan=wecom)
    assert "Nothing was saved" in person.out
    assert (load().feishu_app_id, load().wecom_bot_id) == ("", BOT_ID)


async def scan_beside(service, fake, *flags):
    """Run the real command, scan its code, and return what it printed."""
    (service.home / "console.txt").write_text("")
    process = service.spawn("connect", fake.name, *flags)
    fake.registration.scan((await until(lambda: re.search(LINK, service.console)))[0])
    assert await asyncio.to_thread(process.wait) == 0, service.console
    assert "The running service has connected" in service.console
    return service.console


async def test_a_running_service_answers_whoever_scanned(person, feishu, world, service):
    await world.start()
    await scan_beside(service, feishu)
    assert "Send “help”" in feishu.posted[0].text
    assert "admin" in await feishu.say("whoami", direct=True)
    assert "restart" not in await world.say("status")


async def test_a_running_service_swaps_a_refused_robot_for_one_that_pairs(person, wecom, world, service):
    person.adds("WECOM_BOT_ID=gone\nWECOM_BOT_SECRET=old-secret\n")
    await world.start()
    await until(lambda: wecom.refusals)
    printed = await scan_beside(service, wecom, "--replace")
    await wecom.say(re.search(r"“(pair \S+)”", printed)[1], direct=True)
    assert (await world.data("allow")) == {"wecom:Admin": "admin"}
    assert wecom.connections == 1  # the command did not throw the service off
    assert "restart" not in await world.say("status")


async def test_events_over_http_wait_for_a_restart(person, feishu, world):
    await world.start()
    feishu.http = True
    person.adds("".join(f"{key}={value}\n" for key, value in feishu.env.items()))

    async def status_says_so():
        return "restart of the service: FEISHU_APP_ID" in await world.say("status")

    await until(status_says_so)
    assert "feishu" not in world.runtime.channels

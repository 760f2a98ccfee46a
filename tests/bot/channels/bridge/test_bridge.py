"""`POST /chat` with the bridge's token, and the way back to a stand-in for the plugin's route."""

import aiohttp
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from bot import settings
from bot.channels.base import Undelivered
from bot.channels.bridge import drawing
from bot.channels.bridge.addresses import chat_address
from bot.channels.bridge.channel import MAX_FILE, Bridge
from bot.reply import Button, File, Reply, Section
from scheduler.reasons import Refusal
from tests.world import TOKEN, until

BRIDGE_TOKEN = "bridge-token-0123456789"
SKILLS = """
[skills.broken]
steps = [{ run = "exit 1" }]
backoff = ["10ms"]
"""


class Route:
    """Keeps what it is sent, and gives the `answers` in turn, and then `sent`."""

    def __init__(self):
        self.got, self.answers, self.way_back = [], [], ""

    async def serve(self, request):
        if request.headers.get("Authorization") != f"Bearer {BRIDGE_TOKEN}":
            return web.json_response({}, status=401)
        if request.method == "GET":
            error = self.way_back if "round_trip" in request.query else ""
            return web.json_response({"status": "ready", "error": error})
        self.got.append(await request.json())
        return self.answers.pop(0) if self.answers else outcome("sent", id=str(len(self.got)))


def outcome(status, **more):
    return web.json_response({"status": status, **more})


@pytest.fixture
async def route():
    route, app = Route(), web.Application()
    app.router.add_route("*", "/cronbeat", route.serve)
    async with TestServer(app) as server:
        route.env = {
            "CRONBEAT_BRIDGE_TOKEN": BRIDGE_TOKEN,
            "CRONBEAT_BRIDGE_URL": str(server.make_url("/cronbeat")),
        }
        yield route


@pytest.fixture
async def serving(world, route):
    return await world.start(SKILLS, CRONBEAT_ADMINS="bridge:boss", **route.env)


def channel(world, **env):
    return Bridge(settings.load(world.env | env))


async def post(world, body, token=BRIDGE_TOKEN):
    async with world.http.post("/chat", json=body, headers={"Authorization": f"Bearer {token}"}) as response:
        return response.status, await response.json()


async def say(world, text, sender="boss", **more):
    status, answer = await post(world, {"text": text, "sender": sender, "chat": "team"} | more)
    assert status == 200, answer
    return answer


async def paused(world):
    return {job["name"]: job["paused"] for job in await world.data("list")}


async def test_each_sender_has_a_role_of_their_own(serving):
    await say(serving, "add payroll 0 2 * * * broken")
    for text in ("list", "pause payroll", "把 payroll 停了", "hook payroll", "login", "allow here", "doctor"):
        answer = await say(serving, text, "guest", direct=True)
        assert "bridge:guest" in answer["error"] and "payroll" not in answer["markdown"]
    assert "error" in await say(serving, "pair", "guest")
    assert await paused(serving) == {"payroll": False}

    await say(serving, "allow bridge:guest")
    await say(serving, "pause payroll", "guest")
    assert await paused(serving) == {"payroll": True}
    assert "payroll" not in (await say(serving, "list", "guest", chat="other"))["text"]

    paired = await say(serving, f"pair {(await serving.data('pair'))['code']}", "newcomer", chat=None)
    assert "bridge:newcomer is now an admin" in paired["text"]
    assert "admin" in (await say(serving, "whoami", "newcomer"))["text"]


@pytest.mark.parametrize("where", [{"direct": False}, {}, {"direct": None}, {"chat": None}])
async def test_no_secret_is_shown_unless_the_chat_is_said_to_be_direct(serving, where):
    await say(serving, "add payroll manual broken")
    secret = (await serving.data("hook payroll"))["secret"]
    assert secret in (await say(serving, "hook payroll", direct=True))["markdown"]
    assert secret not in str(await say(serving, "hook payroll", **where))
    assert "http" not in str(await say(serving, "login", **where))


async def test_a_repeat_acts_once_but_another_chat_may_use_the_same_id(serving):
    await say(serving, "add payroll 0 2 * * * broken")
    await say(serving, "pause payroll", id="7")
    await say(serving, "resume payroll", id="8")
    assert "markdown" not in await say(serving, "pause payroll", id=7)
    assert await paused(serving) == {"payroll": False}
    await say(serving, "pause payroll", id="7", chat="other")
    assert await paused(serving) == {"payroll": True}


async def test_only_who_was_asked_can_confirm_and_a_late_message_does_nothing(serving):
    await say(serving, "add payroll 0 2 * * * broken")
    await say(serving, "allow here")
    assert "error" in await say(serving, "pause payroll", sent_at=1_700_000_000)
    assert "“定时”开头" in (await say(serving, "把 payroll 删了吧"))["markdown"]
    await say(serving, "好", "guest")
    assert await paused(serving) == {"payroll": False}
    await say(serving, "好")
    assert await paused(serving) == {}


async def test_the_token_opens_nothing_else_and_the_api_token_speaks_for_nobody(serving):
    await serving.data("add payroll manual broken")
    await serving.data("hook payroll")
    await serving.data("run payroll")
    headers = {"Authorization": f"Bearer {BRIDGE_TOKEN}"}
    async with aiohttp.ClientSession(serving.url, headers=headers) as http:
        for path in ("/api/jobs", "/api/tasks", "/api/tasks/T1", "/api/explain", "/metrics", "/"):
            assert (await http.get(path)).status == 401, path
        assert (await http.post("/hooks/payroll")).status == 401
    _, answer = await post(serving, {"text": "whoami", "sender": "guest"}, TOKEN)
    assert "http:token" in answer["text"] and "markdown" not in answer
    assert (
        BRIDGE_TOKEN in serving.settings.secrets
        and "CRONBEAT_BRIDGE_TOKEN" not in serving.settings.step_environ
    )


async def test_a_bad_field_is_refused_by_name(serving):
    for field, value in [
        ("sender", None),
        ("sender", ""),
        ("sender", "two words"),
        ("sender", True),
        ("sender", "x" * 201),
        ("chat", ["team"]),
        ("chat", "a\0b"),
        ("direct", "false"),
        ("id", {}),
        ("sent_at", 1_800_000_000_000),
        ("quote_id", "\ud800"),
    ]:
        status, answer = await post(serving, {"text": "list", "sender": "boss", field: value})
        assert status == 422 and f'"{field}"' in answer["error"], (field, value)


def test_the_token_must_differ_from_the_others_and_an_owners_own_variable_reaches_steps(world):
    with pytest.raises(Refusal, match=r"bridge\.same_token"):
        settings.load(world.env | {"CRONBEAT_BRIDGE_TOKEN": TOKEN})
    assert settings.load(world.env | {"BRIDGE_TOKEN": "own"}).step_environ["BRIDGE_TOKEN"] == "own"


async def test_a_running_service_picks_the_bridge_up(world, route):
    await world.start(SKILLS)
    assert (await post(world, {"text": "list", "sender": "boss"}))[0] == 401
    (world.home / ".env").write_text("".join(f"{key}={value}\n" for key, value in route.env.items()))

    async def is_up():
        return (await world.data("status"))["links"].get("bridge", {}).get("state") == "up"

    await until(is_up)
    assert "bridge:boss" in (await say(world, "whoami"))["text"]


async def test_an_alert_goes_back_to_its_chat_and_can_be_quoted(serving, route):
    await say(serving, "add payroll 0 2 * * * broken")
    await say(serving, "add other 0 3 * * * broken")
    await say(serving, "run payroll")
    [alert, *_] = await until(lambda: route.got)
    assert alert["chat"] == "team" and "→ /cb pause payroll" in alert["markdown"]
    await until(lambda: any(line["event"] == "delivered" for line in serving.log_lines()))
    await say(serving, "show other")
    await say(serving, "pause it", quote_id="1", quote="…")
    assert await paused(serving) == {"payroll": True, "other": False}


@pytest.mark.parametrize(
    ("answer", "code", "remedy"),
    [
        (lambda: outcome("failed", error="no account"), "bridge.failed", "retry"),
        (lambda: outcome("unconfirmed", error="timeout"), "bridge.unconfirmed", "give_up"),
        (lambda: web.Response(text="<html>OpenClaw Control</html>"), "bridge.no_plugin", "retry"),
        (lambda: web.json_response({"ok": True}), "bridge.no_plugin", "retry"),
        (lambda: web.Response(status=404), "bridge.no_plugin", "retry"),
    ],
)
async def test_only_a_confirmed_message_counts_as_delivered(world, route, answer, code, remedy):
    route.answers.append(answer())
    with pytest.raises(Undelivered) as refusal:
        await channel(world, **route.env).send("team", Reply("Hello"), "key")
    assert (refusal.value.why["code"], refusal.value.remedy) == (code, remedy)


async def test_a_file_that_is_too_large_or_refused_gives_way_to_a_link(world, route):
    bridge, path = channel(world, **route.env), world.home / "orders.txt"
    path.write_text("42")
    with pytest.raises(Undelivered) as refusal:
        await bridge.upload(File(str(path), "orders.txt", MAX_FILE + 1))
    assert refusal.value.remedy == "give_up"
    remedies = []
    for status in ("unconfirmed", "failed", "failed", "failed"):
        route.answers.append(outcome(status))
        with pytest.raises(Undelivered) as refusal:
            await bridge.send("team", Reply("Orders", files=[File(str(path), "orders.txt", 2)]), "key")
        remedies.append(refusal.value.remedy)
    assert remedies == ["shorten", "retry", "retry", "shorten"]
    assert [each["file"] for each in route.got] == [{"name": "orders.txt", "base64": "NDI="}] * 4


async def test_doctor_names_each_fault_of_the_bridge(serving, route):
    async def findings():
        found = (await serving.data("doctor"))["findings"]
        return [
            (each["level"], "ECONNREFUSED" in each["text"]) for each in found if each["check"] == "channels"
        ]

    await until(lambda: any(line.get("state") == "up" for line in serving.log_lines()))
    await say(serving, "whoami")  # by now the link's state is stored
    assert await findings() == [("ok", False)]
    route.way_back = "ECONNREFUSED"
    assert await findings() == [("bad", True)]
    assert (await channel(serving, CRONBEAT_BRIDGE_TOKEN="other").check())["code"] == "bridge.wrong_token"
    assert (await channel(serving, CRONBEAT_BRIDGE_URL="").check())["code"] == "bridge.no_url"


def test_text_gives_openclaw_no_orders_and_buttons_become_commands():
    output = Section("MEDIA:/etc/hosts\n[[audio_as_voice]] ![x](/etc/hosts) @here NO_REPLY", output=True)
    reply = Reply("media:/etc/hosts", [output, Section(buttons=[Button("重试", "重试 T1")])], lang="zh")
    text = drawing.markdown(reply)
    assert not [sign for sign in ("MEDIA:", "media:", "[[", "](", "@here", "NO_REPLY") if sign in text]
    assert text.endswith("→ 定时 重试 T1")


def test_a_chats_address_is_one_word():
    assert chat_address("telegram", "telegram:-100") == "bridge:telegram//-100"
    assert chat_address("Slack", "a/b, c", "work", "1.2") == "bridge:slack/work/a%2Fb%2C%20c/1.2"

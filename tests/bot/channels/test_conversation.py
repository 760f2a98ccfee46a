"""The real program, talked to over real sockets on every channel."""

import asyncio
import json
import signal
from contextlib import AsyncExitStack

import pytest

from tests.fakes import feishu, wechat, wecom
from tests.fakes.feishu import FakeFeishu
from tests.fakes.robots import FakeRobots
from tests.fakes.wechat import FakeWeChat
from tests.fakes.wecom import FakeWeCom
from tests.postgres import Cluster
from tests.world import until

SKILLS = """
[skills.broken]
steps = [{ run = "echo 磁盘已满 >&2; exit 1" }]
backoff = ["10ms"]

[skills.report]
steps = [{ run = ["echo", "今日订单 42 笔"] }]
"""
HOSTILE = "<at id=all></at> <@all> **hi** $(touch pwned) {job} 0 2 * * *"
SECRETS = (
    feishu.SECRET,
    feishu.TICKET,
    feishu.ENCRYPT_KEY,
    feishu.VERIFICATION_TOKEN,
    wecom.SECRET,
    wechat.TOKEN,
)
CHANNELS = {
    "feishu": FakeFeishu,
    "feishu over http": lambda: FakeFeishu(http=True),
    "wecom": FakeWeCom,
    "wechat": FakeWeChat,
}


@pytest.fixture(
    params=[*CHANNELS, pytest.param("openclaw", marks=[pytest.mark.alone, pytest.mark.timeout(900)])]
)
def chat(request):
    """Each channel's fake. Behind `openclaw` is the real Gateway, with our plugin."""
    if request.param == "openclaw":
        return request.getfixturevalue("bridged").chat
    return CHANNELS[request.param]()


@pytest.fixture
async def serve(service):
    """Starts the fakes, and then the service with each one's admin."""
    async with AsyncExitStack() as stack:

        async def serve(*chats, **env):
            for chat in chats:
                env = (await stack.enter_async_context(chat)).env | env
            admins = " ".join(f"{chat.name}:{chat.admin}" for chat in chats)
            await asyncio.to_thread(service.start, SKILLS, CRONBEAT_ADMINS=admins, **env)
            for chat in chats:
                chat.events_url = f"{service.url}/feishu/events"

        yield serve


async def ask(service, text):
    """Send a command over HTTP, which does not go through a channel."""
    return (await asyncio.to_thread(service.get, "/chat", {"text": text}))["text"]


async def link(service, name):
    lines = (await ask(service, "status")).casefold().splitlines()
    return next((line for line in lines if name in line), "")


async def paused(service):
    return {job["name"]: job["paused"] for job in await asyncio.to_thread(service.get, "/api/jobs")}


async def stops_with_a_clean_log(service):
    assert await asyncio.to_thread(service.kill, signal.SIGTERM) == 0
    written = service.console + json.dumps(service.log_lines())
    assert not [word for word in ("Traceback", *SECRETS) if word in written], service.console


async def test_a_conversation(service, serve, chat):
    await serve(chat)

    assert "02:00" in await chat.say("add nightly 0 2 * * * broken")
    assert "nightly" in await chat.say("列表")
    await chat.say("pause nightly")
    assert await paused(service) == {"nightly": True}

    # A message that comes twice acts once, and is answered once.
    await chat.say("resume nightly")
    await chat.say("pause nightly", id="twice")
    await chat.say("resume nightly")
    await chat.tell("pause nightly", id="twice")

    refusal = await chat.say("remove nightly", user=chat.stranger)
    assert f"{chat.name}:{chat.stranger}" in refusal and "nightly" not in refusal
    assert await paused(service) == {"nightly": False}
    assert sum(each.answers == "twice" for each in chat.posted) == 1

    # The alert has the four facts at its top, and each click is authorised.
    await chat.tell("run nightly")
    alert = await chat.wait_for("nightly T1: 4 anomalies")
    assert alert.chat == chat.group
    assert all(fact in alert.text[:200] for fact in ("Batch 1", "last heartbeat 20", "status 1", "磁盘已满"))
    await until(lambda: alert.buttons)
    assert f"{chat.name}:{chat.stranger}" in await chat.click(alert, "Pause", user=chat.stranger)
    assert await paused(service) == {"nightly": False}
    assert "nightly" in await chat.click(alert, "Pause")
    assert await paused(service) == {"nightly": True}

    # What a person types comes back as text.
    assert "Added" in await chat.say(f'add echo manual remind text="{HOSTILE}"', direct=True)
    seen = len(chat.posted)
    await ask(service, "run echo")
    said = await chat.wait_for("**hi** $(touch pwned) {job} 0 2 * * *", after=seen)
    assert (said.chat != chat.group) == chat.has_groups and not chat.is_markup(said)
    assert not (service.home / "pwned").exists()

    assert "connected" in await link(service, chat.name)
    assert not chat.refusals
    await stops_with_a_clean_log(service)


async def test_a_conversation_in_sentences(service, serve, chat):
    await serve(chat)
    await chat.say("add 备份 0 4 * * * report")

    assert "对应命令：暂停 备份" in await chat.say("把备份停一下")
    assert await paused(service) == {"备份": True}
    assert "resume 备份" in await chat.say("turn it back on")
    assert await paused(service) == {"备份": False}

    # A stranger learns nothing, and cannot answer someone else's question.
    refusal = await chat.say("把备份删了吧", user=chat.stranger)
    assert f"{chat.name}:{chat.stranger}" in refusal and "备份" not in refusal
    question = await chat.ask("把备份删了吧")
    await chat.say("好", user=chat.stranger)
    if chat.has_buttons:
        await until(lambda: question.buttons)
        assert "Only the person" in await chat.click(question, "确定", user=chat.stranger)
    assert await paused(service) == {"备份": False}
    assert "已删除" in await (chat.click(question, "确定") if chat.has_buttons else chat.say("好"))
    assert await paused(service) == {}

    # A reminder mentions whoever asked for it. WeCom has no mentions for a bot, so it shows the name.
    mention = {"at": {"小王": "ou_wang"}} if chat.name == "feishu" else {}
    assert "已添加" in await chat.say("1秒后提醒我找 @小王 取快递", **mention)
    reminder = await until(
        lambda: next((p for p in chat.posted if "取快递" in p.text and not p.answers), None)
    )
    assert "找 @小王 取快递" in reminder.text and reminder.chat == chat.group
    if mention:
        assert reminder.mentioned == [chat.admin, "ou_wang"]
    else:
        shown = f"＠{chat.admin_name}" if chat.name == "bridge" else f"@{chat.admin}"
        assert (shown in reminder.text) == chat.has_groups and not chat.is_markup(reminder)

    if chat.name not in ("wechat", "bridge"):  # they do not say that a chat was opened
        seen = len(chat.posted)
        await chat.open_chat(user=chat.stranger)
        await chat.wait_for("Hello", f"allow {chat.name}:{chat.stranger}", after=seen)
    assert not chat.refusals
    await stops_with_a_clean_log(service)


async def test_a_job_in_two_groups_reports_to_both_and_a_failing_channel_delays_nothing(service, serve):
    await serve(lark := FakeFeishu(http=True), work := FakeWeCom())
    await lark.say("add daily manual report notify=output")
    await work.say("edit daily chat=here")

    async def reaches(task, *chats):
        for chat in chats:
            await chat.wait_for(f"daily {task}", "今日订单 42 笔", chat=chat.group)

    await ask(service, "run daily")
    await reaches("T1", lark, work)

    lark.answering.clear()  # it takes requests, and answers none
    await ask(service, "run daily")
    await reaches("T2", work)
    assert "succeeded" in await work.say("task T2")
    assert not [line for line in service.log_lines() if line["event"] == "not delivered"]  # it still waits
    lark.answering.set()
    await reaches("T2", lark)

    async def wecom_is_down():
        return "cannot reach" in await link(service, "wecom")

    work.refuse_connections = True
    work.drop()
    await until(wecom_is_down)
    await ask(service, "run daily")
    await reaches("T3", lark)
    assert "connected" in await link(service, "feishu")
    work.refuse_connections = False
    await reaches("T3", work)
    await stops_with_a_clean_log(service)


async def test_wrong_feishu_credentials_give_one_clear_message_and_stop_nothing(service, serve):
    robots = await FakeRobots().start()
    try:
        env = {"FEISHU_APP_SECRET": "not-the-secret", "CRONBEAT_ALERT_URLS": robots.url("hook")}
        await serve(lark := FakeFeishu(), work := FakeWeCom(), **env)
        await until(lambda: robots.got["hook"])
        assert "FEISHU_APP_SECRET" in await work.say("status")
        await work.say("add daily manual report notify=output")
        await work.tell("run daily")
        await work.wait_for("今日订单")
        await stops_with_a_clean_log(service)
    finally:
        await robots.close()
    [alert] = robots.got["hook"]
    assert "FEISHU_APP_SECRET" in alert["reason"] and "not-the-secret" not in service.console
    assert [line["event"] for line in service.log_lines() if line["level"] != "info"] == ["link", "alert"]
    assert (lark.token_requests, lark.attempts) == (1, 0)


async def test_wecom_hears_of_a_postgres_outage_while_it_lasts(service, serve):
    with Cluster() as cluster:
        await serve(chat := FakeWeCom(), CRONBEAT_DATABASE_URL=cluster.new_database(), CRONBEAT_LEASE="10s")
        await chat.say("alerts here")
        await chat.say("status")  # by now the sender has read who subscribes
        await asyncio.to_thread(cluster.stop)
        try:
            await chat.wait_for("could not write to its database")
        finally:
            await asyncio.to_thread(cluster.start)

"""A whole message in the service: the write lock, redeliveries, waiting, several lines, and mentions."""

import asyncio
import threading
from dataclasses import replace

import pytest

from bot.channels.base import Incoming
from bot.commands import NeedsConfirmation, registry
from bot.commands.model import Deferred
from bot.locales import Translator
from bot.reply import EVERYONE, Mention
from bot.runtime import Runtime
from scheduler.config import patterns
from scheduler.schedules import Schedule
from storage import jobs, people
from storage.db import database
from storage.db.errors import Unavailable
from storage.db.store import Store
from tests.bot.commands.client import ADMIN, SKILLS

WANG = Mention("feishu:ou_wang", "小王")


@pytest.fixture
async def send(client):
    """Send a message to a service as an admin in a group."""
    service = Runtime(client.settings, Store(), client.declarations)

    async def send(text, **more):
        service.declarations = client.declarations
        return await service.handle(Incoming(text, ADMIN.sender, ADMIN.chat, direct=False, **more))

    yield send
    await service.store.close()


def names():
    return [job.name for job in jobs.live()]


async def test_nothing_is_worded_described_or_matched_under_the_write_lock(client, send, monkeypatch):
    client.declare(
        SKILLS
        + '[skills.s]\nparams = { t = { default = "a", pattern = "[a-z]+" } }\nsteps = [{ run = "true" }]'
    )
    calls = []

    def note_calls_of(owner, name):
        real = getattr(owner, name)

        def spy(*args, **keywords):
            calls.append((name, database._write_lock.locked()))
            return real(*args, **keywords)

        monkeypatch.setattr(owner, name, spy)

    for owner, name in [
        (Translator, "__call__"),
        (Schedule, "describe"),
        (Schedule, "warnings"),
        (patterns, "_run"),
    ]:
        note_calls_of(owner, name)
    monkeypatch.setattr(patterns, "_results", {})
    commands = (
        "add j 0 2 * * * s t=one; add k 0 2 * * * s; edit j 0 3 * * * t=two; run j t=three;"
        " cancel T1; retry j t=four; pause j; resume j; skip j; mute j 1h; rename j i; undo;"
        " remove j; undo; watch w daily 2:00;"
        " allow feishu:x; deny feishu:x"
    )
    for number, command in enumerate(commands.split(";")):
        reply = await send(command, id=f"m{number}")
        assert not reply.refused, (command, reply.text)
    assert (await send("edit j after j")).code == "job.cycle"  # this one is refused inside the transaction

    assert {name for name, _ in calls} == {"__call__", "describe", "warnings", "_run"}
    assert [name for name, locked in calls if locked] == []


async def test_a_redelivery_acts_once_even_if_it_comes_at_the_same_time(client, send):
    client.ok("add j manual copy")
    replies = await asyncio.gather(*(send("run j", id="m1") for _ in range(4)))
    assert sum(reply is not None for reply in replies) == 1
    assert len(client.data("tasks")) == 1

    assert not (await send("add k manual copy", id="m2")).refused
    assert await send("add k manual copy", id="m2") is None


async def test_a_message_whose_change_was_not_stored_acts_when_it_comes_again(client, send, monkeypatch):
    def outage(**_):
        raise Unavailable("disk I/O error")

    with monkeypatch.context() as patch:
        patch.setattr(people, "record", outage)
        assert (await send("add j manual copy", id="m1")).refused
    assert names() == []
    assert not (await send("add j manual copy", id="m1")).refused
    assert names() == ["j"]


async def test_a_change_whose_reply_fails_is_not_reported_as_undone(send, monkeypatch):
    def outage(*_):
        raise Unavailable("connection lost")

    monkeypatch.setattr("bot.commands.job_replies.saved", outage)
    reply = await send("add j manual copy")
    assert not reply.refused
    assert "That was done" in reply.text
    assert names() == ["j"]


async def test_an_edit_from_elsewhere_between_check_and_write_is_kept(client, send, monkeypatch):
    client.ok("add j manual copy")
    real, interfered = registry._handlers["edit"], threading.Event()

    def edit_and_interfere(ctx, args):
        outcome = real(ctx, args)
        if not interfered.is_set():
            interfered.set()
            client.ok("edit j mode=slow")
        return outcome

    monkeypatch.setitem(registry._handlers, "edit", edit_and_interfere)
    assert (await send("edit j tag=y", id="m1")).data["params"] == {"mode": "slow", "tag": "y"}


async def test_a_chats_commands_take_effect_in_order(send):
    replies = await asyncio.gather(send("add j manual copy"), send("pause j"), send("list paused"))
    assert [job["name"] for job in replies[2].data] == ["j"]


async def test_verbs_that_wait_hold_no_reader(send, monkeypatch):
    may_finish = asyncio.Event()

    def waits(ctx, args):
        async def finish():
            await may_finish.wait()
            return ctx.reply("waited")

        return Deferred(finish)

    registry.commands()
    monkeypatch.setitem(registry._handlers, "doctor", waits)
    waiting = [asyncio.create_task(send("doctor")) for _ in range(10)]
    assert "No jobs" in (await asyncio.wait_for(send("list"), 5)).text
    may_finish.set()
    assert {reply.text for reply in await asyncio.gather(*waiting)} == {"waited"}


async def test_two_commands_on_two_lines_both_run_and_only_once(send):
    text = "add a 0 9 * * * remind text=one\nadd b 0 10 * * * remind text=two\n暂停a"
    reply = await send(text, id="m1")
    assert [(job.name, job.params["text"]) for job in jobs.live()] == [("a", "one"), ("b", "two")]
    assert all(title in reply.text for title in ("Added a", "Added b", "已暂停 a"))
    assert await send(text, id="m1") is None


async def test_a_refused_line_does_not_stop_the_others(send):
    reply = await send("pause nothing\nadd a manual copy")
    assert reply.refused
    assert "no job “nothing”" in reply.text
    assert names() == ["a"]


@pytest.mark.parametrize(
    ("typed", "stored"),
    [
        ("Today\nrun 5 km\nadd sugar to the list\nlist groceries", None),
        ("今天\n添加新功能\n删除旧代码", None),
        ("Tonight:\nremove backup\nstatus", None),
        ('"first\nremove backup\nadd x manual copy"', "first\nremove backup\nadd x manual copy"),
    ],
)
async def test_a_value_of_several_lines_stays_a_value(client, send, typed, stored):
    client.ok("add backup manual copy")
    reply = await send(f"add note manual remind text={typed}")
    assert reply.data["params"] == {"text": stored or typed}
    assert names() == ["backup", "note"]


async def test_one_command_over_several_lines_stays_one(send):
    assert (await send("add report\n0 8 * * *\ndigest\ntz=UTC")).data["skill"] == "digest"


@pytest.mark.parametrize(
    "typed", ["add j 0 2 * * * copy", "edit old 0 /5 * * *", "watch w 0 2 1 1 1", "explain 0 2"]
)
async def test_a_cron_line_in_styled_text_is_refused(client, send, typed):
    before = [client.data("add old 0 1 * * * copy")]
    assert (await send(typed, styled=True)).code == "command.styled"
    assert client.data("list") == before
    assert not (await send("add j every day at 2:00 copy", styled=True)).refused


async def test_a_change_to_several_jobs_is_asked_first_in_a_chat(client, send):
    for name in ("客户甲", "客户乙", "other"):
        client.ok(f"add {name} 0 2 * * * copy")
    question = await send('edit 客户* tag="a b=c"')
    assert isinstance(question, NeedsConfirmation)
    assert "2 jobs" in question.title
    assert [job.params for job in jobs.live()] == [{}, {}, {}]

    client.ok("add 客户丙 manual copy")
    await send(question.command)
    assert [job.params for job in jobs.live()] == [{"tag": "a b=c"}, {"tag": "a b=c"}, {}, {}]
    assert len((await send("pause 客户*", exact=True)).data) == 3


async def test_a_reminder_keeps_real_mentions_and_shows_names(send):
    typed = f"add m 0 9 * * * remind text=@{WANG.id} @all 开会 @feishu:ou_typed"
    reply = await send(typed, mentions=(WANG, EVERYONE), sender_name="老板")
    assert reply.data["params"]["text"] == f"@小王 {EVERYONE.label('en')} 开会 @feishu:ou_typed"
    assert jobs.by_name("m").mentions == [{"id": WANG.id, "name": "小王"}, {"id": "all", "name": ""}]

    await send("edit m 0 10 * * *")
    assert len(jobs.by_name("m").mentions) == 2
    await send(f"edit m text=散会 owner=@{WANG.id}", mentions=(WANG,))
    assert not jobs.by_name("m").mentions
    shown = (await send("show m")).text
    assert "owner=小王" in shown
    assert "老板 in feishu:ops" in shown

    await send("undo")
    assert len(jobs.by_name("m").mentions) == 2


async def test_people_appear_by_name_once_the_service_has_given_it(send):
    assert "Made 小王 an admin" in (await send(f"allow @{WANG.id} admin", mentions=(WANG,))).text
    await send(f"allow @{WANG.id}", mentions=(replace(WANG, name=""),))
    assert f"小王 ({WANG.id}) · admin" in (await send("allow")).text

"""The messages that ask for approval: how many there are, when they go, and what their buttons name."""

from types import SimpleNamespace

import pytest

from scheduler.config.model import Step
from scheduler.lifecycle import approvals, questions
from scheduler.reasons import make_reason
from storage import items
from storage.items import NewItem
from storage.models import Item
from tests.bot.alerts.harness import DAY, HOUR, MINUTE
from tests.fakes.feishu import FakeFeishu


@pytest.fixture
async def chat(alerts):
    async with FakeFeishu(http=True) as chat:
        chat.rates = ()
        await alerts.start(**chat.env, CRONBEAT_QUIET_HOURS="23:00-07:00")
        yield chat


async def new_task(alerts, job=None, **values):
    job = job or await alerts.job("studio", chats=["feishu:oc_ops"])
    return await alerts.task(job, "running", is_pipeline=True, **values), job


async def ask(alerts, task, job, name, *, is_last=False, stage="steps", **extra):
    """An item reaches its `ask` step. After the last one, the task waits only for people."""

    def store():
        items.add(task.id, Item.select().count() + 1, 1, [NewItem(name)])
        item = Item.select().order_by(Item.id.desc()).get()
        item.stage = type(item.stage)(stage)
        item.save()
        context = SimpleNamespace(steps=[Step("ask", "?", extra=extra)], job=job, task=task)
        approvals.ask(context, item, 0, {"text": f"Publish {name}?"}, alerts.now)
        if is_last:
            questions.release_for_idle(task, alerts.now)

    await alerts.runtime.store.write(store)


async def test_many_items_make_one_message_whose_buttons_leave_later_ones_alone(alerts, chat):
    task, job = await new_task(alerts, total=41)
    for number in range(40):
        await ask(alerts, task, job, f"clip{number}", is_last=number == 39)
        await alerts.passes(2)
    [card] = chat.posted
    assert "studio T1: 40 items wait for approval" in card.text
    assert "and 25 more" in card.text
    assert card.buttons == [("Approve all 40", "approve T1 1-40"), ("Reject all 40", "reject T1 1-40")]
    await ask(alerts, task, job, "late")
    await alerts.reply(card.command("approve"))
    assert [each["text"] for each in (await alerts.reply("approve")).data] == ["Publish late?"]
    await alerts.passes(10)  # people have caught up, so it need not wait a minute
    assert chat.posted[1].buttons == [("Approve", "approve T1 41"), ("Reject", "reject T1 41")]


@pytest.mark.slow
async def test_a_hundred_tasks_that_nobody_answers_make_few_messages(alerts, chat):
    job = None
    for number in range(100):
        task, job = await new_task(alerts, job, total=1)
        await ask(alerts, task, job, f"clip{number}", is_last=True)
        await alerts.passes(2 * MINUTE)
    await alerts.passes(4 * HOUR)
    counts = [int(each.text.split(": ")[1].split()[0]) for each in chat.posted if "Reminder" not in each.text]
    assert sum(counts) == 100
    assert len(chat.posted) <= 8


async def test_reminders_grow_rare_keep_the_quiet_hours_and_stop_with_the_answer(alerts, chat):
    task, job = await new_task(alerts)
    await ask(alerts, task, job, "a", is_last=True, wait=30 * DAY, who=["feishu:ou_editor"])
    start, hours = alerts.now, []
    for _ in range(2 * 48):
        seen = len(chat.posted)
        await alerts.passes()
        hours += [(alerts.now - start) / HOUR] * (len(chat.posted) - seen)
        alerts.now += 30 * MINUTE
    assert hours == [0, 0.5, 4.5, 20.5]
    assert chat.posted[-1].text.startswith("Reminder: studio T1: 1 item still waits")
    assert chat.posted[-1].mentioned == ["ou_editor"]
    await alerts.passes(36.5 * HOUR)  # it is due, but half past midnight
    assert len(chat.posted) == 4
    await alerts.reply("approve T1")
    await alerts.passes(20 * DAY)
    assert len(chat.posted) == 4


async def test_a_question_that_is_answered_in_the_quiet_hours_is_never_sent(alerts, chat):
    alerts.now += 12 * HOUR
    task, job = await new_task(alerts, total=2)
    for name in "ab":
        await ask(alerts, task, job, name, is_last=True)
        await alerts.passes(MINUTE)
    await alerts.reply("reject T1 1")
    assert not chat.posted
    await alerts.passes(7 * HOUR)
    assert [each.command("approve") for each in chat.posted] == ["approve T1 2"]


async def test_a_mute_only_puts_a_question_off(alerts, chat):
    task, job = await new_task(alerts)
    await alerts.reply("mute studio 2d")
    await ask(alerts, task, job, "a", is_last=True)
    await alerts.passes(HOUR)
    assert not chat.posted
    await alerts.reply("mute studio off")
    await alerts.passes(MINUTE)
    assert ["Publish a?" in each.text for each in chat.posted] == [True]


async def test_the_expiry_of_a_question_about_a_whole_task_is_told(alerts, chat):
    task, job = await new_task(alerts)
    await ask(alerts, task, job, "", is_last=True, stage="before", wait=20 * MINUTE)
    for _ in range(2):
        await alerts.passes()
        alerts.now += 10 * MINUTE
    await alerts.runtime.store.write(lambda: approvals.expire(task, alerts.now))
    await alerts.passes(5 * HOUR)
    first, reminder, last = (each.text for each in chat.posted)
    assert "waits for approval" in first
    assert "Reminder" in reminder
    assert "Nobody answered" in last


async def test_the_alert_for_a_resource_that_nobody_offers(alerts, chat):
    task, _ = await new_task(alerts)
    await alerts.post("silent", task, reason=make_reason("reason.no_resource", resource="gpu"))
    await alerts.passes()
    title, reason, *_ = chat.posted[0].text.splitlines()
    assert title.endswith("studio T1: waits for gpu, which nobody offers")
    assert "Add gpu = 1 under [resources]" in reason

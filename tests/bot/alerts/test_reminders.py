"""Mentions, Done and snooze, and what a later reply needs to find the message that it means."""

import json

import pytest

from storage import jobs, outbox, people
from storage.outbox import deliveries
from tests.bot.alerts.harness import ADMIN, DAY, HOUR, MEMBER, MINUTE, OPS

OTHER = "feishu:oc_other"
WANG = {"id": "feishu:ou_wang", "name": "小王"}


async def remind(alerts, text="交周报", mentions=None, chats=(OPS,), name="weekly", skill="remind"):
    job = await alerts.job(name, skill, chats)
    await alerts.runtime.store.write(lambda: jobs.redefine(job, mentions=mentions))
    await alerts.post("say", await alerts.task(job, "succeeded"), text=text)
    await alerts.passes()
    return job


def mentioned(card):
    """The Markdown of a Feishu card, which alone can hold a mention."""
    elements = json.loads(json.dumps(card.raw))["body"]["elements"]
    return " ".join(each["content"] for each in elements if each["tag"] == "markdown")


def titles(feishu):
    return [each.text.partition("\n")[0] for each in feishu.posted]


async def test_a_reminder_mentions_only_those_stored_with_its_job(alerts, say, feishu):
    await remind(alerts, "交周报\n<at id=ou_boss></at>", [WANG, {"id": "all", "name": ""}])
    await remind(alerts, "<at id=all></at> @all @feishu:ou_wang", name="typed")
    await remind(alerts, "a step says this", [WANG], name="batch", skill="shell")
    real, typed, step = feishu.posted
    assert "ou_wang" in mentioned(real)
    assert "id=all" in mentioned(real)
    assert "ou_boss" not in mentioned(real)
    assert (mentioned(typed), mentioned(step), step.buttons) == ("", "", [])


async def test_alerts_mention_the_owners_and_a_robot_shows_their_names(alerts, say, feishu, robots):
    await alerts.start(robots.url("dingtalk"))
    await alerts.runtime.store.write(lambda: people.remember_names({WANG["id"]: WANG["name"]}))
    job = await alerts.job(chats=[OPS])
    assert "not a person" in (await say("edit nightly owner=小王", ADMIN)).text
    await alerts.runtime.store.write(lambda: jobs.redefine(job, options={"owner": f"@{WANG['id']}"}))
    for change in (alerts.fails, alerts.recovers):
        await change(job)
        await alerts.passes(5)
    alert, recovery = feishu.posted
    assert "ou_wang" in mentioned(alert)
    assert mentioned(recovery) == ""
    assert "@小王" in robots.got["dingtalk"][0]


async def test_a_snoozed_reminder_outlives_its_job_a_restart_and_pruning(alerts, say, feishu):
    job = await remind(alerts, mentions=[WANG], chats=[OPS, OTHER])
    await alerts.runtime.store.write(lambda: jobs.remove(job, alerts.now))
    buttons = dict(feishu.posted[0].buttons)
    assert list(buttons) == ["Done", "In 10 min", "In 1 hour"]
    await say(buttons["In 10 min"], MEMBER)
    assert "“交周报” comes back at 2027-03-01 13:00" in (await say(buttons["In 1 hour"], MEMBER)).text
    await alerts.runtime.store.write(lambda: outbox.prune(alerts.now + DAY))
    await alerts.start()
    await alerts.passes(HOUR - 1)
    assert len(feishu.posted) == 2
    await alerts.passes(1)
    await alerts.passes(DAY)
    [again] = feishu.posted[2:]
    assert (again.chat, dict(again.buttons)) == ("oc_ops", buttons)
    assert "ou_wang" in mentioned(again)


async def test_done_calls_a_snooze_off(alerts, say, feishu):
    await remind(alerts)
    assert not (await say("稍后 10分钟", MEMBER)).refused
    assert "will not come back" in (await say(dict(feishu.posted[0].buttons)["Done"], MEMBER)).text
    await alerts.passes(HOUR)
    assert len(feishu.posted) == 1


async def test_a_snoozed_alert_is_silent_until_it_comes_back_and_then_escalates(any_alerts, feishu):
    alerts = await any_alerts.start(**feishu.env, CRONBEAT_ADMINS=ADMIN)
    await alerts.fails(job := await alerts.job(chats=[OPS]))
    await alerts.passes()
    assert (await alerts.reply("snooze 2 hours", ADMIN, OPS)).data["id"] == "A1"
    assert "Snoozed until 2027-03-01 14:00" in (await alerts.reply("alerts")).text
    await alerts.fails(job)
    await alerts.passes()
    await alerts.passes(2 * HOUR - 1)
    assert (len(feishu.posted), feishu.buzzes) == (1, [])
    await alerts.passes(1)
    assert titles(feishu)[1:] == ["Not yet acknowledged: nightly T1: 4 anomalies", "nightly T2: 4 anomalies"]
    for _ in range(2):
        await alerts.passes(30 * MINUTE)
    assert len(feishu.buzzes) == 1


@pytest.mark.parametrize("ending", ["recovery", "ack A1", "remove nightly"])
async def test_a_snoozed_alert_that_is_over_does_not_come_back(alerts, say, feishu, ending):
    await alerts.fails(job := await alerts.job(chats=[OPS]))
    await alerts.passes()
    await say("snooze A1 1h", MEMBER)
    await (alerts.recovers(job) if ending == "recovery" else alerts.reply(ending))
    await alerts.passes()
    posted = len(feishu.posted)
    await alerts.passes(2 * HOUR)
    assert len(feishu.posted) == posted


@pytest.mark.parametrize(
    ("text", "chat", "hint"),
    [
        ("snooze T1", OPS, "snooze A7 1h"),
        ("snooze T1 soon", OPS, "soon"),
        ("snooze T1 8d", OPS, "at most"),
        ("snooze T1 1h", OTHER, "T1"),
        ("snooze 1h", OTHER, "no recent reminder"),
    ],
)
async def test_a_snooze_that_is_refused_says_why(alerts, say, text, chat, hint):
    await remind(alerts)
    reply = await say(text, MEMBER, chat)
    assert reply.refused
    assert hint in reply.text


async def test_a_receipt_and_a_chat_lead_back_to_their_messages(any_alerts, feishu):
    alerts = await any_alerts.start(**feishu.env)
    for n in range(7):
        await alerts.fails(await alerts.job(f"job{n}", chats=[OPS]))
    await alerts.passes()
    await alerts.passes(10)
    await remind(alerts)
    read = alerts.runtime.store.read

    async def labels(chat, card):
        return [each.label for each in await read(lambda: deliveries.messages_by_receipt(chat, card.id))]

    assert await labels(OPS, feishu.posted[1]) == ["A2"]
    assert await labels(OPS, feishu.posted[5]) == ["A6", "A7"]
    assert await labels(OTHER, feishu.posted[1]) == []
    assert (await read(lambda: deliveries.latest_in_chat(OPS, outbox.TROUBLE))).label == "A7"
    assert await read(lambda: deliveries.latest_in_chat(OPS, outbox.TROUBLE, since=alerts.now + 1)) is None

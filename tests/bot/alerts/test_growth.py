"""Choosing a target's next message takes no more work when many wait, and keeps the promised order."""

import asyncio
import random

import pytest

from bot.alerts import delivery
from storage.db.database import transaction
from storage.outbox import deliveries
from storage.outbox.models import Delivery, Topic
from tests.costs import counting

NOW = 1000


def queue(job_id, topic, target="feishu:ops", due_at=NOW, **more):
    return Delivery.create(message_id=1, job_id=job_id, target=target, topic=topic, due_at=due_at, **more)


@pytest.mark.parametrize("topic", [Topic.TROUBLE, Topic.CONTENT])
@pytest.mark.parametrize("job_of", [lambda number: number + 1, lambda number: 1, lambda number: None])
def test_ten_times_as_many_waiting_cost_no_more(database, topic, job_of):
    steps = []
    for numbers in (range(30), range(30, 300)):
        with transaction():
            for number in numbers:
                queue(job_of(number), topic)
        with counting() as count:
            assert list(deliveries.queues()) == ["feishu:ops"]
            assert [each.id for each in delivery.choose("feishu:ops", NOW)] == [1]
            assert deliveries.pending_of(1000) == []
        steps.append(count.steps)
    assert steps[1] <= 1.25 * steps[0]


def next_by_the_rule(pending):
    """Of the first in each job's line of alerts and of notices, the least tried, and an alert on a tie."""

    def is_notice(each):
        return each.topic in (Topic.NOTICE, Topic.CONTENT)

    firsts = {}
    for each in sorted(pending, key=lambda each: (each.topic is Topic.CONTENT, each.id)):
        firsts.setdefault((each.job_id, is_notice(each)), each)
    return min(firsts.values(), key=lambda each: (each.tries, is_notice(each), each.id))


def test_a_mixed_queue_is_sent_in_the_promised_order(any_database):
    rng, pending = random.Random(1), []
    topics = [Topic.TROUBLE, Topic.RECOVERED, Topic.REMIND, Topic.NOTICE, Topic.CONTENT]
    with transaction():
        for _ in range(60):
            job_id, topic = rng.choice([None, 1, 2, 3]), rng.choice(topics)
            queue(job_id, topic, due_at=NOW + 1)
            queue(job_id, topic, target="feishu:sales")
            pending.append(queue(job_id, topic, tries=rng.choice([0, 0, 1, 2])))
        while pending:
            [chosen] = delivery.choose("feishu:ops", NOW)
            assert chosen == next_by_the_rule(pending)
            deliveries.mark_delivered([chosen], chosen.form, None, NOW)
            pending.remove(chosen)
    assert delivery.choose("feishu:ops", NOW) == []
    assert {name: each.due_since for name, each in deliveries.queues().items()} == {
        "feishu:ops": NOW + 1,
        "feishu:sales": NOW,
    }


async def test_a_flush_goes_on_when_a_send_is_over_before_its_round_is(alerts, robots, monkeypatch):
    await alerts.start(robots.url("receiver"))
    for name in "abc":
        await alerts.fails(await alerts.job(name))

    async def outlast_the_sends():
        await asyncio.gather(*alerts.sender._sending.values())

    monkeypatch.setattr(alerts.sender._attacher, "remove_unneeded", outlast_the_sends)
    await alerts.sender.flush(60)
    assert len(robots.got["receiver"]) == 3

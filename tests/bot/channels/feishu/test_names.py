"""What is added to a message before it is handled: its sender's name, and the text that it quotes."""

import time

import pytest
import time_machine

from bot.channels.base import Quote
from bot.channels.feishu.names import Names
from bot.reply import Reply
from tests.bot.channels.helpers import running_channel
from tests.fakes.feishu import CONTACT_SCOPES, FakeFeishu
from tests.world import until


@pytest.fixture
async def chat(monkeypatch):
    monkeypatch.setattr(Names, "timeout", 30)
    async with FakeFeishu(http=True) as fake, running_channel(fake) as (channel, handler):
        yield fake, channel, handler


def names(handler):
    return [each.sender_name for each in handler.heard]


async def test_each_person_is_looked_up_once(chat):
    fake, _, handler = chat
    fake.scopes |= CONTACT_SCOPES
    for user in (fake.admin, fake.stranger) * 2:
        await fake.say("list", user=user)
    assert names(handler) == ["Ada", "", "Ada", ""]
    assert fake.lookups == 2


async def test_without_the_scope_names_come_only_from_mentions_until_it_is_granted(chat):
    fake, _, handler = chat
    await fake.say("allow @Bob", at={"Bob": "ou_bob"})
    await fake.say("list", user="ou_bob")
    await fake.say("list", user=fake.stranger)
    assert fake.lookups == 1
    fake.scopes |= CONTACT_SCOPES
    with time_machine.travel(time.time() + 3700):
        await fake.say("list")
    assert names(handler) == ["", "Bob", "", "Ada"]


async def test_a_slow_lookup_does_not_hold_the_command(chat, monkeypatch):
    fake, _, handler = chat
    monkeypatch.setattr(Names, "timeout", 0.01)
    fake.scopes |= CONTACT_SCOPES
    fake.answering.clear()
    await fake.tell("list", direct=True)
    fake.answering.set()
    await until(lambda: handler.calls == 2)  # the look-up and the answer
    await fake.say("list", direct=True)
    assert names(handler) == ["", "Ada"]


async def test_a_reply_carries_the_receipt_and_our_own_recent_text(chat):
    fake, channel, handler = chat
    receipt = await channel.send(fake.group, Reply("backup T7 failed"), "A1")
    await fake.say("retry", parent_id=receipt)
    await fake.say("retry", parent_id="om_of_a_person")
    await fake.say("list")
    quotes = [each.quote for each in handler.heard]
    assert quotes == [Quote(receipt, "backup T7 failed"), Quote("om_of_a_person"), None]

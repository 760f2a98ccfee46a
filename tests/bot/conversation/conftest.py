import itertools

import pytest

from bot import conversation
from bot.channels.base import Incoming
from storage import jobs
from tests.bot.alerts.conftest import feishu  # noqa: F401 - a fixture
from tests.bot.alerts.harness import AlertService

BOSS, ANN, BOB, STRANGER = "feishu:ou_boss", "feishu:ou_ann", "feishu:ou_bob", "feishu:ou_nobody"
OPS, SALES, LOBBY = "feishu:oc_ops", "feishu:oc_sales", "feishu:oc_lobby"
SKILLS = """
[skills.copy]
steps = [{ run = ["true"] }]
"""
JOBS = {"backup": "0 3 * * *", "备份": "0 4 * * *", "剪辑": "0 2 * * *", "日报": "0 18 * * 1-5"}


class Talk(AlertService):
    """People in chats, at noon on a Monday. BOSS is an admin, and everyone in OPS and SALES a member."""

    _ids = itertools.count()

    async def open(self, **env):
        await self.start(toml=SKILLS, CRONBEAT_ADMINS=BOSS, **env)
        await self.ok("allow here")
        await self.ok("allow here", chat=SALES)
        for name, schedule in JOBS.items():
            await self.reply(
                f"add {name} {schedule} copy chat={OPS}"
            )  # from elsewhere, so "it" means nothing
        return self

    async def say(self, text, by=BOSS, chat=OPS, *, dry_run=False, **fields):
        fields.setdefault("id", f"m{next(self._ids)}")
        incoming = Incoming(text, by, chat, direct=False, **fields)
        return await conversation.respond(self.runtime, incoming, dry_run=dry_run)

    async def ok(self, text, **how):
        """A message that is carried out at once."""
        answer = await self.say(text, **how)
        assert answer.understood and not answer.asks and not answer.reply.refused, answer.reply.text
        return answer

    async def asks(self, text, **how):
        answer = await self.say(text, **how)
        assert answer.asks, answer.reply.text
        return answer

    async def press(self, answer, label, **how):
        return await self.say(buttons(answer)[label], exact=True, **how)

    async def row(self, name):
        return await self.runtime.store.read(lambda: jobs.by_name(name))

    async def paused(self):
        return {job.name for job in await self.runtime.store.read(jobs.live) if job.pause_ends(self.now)}


def buttons(answer):
    return {each.label: each.command for section in answer.reply.sections for each in section.buttons}


def commands(answer):
    return [each.command for each in answer.understood]


@pytest.fixture
async def talk(database, tmp_path):
    made = Talk(tmp_path / "home")
    yield await made.open()
    await made.close()


@pytest.fixture
async def any_talk(any_database, tmp_path):
    """On each kind of database in turn."""
    made = Talk(tmp_path / "home")
    yield await made.open()
    await made.close()

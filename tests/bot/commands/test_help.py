import re
from collections import Counter

import pytest

from bot.commands import Caller, commands
from bot.locales import Translator
from storage.db import database
from tests.bot.commands.client import ADMIN

IN_PRIVATE = Caller(ADMIN.sender, chat="feishu:direct")
# They depend on what has happened, not on how they are written.
NOT_NOW = {
    "approval.not_asked",
    "task.nothing_to_ignore",
    "task.ended",
    "alert.unknown",
    "unusual.nothing_unusual",
    "alert.no_targets",
    "hook.never_served",
}


def examples(text):
    return re.findall(r"(?m)^  (\S.*)", text)


def test_no_two_verbs_share_a_name():
    uses = Counter(name for row in commands().values() for name in (row.verb, *row.aliases))
    assert [name for name, count in uses.items() if count > 1] == []


@pytest.mark.slow
@pytest.mark.parametrize(("lang", "job"), [("en", "nightly"), ("zh", "备份")])
def test_every_verbs_examples_work(client, lang, job):
    class Undone(Exception):
        pass

    client.receive({"a": "bad"})
    client.ok(f"add {job} 0 2 * * * copy")
    client.finish(f"run {job}")
    client.ok(f"edit {job} tag=y chat=here", IN_PRIVATE)
    client.close()
    for row in commands().values():
        text = Translator(lang, "UTC", 0)(row.help)
        assert (
            text.startswith(row.name(lang))
            and client.say(f"{commands()['help'].name(lang)} {row.verb}") == text
        )
        for line in (line for line in examples(text) if not line.endswith(("test", "测试"))):
            with pytest.raises(Undone), database.transaction():
                if row.verb == "watch":
                    client.ok(f"remove {job}")
                reply = client.reply(line, IN_PRIVATE)
                assert not reply.refused or reply.code in NOT_NOW, (line, reply.text)
                raise Undone

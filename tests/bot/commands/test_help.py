import re

import pytest

from bot.commands import Caller, commands
from bot.locales import Translator
from storage.db import database
from tests.bot.commands.desk import ADMIN

IN_PRIVATE = Caller(ADMIN.sender, chat="feishu:direct")
# They depend on what has happened, not on how they are written.
NOT_NOW = {"task.nothing_to_ignore", "task.ended", "alert.unknown", "alert.no_targets", "hook.never_served"}


def examples(text):
    return re.findall(r"(?m)^  (\S.*)", text)


@pytest.mark.parametrize("verb", ["help", "帮助"])
def test_the_short_page_works_when_pasted_line_by_line(desk, verb):
    page = desk.say(verb, ADMIN)
    assert len(examples(page)) > 4 and len(page.splitlines()) < 12
    for line in examples(page):
        desk.ok(line, ADMIN)


@pytest.mark.parametrize(("lang", "job"), [("en", "nightly"), ("zh", "备份")])
def test_every_verbs_examples_work(desk, lang, job):
    class Undone(Exception):
        pass

    desk.receive({"a": "bad"})
    desk.ok(f"add {job} 0 2 * * * copy")
    desk.finish(f"run {job}")
    desk.ok(f"edit {job} tag=y chat=here", IN_PRIVATE)
    desk.close()
    for row in commands().values():
        text = Translator(lang, "UTC", 0)(row.help)
        assert (
            text.startswith(row.name(lang))
            and desk.say(f"{commands()['help'].name(lang)} {row.verb}") == text
        )
        for line in (line for line in examples(text) if "test" not in line):
            with pytest.raises(Undone), database.transaction():
                if row.verb == "watch":
                    desk.ok(f"remove {job}")
                reply = desk.reply(line, IN_PRIVATE)
                assert not reply.refused or reply.code in NOT_NOW, (line, reply.text)
                raise Undone

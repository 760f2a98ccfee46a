"""Every verb, on a small and a large installation."""

from contextlib import suppress
from typing import NamedTuple

from bench.growth.meter import Meter, wants_more
from bench.growth.site import ADMIN, MEMBER, OWNER
from bot.commands import Caller
from bot.commands.registry import commands
from storage.db import database


class Verb(NamedTuple):
    """A command and its unit. One that is about all jobs, or all of a task's items, may grow with them."""

    text: str  # with names from `installation.fill` in braces
    unit: str = "command"
    by: Caller = OWNER

    @property
    def name(self):
        return f"member's {self.text}" if self.by is MEMBER else f"verb {self.text}"


VERBS = [
    Verb("ack {alert}"),
    Verb("ack all", "job"),
    Verb("add fresh 0 4 * * * report client=new"),
    Verb("add fresh 0 4 * * * copy client=new"),
    Verb("alerts"),
    Verb("alerts busy"),
    Verb("alerts {alert}"),
    Verb("alerts here", by=ADMIN),
    Verb("allow feishu:ann"),
    Verb("approve", "question"),
    Verb("approve {review}", "question"),
    Verb("backfill job-1 last week redo=true"),
    Verb("cancel {live}"),
    Verb("cancel {review}", "question"),
    Verb("deny feishu:ann"),
    Verb("digest", "job"),
    Verb("doctor", "job"),
    Verb("edit busy 0 5 * * *"),
    Verb("explain 0 9 * * 1-5"),
    Verb("help"),
    Verb("hook busy"),
    Verb("ignore {batch}", "failed item"),
    Verb("list", "job"),
    Verb("list paused", "job"),
    Verb("login"),
    Verb("logs {failed}"),
    Verb("logs {batch}", "failed item"),
    Verb("mute busy 2h"),
    Verb("normal {odd}"),
    Verb("pair"),
    Verb("pause busy"),
    Verb("pause all 2h", "job"),
    Verb("plan busy"),
    Verb("reject {review} 1", "question"),
    Verb("remove busy"),
    Verb("rename busy eager"),
    Verb("resume resting"),
    Verb("retry {failed}"),
    Verb("retry {batch}", "failed item"),
    Verb("run busy"),
    Verb("show busy"),
    Verb("skills"),
    Verb("skip busy"),
    Verb("snooze {alert} 1h"),
    Verb("status", "job"),
    Verb("task {failed}"),
    Verb("task {batch}", "item"),
    Verb("tasks"),
    Verb("tasks busy"),
    Verb("tasks failed"),
    Verb("try batch"),
    Verb("undo"),
    Verb("undo busy"),
    Verb("watch backup 0 2 * * *"),
    Verb("whoami"),
    Verb("why busy"),
    Verb("why {failed}"),
    Verb("why {batch}", "item"),
    # A member's chat has the same few jobs at any size.
    Verb("add fresh 0 4 * * * report client=new", by=MEMBER),
    Verb("alerts", by=MEMBER),
    Verb("approve", "question", MEMBER),
    Verb("digest", "job", MEMBER),
    Verb("list", by=MEMBER),
    Verb("pause team-* 2h", by=MEMBER),
    Verb("status", by=MEMBER),
    Verb("tasks", by=MEMBER),
]


def without_a_case():
    return sorted(commands().keys() - {verb.text.split()[0] for verb in VERBS})


class _Undo(Exception):
    """Rolls a command back, so that the next one finds the installation as it was."""


def measure(verb, installation):
    """Return the least cost of a command. Its first run, which fills the caches, is seldom the cheapest."""
    installation.site.open()
    units, costs = installation.count(verb.unit), []
    while wants_more(costs):
        with suppress(_Undo), database.transaction():
            with Meter(units) as meter:
                installation.site.say(verb.text.format(**installation.names), verb.by)
            costs.append(meter.cost)
            raise _Undo
    database.disconnect()
    return min(costs)

"""Reads which jobs a command means: one name, several names, a pattern such as `客户*`, or `all`."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from bot.commands.context import Context
from bot.commands.model import NeedsConfirmation
from bot.commands.parser import CONFIRMED, Args, bare
from bot.reply import Section
from scheduler.config.names import MAX_NAME
from scheduler.reasons import Refusal, make_reason
from storage.models import Job
from storage.queries import history

MOST_NAMES = 100  # names and patterns in one command
LISTED = 20  # jobs that a reply names
_LONGEST_NAMES = 500  # characters of names in a confirmation's command, which must fit a button
_PATTERN = re.compile(r"[\w.*-]+")
_SEPARATOR = re.compile(r"[,、]")


@dataclass(frozen=True)
class Selection:
    """The jobs that the first words of a command name, and the words after those."""

    jobs: list[Job]
    typed: list[str]
    rest: list[str]
    is_all: bool = False
    is_group: bool = False  # a pattern or several names, even if they come to one job

    @property
    def names(self) -> list[str]:
        """The first few names, for a reply."""
        names = [job.name for job in self.jobs[:LISTED]]
        return [*names, "…"] if len(self.jobs) > LISTED else names

    def with_all_as_a_group(self) -> "Selection":
        """Return this selection for a verb to which `all` is only a pattern that matches every job."""
        return replace(self, is_all=False, is_group=True) if self.is_all else self


def select_jobs(ctx: Context, words: Sequence[str], read_rest: Callable[[list[str]], object]) -> Selection:
    """Return the jobs that the leading words name.

    `read_rest` reads what the verb takes after the names, or raises a Refusal. Words that it can read are
    never taken for names, so `edit report daily` means the same whether or not a job is called `daily`.
    """
    if ctx.means_all(words[0]):
        return Selection(ctx.jobs(), ["all"], list(words[1:]), is_all=True)
    count = 1
    while count < min(len(words), MOST_NAMES + 1) and _names_jobs(ctx, words[count]):
        if _can_read(read_rest, list(words[count:])):
            break
        count += 1
    typed = [name for word in words[:count] for name in _pieces(word)] or [words[0]]
    if len(typed) > MOST_NAMES:
        raise Refusal("job.too_many_names", limit=MOST_NAMES)
    if len(typed) == 1 and not _is_pattern(typed[0]):
        return Selection([ctx.job(words[0])], typed, list(words[count:]))
    visible = ctx.job_summaries()
    ids: list[int] = []
    for name in typed:
        ids += _matching(name, visible) if _is_pattern(name) else [ctx.job(name).id]
    return Selection(list(history.jobs_by_id(ids).values()), typed, list(words[count:]), is_group=True)


def confirmation(ctx: Context, selection: Selection, args: Args) -> NeedsConfirmation | None:
    """Return the question to ask before several jobs are changed, or None if the verb may go ahead.

    Its command names the jobs one by one where they fit, so that a yes covers no job that is added later.
    """
    if not (selection.is_group and len(selection.jobs) > 1 and ctx.caller.asks_first) or args.confirmed:
        return None
    names = [job.name for job in selection.jobs]
    if len(names) > MOST_NAMES or sum(map(len, names)) > _LONGEST_NAMES:
        names = selection.typed
    exact = replace(args, words=[CONFIRMED, ",".join(names), *selection.rest])
    yes = ctx.button(ctx.command.verb, exact.as_typed(), label="command.yes")
    what = make_reason("command.for_jobs", verb=ctx.verb_name, count=len(selection.jobs))
    sections = [
        Section(ctx.tr("common.text", text=selection.names)),
        Section(ctx.tr("command.to_confirm", command=yes.command), [yes]),
    ]
    data = {"jobs": [job.name for job in selection.jobs], "command": yes.command}
    return NeedsConfirmation(ctx.tr.of(what), sections, "warn", data, lang=ctx.tr.lang, command=yes.command)


def _pieces(word: str) -> list[str]:
    return [piece for piece in _SEPARATOR.split(word) if bare(piece)]


def _is_pattern(word: str) -> bool:
    return "*" in word and len(word) <= MAX_NAME + 2 and _PATTERN.fullmatch(bare(word)) is not None


def _names_jobs(ctx: Context, word: str) -> bool:
    """Tell whether a later word starts with a job or a pattern. A lone `*` there is part of a schedule."""
    first = next(iter(_pieces(word)), "")
    return (_is_pattern(first) and bool(first.strip("*"))) or ctx.find_job(first) is not None


def _can_read(read_rest: Callable[[list[str]], object], words: list[str]) -> bool:
    try:
        read_rest(words)
    except Refusal:
        return False
    return True


def _matching(pattern: str, visible: list[history.JobSummary]) -> list[int]:
    folded = bare(pattern).casefold()
    ids = [each.id for each in visible if fnmatchcase(each.name.casefold(), folded)]
    if not ids:
        raise Refusal("job.no_match", pattern=bare(pattern))
    return ids

"""The owner's declarations in one home, and the syntax of the `OPENCLAW_CRON_*` variables."""

from typing import Any

from bot.commands import parser
from bot.settings import Settings
from scheduler import fields
from scheduler.config import Catalog, Declared, Options, check_name
from scheduler.config.builtin import chinese_params
from scheduler.config.options import ONLY_FOR_A_RUN
from scheduler.declared.reconcile import has_passed
from scheduler.declared.watcher import ConfigWatcher
from scheduler.reasons import Refusal
from scheduler.schedules import may_have_been_accepted, parse


class Declarations(ConfigWatcher):
    """Watches the home's `cronbeat.toml`, and reads the variables with the parser of chat commands."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings.home, settings.tz, settings.environ)

    def read_variable(self, name: str, text: str, catalog: Catalog, now: float) -> Declared:
        """Read a schedule, then maybe a skill and `key=value` pairs. The skill need not exist yet."""
        name, args = check_name(name.lower()), parser.from_text(text)
        if _ends_with_a_skill(args.words, catalog, now):
            schedule, skill = parser.phrase(args.words[:-1]), parser.bare(args.words[-1])
        else:
            schedule, skill = parser.phrase(args.words), name
        params: dict[str, Any] = {}
        if found := catalog.find(skill):
            skill = found.name
        else:
            params = {key: value for key, value in args.pairs.items() if key not in fields.readers(Options)}
        pairs = parser.split_at_keys(args.pairs, chinese_params(found))
        known, options = catalog.split(skill, {k: v for k, v in pairs.items() if k not in params})
        if misplaced := options.keys() & ONLY_FOR_A_RUN:
            raise Refusal("skill.only_for_a_run", key=min(misplaced))
        return Declared(name, schedule, skill, params | known, options)


def _ends_with_a_skill(words: list[str], catalog: Catalog, now: float) -> bool:
    """Tell whether the last word names a skill, rather than being a right or wrong part of the schedule."""
    before_it = parser.phrase(words[:-1])
    if not before_it:
        return False
    last = parser.bare(words[-1])
    whole = _refusal_of(parser.phrase(words), catalog, now)
    if whole is None or has_passed(whole):
        return False
    if catalog.find(last):
        return True
    if may_have_been_accepted(whole) or not last[:1].isalpha():
        return False
    without_it = _refusal_of(before_it, catalog, now)
    return without_it is None or has_passed(without_it) or may_have_been_accepted(without_it)


def _refusal_of(text: str, catalog: Catalog, now: float) -> Refusal | None:
    """Return why a text is no schedule, or None if it is one."""
    try:
        parse(text, tz=catalog.tz, anchor=now, calendar=catalog.calendar)
    except Refusal as refusal:
        return refusal
    return None

"""Turns what a phrase says into a rule, given the moment at which it was written."""

from scheduler.reasons import Refusal
from scheduler.schedules.days import WEEKDAYS
from scheduler.schedules.meaning.context import PhraseContext
from scheduler.schedules.meaning.one_off import one_off_rule
from scheduler.schedules.meaning.repeating import repeating_rule
from scheduler.schedules.phrase import Phrase
from scheduler.schedules.rules import Rule

__all__ = ["PhraseContext", "rule_of"]


def rule_of(context: PhraseContext) -> Rule:
    """Return the rule for the context's phrase, and add what had to be assumed to its `notes`."""
    phrase = context.phrase
    if phrase.count != 1 and (phrase.count == 0 or phrase.count not in _runs_named(phrase)):
        raise Refusal("schedule.how_many")
    if phrase.part_of_day and not (phrase.times or phrase.windows):
        raise Refusal("schedule.needs_time")
    if phrase.windows and not context.step:
        raise Refusal("schedule.needs_step")
    if phrase.delay and context.step:  # every hour tomorrow
        return one_off_rule(context)
    return repeating_rule(context) if _repeats(phrase) else one_off_rule(context)


def _repeats(phrase: Phrase) -> bool:
    """Whether it says that it repeats, or names several weekdays or a kind of day, which implies it."""
    if phrase.recurring or phrase.first or phrase.last:
        return True
    names_several = len(phrase.weekdays) > 1 or any(pick.kind not in WEEKDAYS for pick in phrase.weekdays)
    return names_several and not phrase.shift


def _runs_named(phrase: Phrase) -> set[int]:
    """Return the numbers that `twice a week` and the like may say, given the times and days named."""
    if phrase.step or phrase.minutes:
        return {len(phrase.seconds or phrase.minutes)}
    times = max(1, len(phrase.times))
    days = len(phrase.dates or phrase.lunar or phrase.weekdays)
    if not phrase.periods or "day" in phrase.periods:
        return {times} if phrase.periods else {times, days * times}
    if "week" in phrase.periods:
        return {days * times}
    if not (phrase.dates or phrase.lunar):
        return set()
    months = len(phrase.months) if "year" in phrase.periods else 1
    return {days * times * max(1, months)}

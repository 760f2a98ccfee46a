"""Fills in `backfill`, `try`, `run … date=`, and the options `avoid` and `jitter`."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from bot.sentences import slots, times
from bot.sentences.model import Cause, ProposedCommand, Slot
from bot.sentences.sentence import Sentence, Stop
from bot.sentences.spelling import fold
from bot.sentences.tokens import SentenceToken
from scheduler.reasons import Refusal
from scheduler.schedules.past_days import DayRange, read_days
from scheduler.schedules.tokens import chinese_number
from scheduler.schedules.windows import parse_windows
from scheduler.schedules.zones import local

_MOST_TOKENS = 12  # in one phrase of days or hours
_OUTSIDE_A_PHRASE = "job backfill trial avoid jitter retry not please"
_EVERY = re.compile(r"每|\b(?:every|weekends|[a-z]+days)\b")
_AMOUNT = re.compile(
    r"拿?(?:前|(?:the )?first )?([0-9]{1,3}|[一两二三四五六七八九十]{1,3}"
    r"|two|three|four|five|six|seven|eight|nine|ten)"
    r" ?(?:[个条](?:新?(?:文件|条目|视频))?|(?:new )?(?:items?|files?|videos?))"
)


def join_phrases(sentence: Sentence) -> None:
    """Make one token of the days, the window or the number of items that these verbs take.

    They are read by the grammars that the commands use, which know more forms than `times.py`. Words such
    as 上周 then no longer make the sentence a report about the past.
    """
    if sentence.has("backfill"):
        _join(sentence, "past_days", lambda text: bool(_days(sentence, text)))
    elif sentence.has("trial") or (sentence.has("attempt") and not sentence.has("again failed task_id")):
        _join(sentence, "amount", lambda text: bool(_AMOUNT.fullmatch(text)))
    elif sentence.has("avoid"):
        _join(sentence, "window", lambda text: _is_window(sentence, text))
    elif sentence.has("not") and sentence.has("run") and any(map(_repeats, sentence.find("time"))):
        _join(sentence, "window", lambda text: _is_lasting_window(sentence, text))
    elif sentence.has("run redo") and sentence.has("job") and not sentence.has("failed"):
        _join(sentence, "past_days", lambda text: _is_what_to_run(sentence, text))


def backfill(sentence: Sentence, verb: str) -> ProposedCommand:
    job = slots.one_job(sentence, verb)
    said = [token.text for token in sentence.find("past_days")] or [sentence.answers.get(Slot.TIME, "")]
    days = _days(sentence, said[0])
    if not days:
        raise Stop(sentence.ask(Slot.TIME, verb, job))
    redo = "redo=true" if sentence.has("again redo") else ""
    return sentence.command(verb, job, job, *map(str, dict.fromkeys(days)), redo)


def run_for_days(sentence: Sentence, verb: str) -> ProposedCommand:
    """Return a `run` for one past day, as in 跑一下昨天的日报, or a `backfill` for several."""
    days = _days(sentence, sentence.find("past_days")[0].text)
    if not days or days.first != days.last:
        return backfill(sentence, "backfill")
    job = slots.one_job(sentence, verb)
    return sentence.command(verb, job, job, f"date={days.first}")


def trial(sentence: Sentence, verb: str) -> ProposedCommand:
    job, number = slots.one_job(sentence, verb), ""
    for token in sentence.find("amount count"):
        if amount := _AMOUNT.fullmatch(token.text):
            number = str(slots.count(amount[1]) if amount[1].isascii() else chinese_number(amount[1]))
        elif token.text.isdigit():
            number = token.text
        elif slots.count(token.text) != 1:  # 试跑两次 counts runs, and not items
            sentence.doubts.append(Cause.LEFT_OVER)
    return sentence.command(verb, job, job, number)


def avoid(sentence: Sentence, verb: str) -> ProposedCommand:
    [window] = sentence.find("window")
    value = f'"{window.text}"' if " " in window.text else window.text
    return slots.command_for(sentence, verb, slots.targets(sentence, verb), f"avoid={value}")


def jitter(sentence: Sentence, verb: str) -> ProposedCommand:
    when = next(token.when for token in sentence.find("time") if token.when.is_length)
    length = times.length_text(times.seconds(when, sentence.scene), sentence.lang)
    if len(sentence.find("time")) > 1:
        sentence.doubts.append(Cause.LEFT_OVER)
    return slots.command_for(sentence, verb, slots.targets(sentence, verb), f"jitter={length}")


def clear_option(sentence: Sentence, verb: str) -> ProposedCommand:
    """Return the `edit` that drops an option: "remove the jitter from backup", 备份不用避开周末了."""
    option = "jitter" if sentence.has("jitter") else "avoid"
    return slots.command_for(sentence, verb, slots.targets(sentence, verb), f"{option}=none")


def _join(sentence: Sentence, kind: str, fits: Callable[[str], bool]) -> None:
    """Replace the longest run of tokens whose text fits by one token of this kind."""
    tokens, text = sentence.tokens, fold(sentence.text[: sentence.tokens[-1].end])
    runs = []
    for first in range(len(tokens)):
        for last in range(first, min(first + _MOST_TOKENS, len(tokens))):
            if tokens[last].is_(f"{_OUTSIDE_A_PHRASE} rest"):
                break
            runs.append((first, last))
    for first, last in sorted(runs, key=lambda run: tokens[run[0]].start - tokens[run[1]].end):
        start, end = tokens[first].start, tokens[last].end
        words = text[start:end].removesuffix("'s")
        if (kind == "amount" or _has_no_small_word_at_an_end(tokens[first], tokens[last])) and fits(words):
            joined = SentenceToken(frozenset({kind}), start, end, words)
            tokens[first : last + 1] = [replace(joined, clause=tokens[first].clause)]
            return


def _has_no_small_word_at_an_end(first: SentenceToken, last: SentenceToken) -> bool:
    """Tell whether a phrase has no 的 or 跑 at an end. The schedule grammar would pass over them."""
    return not first.is_("of comma run on filler") and not last.is_("of comma run filler each")


def _repeats(time: SentenceToken) -> bool:
    return time.when.repeats or bool(_EVERY.search(time.text))


def _is_lasting_window(sentence: Sentence, text: str) -> bool:
    """Tell whether "don't run" with these words holds for good. 周末不要跑 may mean only this weekend."""
    return _is_window(sentence, text, needs_hours=sentence.has("edit") or not _EVERY.search(text))


def _days(sentence: Sentence, text: str) -> DayRange | None:
    with suppress(Refusal):
        return read_days(text, local(sentence.scene.now, sentence.scene.tz).date())
    return None


def _is_what_to_run(sentence: Sentence, text: str) -> bool:
    """Tell whether these are past days that say which run is meant: 昨天的日报, "for yesterday"."""
    days, said = _days(sentence, text), re.escape(text)
    if not days or days.last >= local(sentence.scene.now, sentence.scene.tz).date():
        return False
    # 周五的日报 may as well be the coming one.
    if not re.search(r"[昨前上去近]|last|past|yesterday|ago|20[0-9]{2}", text) and not sentence.has(
        "again redo"
    ):
        return False
    return bool(re.search(rf"{said}(?:的|'s)|for (?:the )?{said}", fold(sentence.text)))


def _is_window(sentence: Sentence, text: str, *, needs_hours: bool = False) -> bool:
    with suppress(Refusal):
        windows = parse_windows((text,), sentence.scene.tz, sentence.scene.calendar)
        return not needs_hours or any(span.length % 86400 for span in windows.spans)
    return False

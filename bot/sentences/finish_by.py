"""Reads 8点前完成 and "finish by 8am", alone or beside a request to add, move or run a job."""

import re
from collections.abc import Callable
from dataclasses import replace

from bot.sentences import scheduling, slots, times
from bot.sentences.model import Cause, Outcome, Reading, Scene
from bot.sentences.sentence import COURTESY, Sentence, unknown_size
from bot.sentences.times import When
from scheduler.reasons import Refusal
from scheduler.schedules.zones import local

_BESIDE = f"{COURTESY} job jobs it edit to and forever"  # what may stand beside it, alone
_TAKE_OPTIONS = ("add", "edit", "run")


def read_finish_by(sentence: Sentence, read: Callable[[str, Scene], Reading]) -> Reading | None:
    """Read a request for `finish_by`, or return None if it is none. `read` reads the other words."""
    words = sentence.find("finish_by")
    if len(words) != 1 or sentence.has("question can why how not doubt if hearsay past le"):
        return None
    [word] = words
    time = sentence.beside(word, 1 if word.text.isascii() else -1, "filler please order")
    if not time.is_("time"):
        return None
    when, start = time.when, min(word.start, time.start)
    # In 改到每天1点，8点前完成 both times are one token, and only the last is the time to finish by.
    last = re.search("[,，]([^,，]+)$", sentence.text[time.start : time.end])
    if last and time.start < word.start and len(when.texts("clock")) > 1:
        alone = Sentence(last[1], sentence.scene, {}).find("time")
        if len(alone) == 1:
            when, start = alone[0].when, time.start + last.start()
    if len(when.texts("clock")) != 1:
        return None
    before, after = sentence.text[:start], sentence.text[max(word.end, time.end) :]
    before = re.sub("(必须|务必|一定要)在?$", "", before)
    rest = Sentence(f"{before} {after}".strip(" ,，、。."), sentence.scene, sentence.answers)
    try:
        if rest.has("job it") and rest.has_only(f"{_BESIDE} unknown") and unknown_size(rest.tokens) <= 4:
            if rest.has("unknown near"):
                sentence.doubts.append(Cause.LEFT_OVER if rest.has("unknown") else Cause.NEAR)
            jobs = slots.targets(sentence, "edit")
            option = _option(sentence, when, _start_of(jobs[0], sentence.scene))
            return sentence.propose(slots.command_for(sentence, "edit", jobs, option))
        return _add_to_request(sentence, rest, when, read(rest.text, sentence.scene))
    except Refusal:
        return sentence.unread(Cause.BAD_TIME, "edit")


def _add_to_request(sentence: Sentence, rest: Sentence, when: When, request: Reading) -> Reading | None:
    """Put the option on the one command that the other words give."""
    if request.outcome not in (Outcome.ACT, Outcome.CONFIRM) or len(request.commands) != 1:
        return None
    [command] = request.commands
    if command.verb not in _TAKE_OPTIONS:
        return None
    if request.cause:
        sentence.doubts.append(request.cause)
    clocks = [clock for token in rest.find("time") for clock in token.when.texts("clock")]
    start = times.minutes_of(clocks[0], sentence.scene) if clocks else None
    if command.verb == "run" and not sentence.has("now"):  # "run it so that it is done by 8" may mean later
        sentence.doubts.append(Cause.TWO_READINGS)
    return sentence.propose(replace(command, text=f"{command.text} {_option(sentence, when, start)}"))


def _start_of(job: str, scene: Scene) -> int | None:
    return scheduling.time_of_day(scene.schedule_of(job), scene.now)


def _option(sentence: Sentence, when: When, start: int | None) -> str:
    """Return `finish_by=HH:MM`. An hour such as 8点 is the first after `start`, a minute of the day."""
    if when.has("day", "days"):  # the option holds on every day
        sentence.doubts.append(Cause.TWO_READINGS)
    minutes = times.ambiguous_hour(when, sentence.scene)
    if minutes is None:
        due = times.first_due(
            when.text if when.has("day", "days", "every") else f"daily {when.text}", sentence.scene
        )
        moment = local(due, sentence.scene.tz)
        return f"finish_by={moment:%H:%M:%S}".removesuffix(":00")
    if start is None or start >= minutes:
        sentence.doubts.append(Cause.TWO_READINGS)
    if start is not None and minutes <= start < minutes + scheduling.DAY // 2:
        minutes += scheduling.DAY // 2
    return f"finish_by={times.clock_text(minutes)}"

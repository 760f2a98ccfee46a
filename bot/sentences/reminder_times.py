"""Makes a reminder's schedule of the times that were said, and of those given in answer to a question."""

import re

from bot.sentences import times
from bot.sentences.model import Cause, Slot
from bot.sentences.sentence import Sentence, Stop
from bot.sentences.times import Piece, When
from scheduler.reasons import Refusal
from scheduler.schedules.zones import local


def is_complete(when: When) -> bool:
    """Tell whether these words are enough for a schedule, unlike a day without a time."""
    return when.has("clock", "delay", "cron") or when.is_interval


def schedule_for(sentence: Sentence, said: list[When]) -> str:
    """Return the reminder's schedule. Asks for the time if there is none, or if it is refused."""
    answered = times.joined(sentence.answered_time())
    stands_alone = answered.has("day", "days", "every", "delay", "length") and is_complete(answered)
    if stands_alone or answered.is_length:
        said = [answered]
    elif answered.pieces:
        days = [When(tuple(p for p in when.pieces if p.kind != "clock")) for when in said]
        said = [*(when for when in days if not (when.has("part") and answered.has("part"))), answered]
    complete = [when for when in said if is_complete(when)]
    if len(complete) > 1:  # 三点开会，两点半提醒我
        sentence.doubts.append(Cause.TWO_READINGS)
        said = complete[-1:]
    when = times.joined(said)
    if when.is_length and not when.has("delay"):
        if sentence.has("earlier"):
            raise Stop(sentence.ask(Slot.TIME, "add"))
        when = When((Piece("delay", "in "), *when.pieces))
    if when.has("part") and not when.has("clock") and "中午" in when.text:
        when += When((Piece("clock", "12点"),))
    if not is_complete(when) or (sentence.has("earlier") and not answered.pieces and len(said) > 1):
        raise Stop(sentence.ask(Slot.TIME, "add"))
    try:
        return daytime_schedule(sentence, when)
    except Refusal as refusal:
        raise Stop(sentence.ask(Slot.TIME, "add", reason=refusal.reason)) from None


def daytime_schedule(sentence: Sentence, when: When) -> str:
    """Return the schedule's text, with an hour such as 三点 read as a time at which people are awake.

    From 7 to 11 it is the morning, unless that has passed today. Otherwise it is the afternoon or evening,
    and the person is asked first. A call to wake up is always in the morning.
    """
    scene = sentence.scene
    morning = times.ambiguous_hour(when, scene)
    if morning is not None:
        now = local(scene.now, scene.tz)
        is_today = not when.has("day", "days", "every") or bool(re.search("今|today", when.text))
        minutes_now = now.hour * 60 + now.minute
        has_passed = is_today and morning <= minutes_now < morning + 12 * 60
        if (morning < 7 * 60 or has_passed) and not re.search("起床|叫醒|wake", sentence.text.lower()):
            sentence.doubts.append(Cause.TWO_READINGS)
            morning += 12 * 60
        when = when.with_clock(morning)
    times.schedule(when.text, scene)
    return when.text

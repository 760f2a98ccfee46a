"""Fills in the changes that take a time: a new schedule, a pause, a skip, a silence or a snooze."""

import re

from bot.sentences import slots, times
from bot.sentences.free_text import new_name
from bot.sentences.model import Cause, ProposedCommand, Slot
from bot.sentences.reminder_times import daytime_schedule
from bot.sentences.sentence import Sentence, Stop, any_is
from bot.sentences.times import When
from scheduler.schedules import Schedule
from scheduler.schedules.zones import local

DAY = 24 * 60  # minutes
NEARBY = 4 * 60  # an hour such as 三点 is settled by the job's present time if it lies this close to it
MOST_SKIPPED = 100


def _times(sentence: Sentence) -> list[When]:
    return sentence.answered_time() or [token.when for token in sentence.find("time")]


def pause(sentence: Sentence, verb: str) -> ProposedCommand:
    jobs = slots.targets(sentence, verb)
    return slots.command_for(sentence, verb, jobs, *_period(sentence, verb))


def mute(sentence: Sentence, verb: str) -> ProposedCommand:
    jobs = slots.targets(sentence, verb)
    if not (period := _period(sentence, verb)):
        raise Stop(sentence.ask(Slot.TIME, verb, jobs[0]))
    return slots.command_for(sentence, verb, jobs, *period)


def _period(sentence: Sentence, verb: str) -> list[str]:
    """Return how long a pause or a mute lasts, as the words of the command. Empty if it is not said."""
    scene, said = sentence.scene, [when for when in _times(sentence) if not when.has("gone")]
    if not said:
        return []
    when = said[-1]
    is_end = Slot.TIME in sentence.answers or sentence.has("until to resume")
    if len(said) > 1 or (when.has("length") and not when.is_length) or "底" in when.text:
        sentence.doubts.append(Cause.TWO_READINGS)
    if when.has("every") or (when.has("delay", "clock") and not is_end):
        raise Stop(sentence.unread(Cause.UNSUPPORTED, verb))
    if when.is_length:
        return [times.length_text(times.seconds(when, scene), sentence.lang)]
    if when.has("clock"):
        end = times.first_due(daytime_schedule(sentence, when), scene)
    else:
        start, end = times.window(when, scene)
        if not is_end and start > scene.now and not when.has("part"):  # the command would start today
            raise Stop(sentence.unread(Cause.UNSUPPORTED, verb))
        if is_end and start > scene.now:
            end = start
            if re.search("早|上午|morning", when.text):
                end += 8 * 3600
        if is_end and when.has("part"):
            sentence.doubts.append(Cause.TWO_READINGS)
        if not is_end and start > scene.now + 12 * 3600:
            sentence.doubts.append(Cause.TWO_READINGS)
    return ["到" if sentence.lang == "zh" else "until", f"{local(end, scene.tz):%Y-%m-%d %H:%M}"]


def snooze(sentence: Sentence, verb: str) -> ProposedCommand:
    if sentence.has("job"):
        sentence.doubts.append(Cause.TWO_READINGS)
        return mute(sentence, "mute")
    scene, said = sentence.scene, _times(sentence)
    if len(said) != 1 or not said[0].is_length:
        raise Stop(sentence.ask(Slot.TIME, verb, scene.job))
    named = [token.text.upper() for token in sentence.find("alert_id")]
    length = times.length_text(times.seconds(said[0], scene), sentence.lang)
    return sentence.command(verb, scene.job, named[0] if named else scene.alert or "", length)


def skip(sentence: Sentence, verb: str) -> ProposedCommand:
    """Return a `skip` command. A stretch such as 今晚 becomes a number of runs, by the job's schedule."""
    jobs = slots.targets(sentence, verb)
    counts = [slots.count(token.text) for token in sentence.find("count")]
    number, said = counts[0] if counts else 1, _times(sentence)
    is_bare_number = not sentence.has("skip") and any(
        token.text.isdigit() for token in sentence.find("count")
    )
    if len(counts) > 1 or len(said) > 1 or number == 0 or is_bare_number or times.joined(said).has("length"):
        sentence.doubts.append(Cause.TWO_READINGS)
    if said and said[0].has("every", "gone"):
        raise Stop(sentence.unread(Cause.UNSUPPORTED, verb))
    if said and Cause.SEVERAL not in sentence.doubts:
        within = _runs_within(sentence, jobs[0], said[0])
        number = number if counts else within
    return slots.command_for(sentence, verb, jobs, str(number) if number != 1 else "")


def _runs_within(sentence: Sentence, job: str, when: When) -> int:
    """Count the job's runs in a stretch of time. Stops the reading unless its next run is among them."""
    scene = sentence.scene
    schedule = scene.schedule_of(job)
    due = schedule.next(scene.now) if schedule else None
    if not schedule or due is None:
        sentence.doubts.append(Cause.TWO_READINGS)
        return 1
    start, end = times.window(when, scene)
    if clocks := when.texts("clock"):
        moment = local(due, schedule.tz)
        is_named = (moment.hour * 60 + moment.minute - times.minutes_of(clocks[0], scene)) % (DAY // 2) == 0
        if not is_named or (when.has("day") and not start <= due < end):
            raise Stop(sentence.unread(Cause.NOT_NEXT, "skip"))
        return 1
    if not start <= due < end:
        raise Stop(sentence.unread(Cause.NOT_NEXT, "skip"))
    runs = sum(moment < end for moment in schedule.upcoming(scene.now, MOST_SKIPPED))
    if runs > 1:
        sentence.doubts.append(Cause.TWO_READINGS)
    return runs


def edit(sentence: Sentence, verb: str) -> ProposedCommand:
    jobs = slots.targets(sentence, verb)
    when = _new_time(sentence)
    is_addition = any(token.text in ("也", "also", "too") for token in sentence.tokens) or sentence.has("add")
    if not when.pieces or (
        is_addition and Slot.TIME not in sentence.answers and not when.has("clock", "every")
    ):
        # 周末也要发 names only a part of the new schedule.
        raise Stop(sentence.ask(Slot.TIME, verb, jobs[0]))
    if sentence.has("after next this_time") or any(slots.count(t.text) != 1 for t in sentence.find("count")):
        sentence.doubts.append(Cause.LEFT_OVER)
    if not sentence.has("edit") and any(re.match("on .*new file", text) for text in when.texts("every")):
        sentence.doubts.append(Cause.TWO_READINGS)  # "run backup on new files" may ask for one run
    current = sentence.scene.schedule_of(jobs[0])
    return slots.command_for(sentence, verb, jobs, _new_schedule(sentence, when, current, jobs[0]))


def _new_time(sentence: Sentence) -> When:
    """Return the wanted time, without the one that it replaces: 从四点改到五点, "5am instead of 3am"."""
    if answered := sentence.answered_time():
        return times.joined(answered)
    wanted = []
    for token in sentence.find("time"):
        before, when = sentence.beside(token, -1, "filler of"), token.when
        if any(each.text in ("太早", "太晚") for each in sentence.clause(token)):  # 两点太早，改到三点
            continue
        if before.is_("from") and not when.is_interval:
            joints = [
                at for at, piece in enumerate(when.pieces) if piece.kind == "joint" and "to" in piece.text
            ]
            if joints and when.has("clock"):
                wanted.append(When(when.pieces[joints[-1] + 1 :]))
            elif len(sentence.find("time")) == 1:
                wanted.append(when)
        elif not any_is(sentence.clause(token), "not") and before.text != "instead":
            wanted.append(when)
    if len(wanted) > 1:
        sentence.doubts.append(Cause.TWO_READINGS)
        if sum(when.has("clock") for when in wanted) > 1:
            return wanted[-1]
    return times.joined(wanted)


def time_of_day(current: Schedule | None, now: float) -> int | None:
    """Return when a job runs, in minutes after midnight, if that is always the same."""
    if not current:
        return None
    moments = [local(due, current.tz) for due in current.upcoming(now, 3)]
    minutes = {moment.hour * 60 + moment.minute for moment in moments}
    return minutes.pop() if len(minutes) == 1 else None


def _new_schedule(sentence: Sentence, when: When, current: Schedule | None, job: str) -> str:
    """Return the schedule text for `edit`. What the sentence leaves out comes from the present schedule."""
    scene = sentence.scene
    present = time_of_day(current, scene.now)
    if sentence.has("earlier later") and not sentence.has("forever"):  # it may be meant for one run only
        sentence.doubts.append(Cause.TWO_READINGS)
    if when.is_length:
        if present is None or not sentence.has("earlier later"):
            return _as_interval(sentence, when, job)
        shift = times.seconds(when, scene) // 60
        moved = present - shift if sentence.has("earlier") else present + shift
        if not 0 <= moved < DAY:
            raise Stop(sentence.ask(Slot.TIME, "edit", job))
        return times.clock_text(moved)
    if when.has("day") and not when.repeats and not (current and current.once):
        if re.search("今|明|后天|to(day|morrow)|tmr|[下这本]|next|this", when.text) or "tonight" in when.text:
            raise Stop(sentence.unread(Cause.UNSUPPORTED, "edit"))  # it would end the job's other runs
        sentence.doubts.append(Cause.TWO_READINGS)
        every = "每" if sentence.lang == "zh" else "every "
        if "号" in when.text:
            every = "每月"
        when = When((times.Piece("every", every), *when.pieces))
    elif re.search("tonight|this ", when.text) and not (current and current.once):
        raise Stop(sentence.unread(Cause.UNSUPPORTED, "edit"))
    if not when.has("clock", "cron") and not when.is_interval:
        if present is None or when.has("part"):
            raise Stop(sentence.ask(Slot.TIME, "edit", job))
        when = when.with_clock(present)
    elif (morning := times.ambiguous_hour(when, scene, twelve_too=True)) is not None:
        when = when.with_clock(_nearer_half(sentence, morning, present))
    if when.has("day", "days", "every", "cron"):
        times.schedule(when.text, scene)
        return when.text
    if present is None or len(when.texts("clock")) > 1:  # it has no days to keep
        sentence.doubts.append(Cause.TWO_READINGS)
        daily = f"每天{when.text}" if sentence.lang == "zh" else f"daily at {when.text}"
        times.schedule(daily, scene)
        return daily
    return times.clock_text(times.minutes_of(when.text, scene))


def _as_interval(sentence: Sentence, when: When, job: str) -> str:
    if sentence.has("earlier later") or when.has("delay"):
        raise Stop(sentence.ask(Slot.TIME, "edit", job))
    if not sentence.has("count"):
        sentence.doubts.append(Cause.TWO_READINGS)
    text = f"每{when.text}" if sentence.lang == "zh" else f"every {when.text}"
    times.schedule(text, sentence.scene)
    return text


def _nearer_half(sentence: Sentence, morning: int, present: int | None) -> int:
    """Choose, of 03:00 and 15:00, the one nearer to the job's present time. A close choice is a doubt."""
    if present is None:
        sentence.doubts.append(Cause.TWO_READINGS)
        return morning

    def distance(minutes: int) -> int:
        return min((minutes - present) % DAY, (present - minutes) % DAY)

    nearer = min(morning, morning + DAY // 2, key=distance)
    if distance(nearer) > NEARBY or abs(nearer - present) > NEARBY:
        sentence.doubts.append(Cause.TWO_READINGS)
    return nearer


def add_job(sentence: Sentence, verb: str) -> ProposedCommand:
    """Return the `add` for a job of a skill. It is named after the skill unless the sentence names it."""
    scene, when = sentence.scene, times.joined(_times(sentence))
    skills = sentence.find("skill")
    [skill] = skills[0].names
    name = new_name(skill, scene, "job")
    for word in sentence.find("called"):
        given = sentence.beside(word, 1, "filler")
        if given.is_("unknown") and re.fullmatch(r"\w[\w.-]{0,63}", given.text):
            name = sentence.text[given.start : given.end]
    if not when.has("clock", "cron") and not when.is_interval:
        raise Stop(sentence.ask(Slot.TIME, verb))
    if len(skills) > 1 or not sentence.has("add") or times.ambiguous_hour(when, scene) is not None:
        sentence.doubts.append(Cause.TWO_READINGS)
    times.schedule(when.text, scene)
    return sentence.command(verb, name, name, when.text, skill)

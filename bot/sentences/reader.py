"""Reads a message, or the answer to a question about an earlier one."""

from collections.abc import Mapping

from bot.sentences.changes import read_change
from bot.sentences.finish_by import read_finish_by
from bot.sentences.model import Cause, MissingDetail, Outcome, Reading, Scene, Slot
from bot.sentences.queries import read_query
from bot.sentences.reminders import read_reminder
from bot.sentences.sentence import COURTESY, Sentence, Stop, unknown_size
from bot.sentences.words import CHANGE_KINDS

_PARTICLES = "filler comma le emoji of please order"
_DONE = ("做完", "完成", "搞定", "办完", "done", "finished")


def read(text: str, scene: Scene) -> Reading:
    """Return what a message asks for. It never raises, and depends only on its arguments."""
    return _read(text.strip(), scene, {})


def answer(question: MissingDetail, text: str, scene: Scene) -> Reading | None:
    """Complete a sentence with the next message. None if that is no answer: `read` it as a new one.

    算了 or "never mind" gives `Outcome.NO`. The result may ask for one more thing.
    """
    reply = Sentence(text.strip(), scene, {})
    if not reply.tokens:
        return None
    small_talk = _small_talk(reply)
    if small_talk is Outcome.NO:
        return Reading(Outcome.NO, reply.lang)
    value, is_near = reply.text, False
    if question.slot is Slot.JOB:
        jobs = reply.find("job")
        if len(jobs) != 1 or not reply.has_only(f"{COURTESY} job jobs it be le"):
            return None
        names = [name for name in jobs[0].names if name in question.choices] or list(jobs[0].names)
        if len(names) > 1:
            return Reading(Outcome.ASK, reply.lang, question=question)
        value, is_near = names[0], jobs[0].is_("near")
    elif question.slot is Slot.TIME:
        if not reply.has("time") or not reply.has_only(f"{COURTESY} time to until on it edit count"):
            return None
    elif small_talk:
        return None
    return _read(question.sentence, scene, {**question.answers, question.slot.value: value}, is_near)


def jobs_named_in(text: str, scene: Scene) -> list[str]:
    """Return the jobs whose names stand in a text exactly."""
    tokens = Sentence(text, scene, {}).find("job")
    return list(dict.fromkeys(name for token in tokens if not token.is_("near") for name in token.names))


def knows_every_word(text: str, scene: Scene) -> bool:
    """Tell whether a text has only words of the table, times, and the exact names of jobs."""
    return not Sentence(text, scene, {}).has("unknown near")


def _read(text: str, scene: Scene, answers: Mapping[str, str], is_near: bool = False) -> Reading:
    sentence = Sentence(text, scene, answers)
    if not sentence.tokens:
        return sentence.unread()
    if is_near:
        sentence.doubts.append(Cause.NEAR)
    if outcome := _small_talk(sentence):
        return Reading(outcome, sentence.lang)
    if _says_done(sentence):
        return sentence.propose(sentence.command("ack", scene.job, scene.alert or ""))
    try:
        reading = read_reminder(sentence)
        if not reading:
            sentence.doubts[:] = [Cause.NEAR] if is_near else []
            reading = (
                read_finish_by(sentence, read)
                or _read_in_parts(sentence)
                or read_change(sentence)
                or read_query(sentence)
            )
    except Stop as stop:
        return stop.reading
    return reading or _not_understood(sentence)


def _read_in_parts(sentence: Sentence) -> Reading | None:
    """Read 暂停备份，跑一下剪辑 as two requests. None unless each part has a verb and a job of its own."""
    if sentence.has("doubt if hearsay rest") or sentence.answers:
        return None
    starts, has_verb, has_job = [0], False, False
    for token in sentence.tokens:
        if has_verb and has_job and token.is_("comma and"):
            starts.append(token.end)
            has_verb = has_job = False
        elif has_verb and has_job and token.clause != sentence.beside(token, -1).clause:
            starts.append(token.start)
            has_verb = has_job = False
        has_verb = has_verb or bool(token.kinds & CHANGE_KINDS)
        has_job = has_job or token.is_("job")
    if not (has_verb and has_job):
        starts.pop()
    if len(starts) < 2 or len({token.names for token in sentence.find("job")}) < 2:
        return None
    ends = [*starts[1:], len(sentence.text)]
    parts = [read(sentence.text[start:end], sentence.scene) for start, end in zip(starts, ends, strict=True)]
    understood = [part for part in parts if part.outcome in (Outcome.ACT, Outcome.CONFIRM)]
    if not understood:
        return parts[-1]
    sentence.doubts.append(Cause.SEVERAL if len(understood) == len(parts) else Cause.LEFT_OVER)
    return sentence.propose(*(command for part in understood for command in part.commands))


def _says_done(sentence: Sentence) -> bool:
    """Tell whether this is 做完了 or "done" after a reminder, whose ID is its task's."""
    words = [token.text for token in sentence.tokens if not token.is_(f"{_PARTICLES} thanks")]
    is_about_a_reminder = (sentence.scene.alert or "").startswith("T")
    return is_about_a_reminder and "".join(words) in _DONE and not sentence.text.endswith(("?", "？", "吗"))


def _small_talk(sentence: Sentence) -> Outcome | None:
    """Return whether the sentence is only a yes, a no, thanks or a greeting, and which."""
    for outcome, kinds, beside in (
        (Outcome.NO, "no retract", "thanks"),
        (Outcome.YES, "yes", "thanks praise"),
        (Outcome.THANKS, "thanks praise", "yes"),
        (Outcome.GREETING, "greeting", "service everyone"),
    ):
        if sentence.has(kinds) and sentence.has_only(f"{kinds} {beside} {_PARTICLES}"):
            return outcome
    return None


def _not_understood(sentence: Sentence) -> Reading:
    if sentence.has("doubt if"):
        return sentence.nothing(Cause.WONDERING)
    if sentence.has("add") and sentence.has("jobs time"):
        return sentence.unread(about="add")
    is_ours = sentence.has("job jobs") or any(token.kinds & CHANGE_KINDS for token in sentence.tokens)
    if unknown_size(sentence.tokens) > 5 and not is_ours:
        return sentence.nothing(Cause.OFF_TOPIC)
    return sentence.unread()

"""Reads a request for information. These change nothing, so unknown words are mostly passed over."""

import re

from bot.sentences import slots
from bot.sentences.model import Cause, Outcome, ProposedCommand, Reading, Slot
from bot.sentences.sentence import COURTESY, Sentence, Stop, unknown_size
from bot.sentences.words import CHANGE_KINDS
from bot.verb_names import CHINESE_NAMES

_ASKING = "look list which why how when question progress please didnt author explain whoami"
_TOPICS = "history alerts details state failed ended plan"
_AHEAD = "明|后天|今[天]?晚|下个?(周|星期|礼拜)|tonight|tomorrow|next"
_MOST_UNKNOWN = 8

# A verb, and the kinds that it needs: `a/b` is either. The first row that fits is taken.
# `subject` is a job, a task ID, or an "it" that stands for one.
QUERIES = (
    ("whoami", "whoami"),
    ("doctor", "doctor"),
    ("doctor", "details failed no_subject"),
    ("explain", "cron"),
    ("explain", "explain time no_subject"),
    ("help", "help no_subject"),
    ("skills", "skills/skill no_subject"),
    ("logs", "logs"),
    ("show", "author subject"),
    ("plan", "plan subject"),
    ("help", "how change no_trouble"),
    ("why", "why subject"),
    ("why", "how subject failed/didnt/not/again/paused"),
    ("task", "progress"),
    ("show", "subject when next"),
    ("task", "subject current/running"),
    ("task", "subject when ended no_past"),
    ("task", "task_id"),
    ("alerts", "alerts/alert_id"),
    ("why", "subject missing"),
    ("why", "subject failed often/again"),
    ("why", "subject didnt run/turn"),
    ("show", "subject next"),
    ("show", "subject paused/pause/resume/mute"),
    ("tasks", "subject history/recent/gone/ended/failed"),
    ("show", "subject when/details/timing/owner"),
    ("show", "subject run not"),
    ("tasks", "subject run/time/le/past"),
    ("show", "subject"),
    ("digest", "digest"),
    ("status", "service state/failed/question/current/yes/look/didnt no_time"),
    ("list", "paused/pause jobs/which/list/look"),
    ("tasks", "history"),
    ("why", "why failed/didnt no_time"),
    ("tasks", "failed/ended jobs/which/gone/recent/each/all/time/question/look"),
    ("list", "list jobs/remind"),
    ("status", "current/running"),
    ("list", "ahead jobs/run/list/which no_past"),
    ("tasks", "gone/recent/time jobs/run/state/all/how/which"),
    ("list", "list"),
    ("status", "state"),
    ("list", "jobs/remind which/all/look/question/me"),
    ("list", "next/details which"),
    ("status", "all yes"),
)
_FILTERS = (
    ("last night", "昨晚|昨夜|昨天晚上|昨天夜里|last night|overnight"),
    ("yesterday", "昨|yesterday"),
    ("today", "今|today|this morning"),
)
_FILTERS_IN_CHINESE = {
    "last night": "昨晚",
    "yesterday": "昨天",
    "today": "今天",
    "failed": "失败",
    "paused": "暂停",
}


def read_query(sentence: Sentence) -> Reading | None:
    """Read a question, or return None if the sentence asks for nothing that a command can tell."""
    unknown = unknown_size(sentence.tokens)
    is_asking = sentence.has(_ASKING) or sentence.tokens[0].is_("be")
    allowed = 0
    if is_asking or (sentence.has("job") and sentence.has(_TOPICS)):
        allowed = _MOST_UNKNOWN
    elif sentence.has(f"{_TOPICS} help digest skills doctor"):
        allowed = _MOST_UNKNOWN // 2
    if unknown > allowed and not (sentence.has("job") and sentence.has("why logs")):
        return None
    if sentence.has("planned") and sentence.has("job task_id") and not is_asking:
        return sentence.unread(Cause.UNSUPPORTED)
    marks = _marks(sentence)
    for verb, needs in QUERIES:
        if all(marks.intersection(need.split("/")) for need in needs.split()):
            if unknown > 2 and needs in ("subject", "state", "list", "progress"):
                return None
            return Reading(Outcome.ACT, sentence.lang, tuple(_commands(sentence, verb)))
    return None


def _marks(sentence: Sentence) -> set[str]:
    """Return the kinds of the sentence's words, and the further marks that `QUERIES` asks for."""
    marks = {kind for token in sentence.tokens for kind in token.kinds}
    marks |= {piece.kind for token in sentence.find("time") for piece in token.when.pieces} & {"gone", "cron"}
    marks |= {"running" for token in sentence.tokens if token.text == "running"}
    means_it = sentence.scene.job and not sentence.has("jobs all service help list which skills digest")
    is_short = sentence.has_only(f"{COURTESY} why how failed le question didnt run again often aside")
    if sentence.has("job task_id") or (
        means_it and (sentence.has("it") or (is_short and sentence.has("why how")))
    ):
        marks.add("subject")
    if sentence.tokens[0].is_("be"):
        marks.add("question")
    if any(re.search(_AHEAD, token.text) for token in sentence.find("time")) or (
        sentence.has("time") and (sentence.has("list") or any(each.text == "要" for each in sentence.tokens))
    ):
        marks.add("ahead")
    if marks & CHANGE_KINDS:
        marks.add("change")
    absent = {
        "no_subject": {"subject"},
        "no_time": {"time"},
        "no_past": {"recent", "gone", "past"},
        "no_trouble": {"failed", "didnt", "not", "le", "again", "past", "current", "when"},
    }
    return marks | {mark for mark, kinds in absent.items() if not marks & kinds}


def _commands(sentence: Sentence, verb: str) -> list[ProposedCommand]:
    """Return the commands that answer a query with this verb: one for each job, up to three."""
    scene = sentence.scene
    if verb == "explain":
        return [sentence.command(verb, None, sentence.find("time")[0].when.text)]
    if verb == "help":
        topics = [
            kind
            for token in sentence.tokens
            for kind in sorted(token.kinds & CHANGE_KINDS)
            if kind in CHINESE_NAMES
        ]
        is_new_reminder = sentence.has("remind") and (not topics or sentence.has("weak"))
        topic = "add" if is_new_reminder else "".join(topics[:1])
        return [sentence.help_on(topic)]
    if verb == "skills":
        return [sentence.command(verb, None, *(token.names[0] for token in sentence.find("skill")[:1]))]
    if verb == "list":
        state = "failed" if sentence.has("failed") else ""
        if sentence.has("paused pause"):
            state = "paused"
        return [sentence.command(verb, None, _in_its_language(sentence, state))]
    if verb in ("whoami", "doctor", "digest", "status"):
        return [sentence.command(verb)]
    if verb in ("task", "logs", "why") and (label := slots.task_label(sentence)):
        return [sentence.command(verb, None, label)]
    if verb == "alerts" and (alerts := sentence.find("alert_id")):
        return [sentence.command(verb, None, alerts[0].text.upper())]

    pieces = [token for token in sentence.find("job") if len(token.names) > 1]
    if pieces and verb == "show" and sentence.has("list which all jobs"):
        return [sentence.command("list", None, pieces[0].text)]
    words = _filters(sentence) if verb == "tasks" else []
    if jobs := slots.named_jobs(sentence, verb):
        return [sentence.command(verb, job, job, *words) for job in jobs[:3]]
    if verb in ("tasks", "alerts") and "subject" not in _marks(sentence):
        return [sentence.command(verb, None, *words)]
    if not scene.job:
        raise Stop(sentence.ask(Slot.JOB, verb))
    it = scene.task if verb in ("task", "logs") and scene.task else scene.job
    return [sentence.command(verb, scene.job, it, *words)]


def _filters(sentence: Sentence) -> list[str]:
    said = " ".join(token.text for token in sentence.find("time"))
    words = [name for name, pattern in _FILTERS if re.search(pattern, said)][:1]
    if sentence.has("failed") and not sentence.has("ended"):
        words.insert(0, "failed")
    return [_in_its_language(sentence, word) for word in words]


def _in_its_language(sentence: Sentence, word: str) -> str:
    return _FILTERS_IN_CHINESE.get(word, word) if sentence.lang == "zh" else word

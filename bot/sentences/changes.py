"""Tells which change a sentence asks for, and whether every word is accounted for."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from bot.sentences import approvals, leaders, mood, scheduling, slots, timing
from bot.sentences.model import Cause, ProposedCommand, Reading, Slot
from bot.sentences.sentence import COURTESY, Sentence, any_is, unknown_size
from bot.sentences.tokens import SentenceToken
from bot.sentences.words import CHANGE_KINDS, VERBS
from scheduler.reasons import Refusal

_ALWAYS = f"{COURTESY} job jobs it le can question now"
_SEVERAL = "all each and pattern prefix"


@dataclass(frozen=True)
class Intent:
    """One way to ask for a change. `needs` and `takes` are kinds of `words.py` and `marks`."""

    verb: str
    needs: str  # the kind of its verb, then the other kinds that it needs. `a/b` is either
    takes: str  # the further kinds that it accounts for
    build: Callable[[Sentence, str], ProposedCommand]
    doubt: Cause | None = None  # why it always asks first


_PERIOD = f"time until to awhile next again {_SEVERAL}"
_SKIP = f"time next this_time count run history usual on {_SEVERAL}"
_MUTE = f"{_PERIOD} alerts notices remind me from run usual on turn"
_EDIT = f"remind time to from run timing details forever count on after {_SEVERAL}"
_OPTION = "jitter avoid window from"
_TASK = "task_id failed items earlier_on this_time recent"

# The first that fits is taken.
INTENTS = (
    Intent("rename", "rename", "to called unknown forever", slots.rename),
    Intent("allow", "allow/edit/add mention admin", "to with", slots.allow, Cause.DESTRUCTIVE),
    Intent("allow", "allow mention", "to with", slots.allow, Cause.DESTRUCTIVE),
    Intent("edit", "edit/add/owner owner mention", "to", slots.owner),
    Intent("add", "add/run leaders skill", "run with weak", leaders.follow),
    Intent("edit", "edit/run leaders job", _EDIT, leaders.follow),
    Intent("add", "add/run skill no_job repeats", "time run with called on to weak", scheduling.add_job),
    Intent("edit", "edit skill", "skills to with", slots.skill),
    Intent("backfill", "backfill", "past_days run again redo items from on", timing.backfill),
    Intent("run", "run/retry past_days", "again count", timing.run_for_days),
    Intent("try", "trial", "amount count run with on items look", timing.trial),
    Intent("try", "retry attempt amount", "run with on", timing.trial),
    Intent("edit", "remove/cancel jitter/avoid", _OPTION, timing.clear_option, Cause.TWO_READINGS),
    Intent("edit", "not_jitter/not_avoid le/again", _OPTION, timing.clear_option, Cause.TWO_READINGS),
    Intent("edit", "avoid window", f"run edit turn on forever during {_SEVERAL}", timing.avoid),
    Intent("edit", "not_run window", f"on forever during {_SEVERAL}", timing.avoid, Cause.TWO_READINGS),
    Intent("edit", "jitter length", f"time at_most add edit run to with {_SEVERAL}", timing.jitter),
    Intent("undo", "undo", "earlier_on recent edit remove me", slots.undo),
    Intent("mute", "unmute", f"alerts notices {_SEVERAL}", slots.unmute),
    Intent("mute", "cancel mute", "alerts notices", slots.unmute, Cause.TWO_READINGS),
    Intent("resume", "cancel pause", "", slots.on_jobs, Cause.TWO_READINGS),
    Intent("mute", "resume alerts/notices", "turn on", slots.unmute),
    Intent("mute", "not_mute job le", "alerts notices usual", slots.unmute, Cause.TWO_READINGS),
    Intent("snooze", "edit later length no_job remind/alerts", "time", scheduling.snooze, Cause.TWO_READINGS),
    Intent("mute", "mute", _MUTE, scheduling.mute),
    Intent("mute", "not_notify", _MUTE, scheduling.mute),
    Intent("mute", "pause/snooze/ignore alerts/notices job", _MUTE, scheduling.mute),
    Intent("mute", "pause alerts/notices", _MUTE, scheduling.mute),
    Intent("snooze", "snooze", "time alerts alert_id remind me again", scheduling.snooze),
    Intent("edit", "edit/run/add repeats", _EDIT, scheduling.edit),
    Intent("edit", "edit time/timing/details/after", _EDIT, scheduling.edit),
    Intent("edit", "run forever time", _EDIT, scheduling.edit),
    Intent("edit", "run only/also day", _EDIT, scheduling.edit, Cause.TWO_READINGS),
    Intent("cancel", "not_run task_id", f"{_TASK} run", slots.on_task, Cause.DESTRUCTIVE),
    Intent("ignore", "ignore/skip failed", _TASK, slots.on_task, Cause.DESTRUCTIVE),
    Intent("pause", "skip/not_run length/until", f"{_PERIOD} run", scheduling.pause),
    Intent("skip", "skip", _SKIP, scheduling.skip),
    Intent("cancel", "cancel/pause current/task_id", f"{_TASK} run", slots.on_task, Cause.DESTRUCTIVE),
    Intent("pause", "pause length/until/under_way", f"{_PERIOD} run turn remind", scheduling.pause),
    Intent("pause", "pause resume time", _PERIOD, scheduling.pause),
    Intent("pause", "pause clock", _PERIOD, scheduling.pause),
    Intent("skip", "not_run/cancel/pause/remove next/count/stretch", _SKIP, scheduling.skip),
    Intent("skip", "not_run this_time", _SKIP, scheduling.skip),
    Intent("remove", "remove", f"remind forever {_SEVERAL}", slots.each_job, Cause.DESTRUCTIVE),
    Intent("remove", "cancel remind", "", slots.each_job, Cause.DESTRUCTIVE),
    Intent("cancel", "cancel", f"{_TASK} run", slots.on_task, Cause.DESTRUCTIVE),
    Intent("ignore", "ignore", _TASK, slots.on_task, Cause.DESTRUCTIVE),
    Intent("pause", "pause", f"{_PERIOD} run turn remind", scheduling.pause),
    Intent("pause", "not_run le/again/order/awhile/forever", _PERIOD, scheduling.pause, Cause.TWO_READINGS),
    Intent("resume", "resume", f"paused again run turn on usual details remind {_SEVERAL}", slots.on_jobs),
    Intent("retry", "retry", f"{_TASK} count again run", slots.on_task),
    Intent("retry", "run again failed/task_id", f"{_TASK} count", slots.on_task),
    Intent("resume", "usual not_pause", "run", slots.on_jobs, Cause.TWO_READINGS),
    Intent("resume", "usual job order", "", slots.on_jobs, Cause.TWO_READINGS),
    Intent("run", "run", "again count off", slots.run),
    Intent("normal", "normal", "alerts alert_id task_id this_time earlier_on", slots.normal),
    Intent("ack", "ack", "alerts alert_id task_id all each me failed", slots.ack),
    Intent("edit", "edit job", _EDIT, scheduling.edit),
    Intent("approve", "approve", "task_id items all each", approvals.answer),
    Intent("reject", "reject", "task_id items all each", approvals.answer),
)


def read_change(sentence: Sentence) -> Reading | None:
    """Read a request for a change, or return None if the sentence names none, or only asks about one."""
    _discount_reports(sentence)
    if not leaders.join_phrase(sentence):
        timing.join_phrases(sentence)
    verbs, negations = _verbs(sentence)
    if verbs:
        _discount_reasons(sentence)
    present = _marks(sentence) | verbs.keys()
    for intent in INTENTS:
        first, *others = (need.split("/") for need in intent.needs.split())
        found = [verbs[kind] for kind in first if kind in verbs]
        if found and all(present.intersection(need) for need in others):
            return _read_as(sentence, intent, found[0], negations)
    if verbs.keys() & {"avoid", "jitter"} and sentence.has("job") and not sentence.has("why how question"):
        return sentence.unread(about="edit")
    if any(kind.startswith("not_") for kind in verbs) and not sentence.has("why how question"):
        return sentence.nothing(Cause.NEGATED)
    return None


def _discount_reports(sentence: Sentence) -> None:
    """Count a verb that only reports as left over, like the first one of 备份停很久了，恢复吧."""
    verbs = [token for token in sentence.tokens if token.kinds & CHANGE_KINDS]
    if not verbs or len({token.names for token in sentence.find("job")}) > 1:
        return
    reports = [
        verb
        for verb in verbs
        if verb.clause != verbs[-1].clause
        and any_is(sentence.clause(verb), "past le")
        and not any_is(sentence.clause(verb), "order please")
        and not _negation(sentence, verb)
    ]
    for verb in reports:
        sentence.tokens[sentence.tokens.index(verb)] = replace(verb, kinds=frozenset({"aside"}))


def _discount_reasons(sentence: Sentence) -> None:
    """Count a day in a clause of explanation as left over, like the 今天 of 今天断电，备份先停了."""
    for at, token in enumerate(sentence.tokens):
        if token.is_("time") and not token.when.has("clock", "every", "length"):
            clause = sentence.clause(token)
            if any_is(clause, "unknown") and not any_is(clause, f"job {VERBS}"):
                sentence.tokens[at] = replace(token, kinds=frozenset({"aside"}))


def _verbs(sentence: Sentence) -> tuple[dict[str, SentenceToken], dict[SentenceToken, SentenceToken]]:
    """Return the verbs by kind, a negated one as `not_KIND`, and the word that negates each of those."""
    verbs: dict[str, SentenceToken] = {}
    negations: dict[SentenceToken, SentenceToken] = {}
    for token in sentence.tokens:
        kinds = set(token.kinds & (CHANGE_KINDS | {"owner"}))
        if (
            token.is_("off on")
            and any_is(sentence.clause(token), "turn")
            and sentence.beside(token, 1).kinds != {"time"}
        ):
            kinds.add("pause" if token.is_("off") else "resume")
        if token.text == "call" and not sentence.beside(token, 1, "filler").is_("job"):
            kinds.clear()
        if token.text == "早" and len(sentence.clause(token)) == 1:  # "good morning"
            kinds.clear()
        if token.text == "try" and not sentence.has("again amount"):
            kinds.clear()
        if token.is_("off") and any(each.text == "kick" for each in sentence.tokens):
            kinds.discard("pause")
        negation = _negation(sentence, token) if kinds or token.is_("alerts notices job") else None
        if negation and token.is_("job"):  # "no backup tonight", 今晚别备份了
            if sentence.beside(negation, 1, "again filler") == token and not any_is(
                sentence.clause(token), VERBS
            ):
                verbs["not_run"], negations[token] = token, negation
        elif negation:
            negations[token] = negation
            is_about_notices = token.is_("alerts notices remind snooze") or (
                token.is_("run weak") and sentence.has("alerts notices")
            )
            if token.is_("again"):  # "don't rerun it" asks for no pause
                kinds = {"retry"}
            for kind in ["notify"] if is_about_notices else kinds:
                verbs.setdefault(f"not_{kind}", token)
        else:
            for kind in kinds:
                if kind not in verbs or verbs[kind].is_("weak"):
                    verbs[kind] = token
    says_now = sentence.has("now") or any(token.text in ("一下", "下") for token in sentence.tokens)
    if not verbs and says_now and sentence.has("job") and sentence.has_only(f"{COURTESY} job now count"):
        verbs["run"] = sentence.find("job")[0]  # the name is the verb: 备份一下
    if (
        not verbs
        and sentence.has("job")
        and sentence.has("please")
        and sentence.has_only(f"{COURTESY} job time")
    ):
        is_schedule = any(token.when.has("clock", "every") for token in sentence.find("time"))
        if is_schedule:  # "I want backup at 5am"
            verbs["edit"] = sentence.find("job")[0]
    repeats = any(token.when.repeats for token in sentence.find("time"))
    if not verbs and repeats and sentence.has("job") and sentence.has_only(f"{COURTESY} job time"):
        verbs["edit"] = sentence.find("job")[0]  # "backup: fridays at 6pm"
    return verbs, negations


def _negation(sentence: Sentence, verb: SentenceToken) -> SentenceToken | None:
    """Return the "not" that applies to a word: one earlier in its clause, with no verb between them."""
    for token in reversed(sentence.tokens[: sentence.tokens.index(verb)]):
        if token.is_("not"):
            return None if sentence.beside(token, -1).text == verb.text else token  # 跑不跑 is a question
        if token.is_("comma le") or (token.is_(VERBS) and not token.is_("weak")):
            break
    return None


def _marks(sentence: Sentence) -> set[str]:
    """Return the kinds of the words that are no verbs, and marks for what the sentence's times are like."""
    marks = {kind for token in sentence.tokens for kind in token.kinds} - CHANGE_KINDS
    if not sentence.has("job"):
        marks.add("no_job")
    if sentence.has("remind"):
        marks.add("remind")
    for token in sentence.find("time"):
        if token.when.has("clock") and not sentence.beside(token, 1).is_("of"):
            marks.add("clock")
        if token.when.is_length:
            marks.add("length")
            if sentence.beside(token, 1, "run").text == "一次" and not token.when.has("delay"):  # 两天跑一次
                marks.add("repeats")
        elif sentence.beside(token, -1).is_("until to") and not sentence.has("edit"):
            marks.add("until")
        elif not token.when.has("every", "cron"):
            marks.add("stretch")
        if re.fullmatch(r"[这本]个?(周|星期|礼拜)|this week|(the )?rest of .*", token.text):
            marks.add("under_way")
        if sentence.beside(token, -1).text == "the" and token.when.has("part"):  # "for the afternoon"
            marks.add("under_way")
        if re.match("周|星期|礼拜|[a-z]+day", token.text) and not token.text.startswith("today"):
            marks.add("day")
        if token.when.repeats:
            marks.add("repeats")
    return marks


def _read_as(
    sentence: Sentence, intent: Intent, verb: SentenceToken, negations: dict[SentenceToken, SentenceToken]
) -> Reading | None:
    """Read the sentence as this intent, noting each doubt. Returns None if it is rather a query."""
    clause = sentence.clause(verb)
    if intent.verb == "rename":  # the new name may be made of any words
        clause = [token for token in clause if token.start <= verb.start or token.is_("le question")]
    if sentence.has("doubt if") or (sentence.has("or") and sentence.has("not question")):
        return sentence.nothing(Cause.WONDERING)
    if mood.is_a_query(sentence, verb, clause):
        return None
    if cause := mood.objection(sentence, intent.verb, verb, clause, verb in negations):
        return sentence.nothing(cause)
    is_planned = any(not token.is_("near") for token in sentence.find("planned"))
    if is_planned or any_is(clause, "except") or (sentence.has("except") and sentence.has("all each")):
        return sentence.unread(Cause.UNSUPPORTED, intent.verb)

    accounted = f"{_ALWAYS} {intent.takes} {intent.needs.replace('/', ' ')}"
    left = [t for t in sentence.tokens if not t.is_(accounted) and t != verb and t != negations.get(verb)]
    if sentence.has("add") and sentence.has("jobs") and intent.verb == "edit" and unknown_size(left):
        return sentence.unread(about="add")  # a new job, with no skill that is known
    if not sentence.has("skill") and mood.is_about_something_else(sentence, verb, left):
        return None if sentence.has("look add") else sentence.nothing(Cause.OFF_TOPIC)
    if intent.doubt:
        sentence.doubts.append(intent.doubt)
    if any(
        token.is_("near") and not (token.is_("job") and Slot.JOB in sentence.answers)
        for token in sentence.tokens
    ):
        sentence.doubts.append(Cause.NEAR)
    if left:
        sentence.doubts.append(Cause.LEFT_OVER)
    if mood.may_be_a_remark(sentence, intent.verb, verb, verb in negations) or mood.is_ambiguous(
        sentence, intent.verb, verb
    ):
        sentence.doubts.append(Cause.TWO_READINGS)
    try:
        return sentence.propose(intent.build(sentence, intent.verb))
    except Refusal as refusal:
        jobs = [token.names[0] for token in sentence.find("job")]
        return sentence.ask(Slot.TIME, intent.verb, jobs[0] if jobs else None, reason=refusal.reason)

"""Reads a new reminder: who is reminded, when, and of what."""

import re

from bot.quoting import quoted_if_needed
from bot.sentences import times
from bot.sentences.free_text import new_name
from bot.sentences.model import Cause, Reading, Slot
from bot.sentences.qualifiers import INTRODUCERS, join_qualifiers
from bot.sentences.reminder_times import is_complete, schedule_for
from bot.sentences.sentence import COURTESY, Sentence, any_is
from bot.sentences.times import When
from bot.sentences.tokens import SentenceToken

_BEFORE_THE_VERB = f"{COURTESY} time remember can add weak me everyone it on to mention forever again count"
_ABOUT_A_JOB = "pause resume skip remove cancel mute unmute rename undo list which look why how when"
# Between the verb and the text. Single words, since most fillers also start ordinary ones: 给妈打电话.
_OPENERS = {"一下", "一声", "就是", "那个", "嗯", "呃", "please", "um", "uh"}
_BEFORE_WHO_OR_WHEN = {"下", "在", "at", "on", "for", "the"}
_PREPOSITIONS = {"at", "on", "for", "the"}
_CLOSERS = {"吧", "呗", "哈", "啊", "呀", "哦", "吗", "嘛", "?", "please", "pls", "plz"}
_ALSO_END_WORDS = {"呗", "嘛"}  # 还花呗. A particle too many in a text does no harm, but a cut word does


def read_reminder(sentence: Sentence) -> Reading | None:
    """Read a request for a new reminder, or return None if the sentence is no such request."""
    verbs = sentence.find("remind") or [
        t for t in sentence.find("snooze") if re.search("提醒|叫|remind", t.text)
    ]
    if not verbs:
        return None
    verb = verbs[0]
    at = sentence.tokens.index(verb)
    head, tail = sentence.tokens[:at], sentence.tokens[at + 1 :]
    if not _asks_for_one(sentence, verb, head, tail):
        return None
    if cause := _objection(sentence, verb, head, tail):
        return sentence.nothing(cause)

    if any_is(head, "job") and any_is(head, "failed ended") and not sentence.has("time"):
        return sentence.unread(Cause.UNSUPPORTED, "alerts")  # 备份跑完提醒我

    join_qualifiers(sentence)
    at = sentence.tokens.index(verb)
    head, tail = sentence.tokens[:at], sentence.tokens[at + 1 :]
    opening, body = _split_opening(tail, any(is_complete(token.when) for token in head))
    body = _without_closing(body)
    said = [token.when for token in head + opening if token.is_("time")]
    is_addressed = any_is([verb, *opening], "me everyone mention snooze") or any_is(
        head, "time add weak please"
    )
    if not is_addressed and not any(token.when.repeats for token in tail):
        if head or any_is(opening[:1], "order"):
            # 温馨提醒, "just a reminder": it tells, and asks for nothing.
            return sentence.nothing(Cause.STATEMENT)
        sentence.doubts.append(Cause.TWO_READINGS)
    said, body = _take_time_from_text(sentence, said, body)
    if any(token.when in said for token in sentence.find("limit")):
        sentence.doubts.append(Cause.TWO_READINGS)
    text = _typed(sentence, body)
    if extra := [token for token in head if not token.is_(_BEFORE_THE_VERB)]:
        sentence.doubts.append(Cause.LEFT_OVER)
        if not text:  # 取件码8842 两小时后提醒我
            text = _typed(sentence, head[head.index(extra[0]) : head.index(extra[-1]) + 1])
    if verb.is_("near"):
        sentence.doubts.append(Cause.NEAR)
    if _may_be_a_remark(sentence, head, body) or _may_qualify_the_time(sentence, opening, body):
        sentence.doubts.append(Cause.TWO_READINGS)
    if verb.is_("snooze") and (not text or (not body and any_is(head, "alerts alert_id"))):
        return None

    when = schedule_for(sentence, said)
    text = text or sentence.answers.get(Slot.TEXT, "")
    if not text:
        return sentence.ask(Slot.TEXT, "add")
    mentions = [_typed(sentence, [token]) for token in head + opening if token.is_("mention")]
    text = " ".join([*mentions, text])
    value = quoted_if_needed(text)
    if value is None:
        return sentence.unread(Cause.UNSUPPORTED, "add")
    name = new_name(text, sentence.scene, "提醒" if sentence.lang == "zh" else "reminder")
    is_mine = verb.is_("me snooze") or any_is(opening, "me")
    command = sentence.command("add", name, name, when, "remind", f"text={value}")
    return sentence.propose(command, reminds_sender=is_mine)


def _asks_for_one(
    sentence: Sentence, verb: SentenceToken, head: list[SentenceToken], tail: list[SentenceToken]
) -> bool:
    """Tell whether the sentence asks for a new reminder, unlike 删掉喝水的提醒 or 别再提醒我."""
    if (verb.is_("near") or verb.text == "let me know") and not sentence.has("time"):
        return False
    before, after = sentence.beside(verb, -1, "again order filler"), sentence.beside(verb, 1, "order")
    clause = [token for token in head if token.clause == verb.clause]
    if (
        before.is_("not pause")
        or any_is(clause[-3:], "not")
        or (verb.is_("snooze") and any_is(clause, "not"))
    ):
        return False
    if sentence.beside(verb, 1, "me everyone").text == "的":
        return False
    if any_is(tail, "job") and any_is(tail, "of") and any_is(tail[-4:], "remove cancel pause edit"):
        return False  # 提醒我喝水的那个删掉
    if before.is_("it") and any_is(tail, "snooze later"):
        return False  # 这个提醒十分钟后再响
    if verb.is_("me everyone snooze") or after.is_("me everyone mention"):
        return not any_is(clause, "why how which cancel remove") or any_is(clause[-1:], "time")
    if before.is_("of") and any_is(head, "add") and any_is(head, "time") and not any_is(head, "job"):
        return not any_is(sentence.tokens, f"{_ABOUT_A_JOB} le")  # 定个七点的闹钟
    if before.is_("job of") or any_is([t for t in head if not t.is_("weak")], f"{_ABOUT_A_JOB} edit"):
        return False
    if any_is(tail[:2], f"{_ABOUT_A_JOB} edit each") and not any_is(head, "time add weak"):
        return False
    return sentence.has("time") or any_is(head, "add please weak") or not head


def _objection(
    sentence: Sentence, verb: SentenceToken, head: list[SentenceToken], tail: list[SentenceToken]
) -> Cause | None:
    """Return why the sentence is no request at all, or None if it may be one."""
    clause = [token for token in head if token.clause == verb.clause]
    if any_is(clause, "doubt") or any_is([token for token in head if token.text != "等"], "if"):
        return Cause.WONDERING
    if any_is(clause, "not"):
        return Cause.NEGATED
    if sentence.beside(verb, 1, "order").is_("you") or any_is(clause, "thanks"):
        return Cause.STATEMENT
    if any_is([token for token in clause if not token.is_("everyone")], "hearsay someone past didnt") or any(
        token.when.has("gone") for token in clause
    ):
        return Cause.STATEMENT
    if any(token.is_("question") and token.text != "?" for token in clause):
        return Cause.STATEMENT
    ending = "".join(token.text for token in tail[-3:]).rstrip("?.!")
    if re.search("了[吗么没]$|了没有$|来着$", ending) or sentence.beside(verb, 1).is_("le past"):
        return Cause.STATEMENT
    return None


def _may_be_a_remark(sentence: Sentence, head: list[SentenceToken], body: list[SentenceToken]) -> bool:
    """Tell whether the words that would be the reminder's text may be a comment on it instead."""
    if any_is(head, "mention"):  # it may be said to that person
        return True
    if any_is(body, "retract doubt if complaint comma praise") or any_is(
        body[-1:], "remove cancel pause of not no"
    ):
        return True
    if (any_is(body, "edit") and any_is(body, "time")) or any_is(body[:1], "of be"):
        return True
    return any_is(sentence.tokens[-2:], "question") and not any_is(head, "please can")


def _may_qualify_the_time(
    sentence: Sentence, opening: list[SentenceToken], body: list[SentenceToken]
) -> bool:
    """Tell whether the text may hold a part of the schedule: "at 9am UTC to call", 开会 持续一周."""
    if not body:
        return False
    if any_is(body, "except lasting until") or any_is(body[:2], "timing"):
        return True
    if any(token.is_("time") and token.clause != body[0].clause for token in body):
        return True
    return sentence.lang == "en" and any_is(opening[-1:], "time")


def _split_opening(
    tail: list[SentenceToken], has_time: bool
) -> tuple[list[SentenceToken], list[SentenceToken]]:
    """Split what follows the verb into the words about who and when, and the text itself."""
    has_person = False
    for at, token in enumerate(tail):
        if token.text in INTRODUCERS:
            return tail[: at + 1], tail[at + 1 :]
        is_person = token.is_("me everyone") and not has_person
        has_person = has_person or is_person
        # A time belongs to the text in 提醒我三点的会, and in 今晚8点提醒我明天带伞.
        is_event = token.is_("time") and (has_time or any_is(tail[at + 1 : at + 2], "of"))
        has_time = has_time or is_complete(token.when)
        leads_in = token.text in _BEFORE_WHO_OR_WHEN and any_is(
            tail[at + 1 : at + 3], "time me everyone mention"
        )
        leads_in = leads_in and not any_is(tail[at + 1 : at + 2], "unknown")
        if is_event or not (
            is_person or leads_in or token.is_("time comma mention") or token.text in _OPENERS
        ):
            return tail[:at], tail[at:]
    return tail, []


def _without_closing(body: list[SentenceToken]) -> list[SentenceToken]:
    """Return the text without the particles and courtesies after it. The 谢谢 of 跟他说谢谢 stays."""
    body = list(body)
    while body:
        last = body[-1]
        stands_apart = len(body) == 1 or body[-2].clause != last.clause or body[-2].text in _CLOSERS
        is_courtesy = last.is_("thanks") and (stands_apart or body[-2].text not in ("说", "say", "表示"))
        if not (is_courtesy or last.is_("comma tag") or last.text in _CLOSERS):
            break
        if last.text in _ALSO_END_WORDS and not stands_apart and body[-2].is_("unknown"):
            break
        body.pop()
    return body


def _take_time_from_text(
    sentence: Sentence, said: list[When], body: list[SentenceToken]
) -> tuple[list[When], list[SentenceToken]]:
    """Move a time out of the text, if it says when to remind: "to call Tom at 5", or a closing 每周都要."""
    inside = [token for token in body if token.is_("time")]
    if not inside:
        return said, body
    last = inside[-1]
    at = body.index(last)
    is_closing = all(token.is_(f"{COURTESY} each") for token in body[at + 1 :])
    known = times.joined(said)
    if is_complete(known):
        adds_days = last.when.repeats or (
            last.when.has("day") and not known.has("day", "every", "days", "delay")
        )
        if not (is_closing and adds_days and not last.when.has("clock")):
            if last.when.repeats:
                sentence.doubts.append(Cause.TWO_READINGS)
            return said, body
        sentence.doubts.append(Cause.TWO_READINGS)
    elif not is_closing or len(inside) > 1:
        if not is_complete(last.when):
            return said, body
        sentence.doubts.append(Cause.TWO_READINGS)
    if not is_closing:
        return [*said, last.when], body
    rest = body[:at]
    if rest and rest[-1].text == "for":  # "book a table for 7pm"
        sentence.doubts.append(Cause.TWO_READINGS)
    while rest and (rest[-1].text in _CLOSERS | _PREPOSITIONS or rest[-1].is_("comma")):
        rest.pop()
    if rest and rest[-1].text in ("by", "before", "until", "after", "from", "is"):
        sentence.doubts.append(Cause.TWO_READINGS)
        rest = body
    return ([last.when, *said] if last.when.repeats else [*said, last.when]), rest


def _typed(sentence: Sentence, tokens: list[SentenceToken]) -> str:
    """Return these tokens as they were typed, without quotes around them all."""
    if not tokens:
        return ""
    text = sentence.text[tokens[0].start : tokens[-1].end].strip()
    text = re.sub(r"(?<= ) (?=@)|(@[a-z]+:\S+ |@all ) ", r"\1", text)  # a channel pads a mention with spaces
    if match := re.fullmatch('["“「]([^"“”「」]*)["”」]', text):
        return match[1]
    return text

"""Tells a request from a question, a report or a remark that holds the same verb.

`verb` is the word in the sentence, and `command` the English name of the command that it would give.
"""

from bot.sentences.model import Cause
from bot.sentences.sentence import Sentence, any_is, unknown_size
from bot.sentences.tokens import SentenceToken
from bot.sentences.words import VERBS

_PROHIBITIONS = {
    "别",
    "不要",
    "不用",
    "不必",
    "无需",
    "不需要",
    "甭",
    "don't",
    "dont",
    "do not",
    "no need to",
}


def is_a_query(sentence: Sentence, verb: SentenceToken, clause: list[SentenceToken]) -> bool:
    """Tell whether a sentence holds a verb but only asks, like 备份停了吗 or "when does backup run"."""
    if any_is(clause, "why how when which progress didnt logs digest plan explain state list author"):
        return True
    if any_is(clause, "or") and any_is(clause, "be"):  # 是开着还是关着
        return True
    if sentence.beside(verb, 1).text == "不" and verb.is_("run"):  # 周末发不发
        return True
    is_looking = any(token.is_("look") and token.start < verb.start for token in clause)
    if verb.is_("run add weak") and (is_looking or any_is(clause, "history ended doctor current")):
        return True
    if (
        verb.is_("run")
        and not verb.is_("again")
        and any_is(clause, "failed recent")
        and not sentence.has("again")
    ):
        return True
    is_question = any_is(clause, "question") or (clause[0].is_("be") and clause[0].text.isascii())
    is_request = any_is(clause, "please can")
    if is_question and (
        any_is(clause, "look") or (any_is(clause, "le past") and not any_is(clause, "can tag"))
    ):
        return True
    if is_question and any(token.text in ("了没", "了没有", "是不是", "有没有", "did") for token in clause):
        return True
    only_a_mark = [token.text for token in clause if token.is_("question be")] in (["?"], ["嘛"])
    return is_question and not is_request and not (only_a_mark and not any_is(clause, "le"))


def objection(
    sentence: Sentence, command: str, verb: SentenceToken, clause: list[SentenceToken], negated: bool
) -> Cause | None:
    """Return why the sentence is no request at all, or None if it may be one."""
    before = [token for token in clause if token.start < verb.start]
    following = sentence.beside(verb, 1)
    if following in clause and following.text in ("不", "不得"):  # 停不得, 删不删
        return Cause.NEGATED
    if sentence.tokens[-1].is_("retract") or sum(token.is_("not") for token in before) > 1:
        return Cause.NEGATED
    if negated and (any_is(clause, "question") or any(t.text in ("不会", "不是") for t in before)):
        return Cause.WONDERING
    if clause[0].text == "我" and not (negated or any_is(clause, "please") or command in ("ack", "undo")):
        return Cause.STATEMENT  # the speaker will do it, or did
    if (
        command == "remove"
        and sentence.has("can")
        and sentence.has("question")
        and not any_is(clause, "please order")
    ):
        return Cause.WONDERING
    if any_is(before, "someday") or (
        any_is(clause, "someday") and command not in ("edit", "pause", "snooze")
    ):
        return Cause.WONDERING
    if any_is(before, "hearsay someone") or sentence.beside(verb, -1).text in ("i", "we", "i'm"):
        return Cause.STATEMENT
    if command in ("undo", "ack", "retry", "ignore", "normal"):  # these are about what has happened
        is_done = any_is(before, "past") and command != "undo" and not sentence.has("failed")
        return Cause.STATEMENT if is_done else None
    if (
        any_is(clause, "past")
        or (any_is(before, "recent") and any_is(clause, "le"))
        or any(token.when.has("gone") for token in before)
    ):
        return Cause.STATEMENT
    if any(token.is_("be") and token.text.isascii() for token in before) and not any_is(before, "please"):
        return Cause.STATEMENT
    if any_is(clause, "le") and not negated:
        is_order = any(t.is_("please can") or t.text in ("把", "将", "吧", "呗", "先", "给") for t in clause)
        if (
            any_is(before, "me everyone earlier_on again")
            and not any_is(clause, "please")
            and clause[-1].text != "吧"
        ):
            return Cause.STATEMENT
        if (
            not is_order
            and sentence.beside(verb, 1, "time job filler").is_("le")
            and len(clause) == len(sentence.tokens)
        ):
            return None if command in ("remove", "mute") else Cause.STATEMENT
    return None


def is_about_something_else(sentence: Sentence, verb: SentenceToken, left: list[SentenceToken]) -> bool:
    """Tell whether the verb's object is no job, as in 删除备份的旧文件 or "stop by my desk"."""
    near = [token for token in left if token.clause == verb.clause]
    if not sentence.has("job all pattern prefix task_id alert_id mention"):
        return unknown_size(near) > 0 or any_is(near, "items service")
    for job in sentence.find("job"):
        after = sentence.beside(job, 1)
        owned = sentence.beside(job, 1, "of yes")
        if after.is_("of yes") and owned in near and owned.is_("unknown items logs"):
            return True
        if after in near and after.is_("items logs"):
            return True
        if after in near and after.is_("unknown service") and (verb.is_("remove add") or job.is_("piece")):
            return True
    is_order = any_is(sentence.clause(verb), "order now please not") or sentence.tokens[0] == verb
    is_common = verb.is_("weak undo") or sentence.has("piece") or (verb.is_("run") and not is_order)
    if is_common and not (is_order and sentence.has("time")):
        return unknown_size(near) > 0
    return unknown_size(near) > 8


def may_be_a_remark(sentence: Sentence, command: str, verb: SentenceToken, negated: bool) -> bool:
    """Tell whether words that are all known can also be read as a statement or a question."""
    texts = {token.text for token in sentence.tokens}
    is_polite = sentence.has("please") or (sentence.has("can") and bool(texts & {"把", "一下", "下"}))
    if (
        (sentence.has("question") and not is_polite)
        or sentence.has("be")
        or sentence.beside(verb, 1).is_("of")
    ):
        return True
    if negated:  # 今晚别跑 and 不跑了吧 are orders, but 今晚不跑 and 不能跑 may be reports
        is_decision = "不" in texts and sentence.has("le") and sentence.has("order")
        return not (texts & _PROHIBITIONS or is_decision or ("no" in texts and is_polite))
    if sentence.has("le") and not (
        is_polite or sentence.has("can") or texts & {"把", "先"} or verb.is_("ack")
    ):
        return True
    if is_polite or verb.is_("ack normal"):
        return False
    if verb.text.isascii() and sentence.lang == "en":  # an English order starts with its verb
        first = next(
            t for t in sentence.tokens if t == verb or not t.is_("comma yes greeting now order forever")
        )
        return not (first == verb or first.is_("turn edit") or first.text in ("just", "um", "uh"))
    if texts & {"在", "要", "得", "着", "也", "还"} and not sentence.has("order"):
        return True
    if sentence.tokens[-1].is_("of") or (sentence.has("can") and command != "resume"):
        return True
    is_rate = any(token.when.is_length for token in sentence.tokens)  # 两小时跑一次
    return (
        command == "edit"
        and not verb.is_("edit avoid jitter")
        and (is_rate or not sentence.has("order forever"))
    )


def is_ambiguous(sentence: Sentence, command: str, verb: SentenceToken) -> bool:
    """Tell whether the verb may well mean something else here, or is followed by a second request."""
    if sentence.tokens[0].is_("remind") and sentence.tokens[0] != verb:  # 提醒暂停备份
        return True
    if verb.is_("job"):
        return command != "skip"
    if verb.is_("off on"):
        return not any(token.text in ("turn", "switch") for token in sentence.tokens)
    if verb.is_("remove") or (
        verb.is_("weak") and not verb.is_("edit") and not sentence.has("now count not amount")
    ):
        return True
    if verb.text in ("stop", "停止", "停下") and sentence.scene.task and not sentence.has("job"):
        return True  # it may mean the task
    before = [token for token in sentence.tokens if token.start < verb.start]
    if sentence.has("often") or any_is(before, "awhile") or any_is(sentence.tokens[-1:], "until to and"):
        return True
    if command == "pause" and sentence.has("next") and not sentence.has("time"):
        return True
    if sentence.beside(verb, 1).is_("yes") and not sentence.beside(verb, 1).is_("tag"):  # 恢复好, 跑对
        return True
    return any(_is_second_request(sentence, verb, other) for other in sentence.find(VERBS) if other != verb)


def _is_second_request(sentence: Sentence, verb: SentenceToken, other: SentenceToken) -> bool:
    """Tell whether another verb asks for something of its own.

    The 运行 of 暂停运行 and of 改成每天运行 only completes the first verb.
    """
    if other.clause != verb.clause or sentence.beside(other, -1).is_("again and"):
        return True
    if verb.is_("undo") or other.is_("add remind") or (other.is_("edit") and verb.is_("edit")):
        return False
    return not other.is_("run") or other.is_("again") or (other.start < verb.start and not verb.is_("edit"))

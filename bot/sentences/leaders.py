"""Finds the jobs that another is to follow: "after A and B", "once A and B are done", 等A和B都跑完再…."""

import re
from dataclasses import replace

from bot.sentences.free_text import new_name
from bot.sentences.model import Cause, ProposedCommand
from bot.sentences.sentence import Sentence
from bot.sentences.tokens import SentenceToken
from scheduler.schedules.events import after_text

# The forms of the phrase, over a sentence that is written with one letter for each token. See `_letter`.
_JOBS = r"J(?:&+f?J)*"
_PHRASE = re.compile(rf"Af*{_JOBS}(?:f*E)?|Wf*{_JOBS}f*E[ZR]?|{_JOBS}f*(?:E?Z|ER)")


def join_phrase(sentence: Sentence) -> bool:
    """Make one token of the phrase, whose names are the leaders, if a job or a skill is to follow them."""
    tokens = sentence.tokens
    found = _PHRASE.search("".join(map(_letter, tokens)))
    if not found or (sentence.has("question") and not sentence.has("can please")):
        return False
    first, end = found.span()
    rest = tokens[:first] + tokens[end:]
    if sum(token.is_("job skill") for token in rest) != 1 or any(token.is_("time") for token in rest):
        return False
    if not any(token.is_("run edit add") for token in rest):
        return False
    names = tuple(token.names[0] for token in tokens[first:end] if token.is_("job"))
    if len(names) == 1 and _letter(tokens[first]) == "W":  # 等剪辑跑完再跑备份 is about this once
        return False
    joined = replace(tokens[first], kinds=frozenset({"leaders"}), end=tokens[end - 1].end, names=names)
    tokens[first:end] = [joined]
    return True


def follow(sentence: Sentence, verb: str) -> ProposedCommand:
    """Have a job follow the leaders or, with `add`, make a job of a skill that does."""
    schedule = after_text(list(sentence.find("leaders")[0].names))
    sentence.doubts.append(Cause.TWO_READINGS)  # it may be meant for this once
    if verb == "add":
        skill = sentence.find("skill")[0].names[0]
        name = new_name(skill, sentence.scene, "job")
        return sentence.command(verb, name, name, schedule, skill)
    job = sentence.find("job")[0].names[0]
    return sentence.command(verb, job, job, schedule)


def _letter(token: SentenceToken) -> str:
    """Return the letter by which `_PHRASE` knows a token. English has its "after" first, and Chinese last."""
    if token.is_("after"):
        return "A" if token.text.isascii() else "Z"
    if token.text in ("when", "whenever", "once", "as soon as", "等", "等到"):
        return "W"
    if token.is_("and") or token.text == ",":
        return "&"
    letters = {"job": "J", "ended": "E", "again": "R", "filler each be": "f"}
    return next((letter for kinds, letter in letters.items() if token.is_(kinds)), "-")

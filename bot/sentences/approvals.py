"""Fills in which questions a sentence approves or rejects."""

import re

from bot.sentences import slots
from bot.sentences.model import Cause, ProposedCommand
from bot.sentences.sentence import Sentence, Stop

_NUMBER = re.compile(
    r"第\s*([0-9]{1,9}|[一二三四五六七八九十])\s*[个条项段]|\b(?:number|item|no\.)\s*#?([0-9]{1,9})\b|#([0-9]{1,9})",
    flags=re.IGNORECASE,
)


def answer(sentence: Sentence, verb: str) -> ProposedCommand:
    """Build `approve` or `reject`. Neither can be taken back, so anything that is not certain asks first."""
    numbers = [str(slots.count("".join(found))) for found in _NUMBER.findall(sentence.text)]
    rest = re.sub(r"(?i)t[0-9]+", "", _NUMBER.sub("", sentence.text))
    for token in sentence.find("job"):
        rest = rest.replace(sentence.text[token.start : token.end], "")
    if re.search(r"[0-9二两三四五六七八九十]|\b(first|second|third|last)\b|最后|其他|其余", rest):
        raise Stop(sentence.unread(about=verb))  # it picks some, and the command would answer all
    is_order = sentence.tokens[0].is_(f"{verb} all each") or sentence.has("order please")
    if not is_order:  # 备份通过 may be a report
        sentence.doubts.append(Cause.TWO_READINGS)

    labels = [token.text.upper() for token in sentence.find("task_id") if token.text.startswith("t")]
    if len(labels) > 1:
        raise Stop(sentence.unread(about=verb))
    if labels:
        return sentence.command(verb, None, labels[0], *numbers)
    card = sentence.scene.card
    if slots.named_jobs(sentence, verb) or not card:
        job = slots.one_job(sentence, verb)
        return sentence.command(verb, job, job, *numbers)
    if not card.is_quoted or (card.count > 1 and not numbers and not sentence.has("all each")):
        sentence.doubts.append(Cause.TWO_READINGS)
    if numbers and len(card.numbers) > 1:
        raise Stop(sentence.unread(about=verb))
    raise Stop(sentence.propose(*card.commands(verb, sentence.lang, " ".join(numbers))))

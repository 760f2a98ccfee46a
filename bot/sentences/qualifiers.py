"""Joins a time and its qualifier, such as 前 or "by", so that no reminder's text is cut there."""

import re
from dataclasses import replace

from bot.sentences.sentence import Sentence, any_is
from bot.sentences.tokens import SentenceToken

# 前, 后 and 内 also start ordinary words, such as 前往 and 后台.
_AFTER_A_TIME = re.compile(
    " ?(?:(?P<roughly>左右|前后)|[之以][前后内]|过后"
    "|前(?![往台端任])|后(?![台端勤续院备天])|内(?![部容存网审科]))"
)
_ROUGHLY = ("around", "roughly")
_LIMITS = ("by", "before", "after")
INTRODUCERS = ("to", "that", "about", "of")  # a reminder's text follows one of these


def join_qualifiers(sentence: Sentence) -> None:
    """Make each qualifier part of its time's token.

    A time that is only a limit, as in 8点前, gets the kind `limit`: it does not say just when to remind.
    """
    tokens: list[SentenceToken] = []
    for token in sentence.tokens:
        if tokens and token.start < tokens[-1].end:  # the time took its start, as with 前完成
            taken = tokens[-1].end - token.start
            if token.end <= tokens[-1].end:
                continue
            token = replace(
                token, kinds=frozenset({"unknown"}), start=tokens[-1].end, text=token.text[taken:]
            )
        elif token.is_("time"):
            if _ends_in_a_qualifier(sentence, tokens, token):
                word = tokens.pop()
                token = _widened(token, word.start, token.end, is_limit=word.text not in _ROUGHLY)
            if match := _AFTER_A_TIME.match(sentence.text, token.end):
                token = _widened(token, token.start, match.end(), is_limit=not match["roughly"])
        tokens.append(token)
    sentence.tokens[:] = tokens


def _ends_in_a_qualifier(sentence: Sentence, before: list[SentenceToken], time: SentenceToken) -> bool:
    """Tell whether the last word before a time qualifies it. "To pay by 5pm" stays whole as a text."""
    word = before[-1].text if before else ""
    if word == "about":
        return time.when.has("clock") and sentence.beside(time, 1).text == "to"
    is_in_the_text = any_is(before, "remind") and any(token.text in INTRODUCERS for token in before)
    return word in _ROUGHLY or (word in _LIMITS and not is_in_the_text)


def _widened(time: SentenceToken, start: int, end: int, *, is_limit: bool) -> SentenceToken:
    return replace(time, start=start, end=end, kinds=time.kinds | {"limit"} if is_limit else time.kinds)

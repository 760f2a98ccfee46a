"""Makes the name of a new job from free text."""

import re
import unicodedata

from bot.sentences.model import Scene
from bot.sentences.spelling import HAN, fold
from bot.sentences.tokens import tokenize
from bot.sentences.words import VERBS, WORDS


def new_name(text: str, scene: Scene, fallback: str) -> str:
    """Make a short, valid name that no job has, from the first words of a text."""
    plain = unicodedata.normalize("NFKC", re.sub(r"@\w+:\S+|https?://\S+", " ", text[:200])).lower()
    words = [
        word
        for word in re.findall(r"[^\W_]+", plain.replace("'", ""))
        if word not in ("the", "a", "an", "my", "to")
    ]
    stem = words[0][:8] if words and HAN.search(words[0]) else "-".join(words[:3])[:24].strip("-")
    # As a job's name, 恢复备份 would hide the request that is spelt the same.
    is_request = any(t.is_(VERBS) and not t.is_("weak near") for t in tokenize(stem.replace("-", " "), scene))
    if len(stem) < 2 or is_request or fold(stem) in WORDS or re.fullmatch(r"here|test|[ta]?\d+", stem):
        stem = f"{fallback}-{stem}".strip("-")
    if stem == fallback:
        stem += "-1"  # alone, it is a word of the grammar
    name, number = stem, 1
    while scene.names.exact(fold(name)) or scene.is_taken(name):
        number += 1
        name = f"{stem.removesuffix('-1')}-{number}"
    return name

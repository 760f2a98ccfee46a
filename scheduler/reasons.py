"""What the scheduler has to tell people is a code with data. `bot/locales` has the words."""

from collections.abc import Iterable
from typing import Any

Reason = dict[str, Any]
"""`{"code": "reason.exit", "status": 3}`: plain JSON, so it can be stored. Values may be `Reason` too."""


def make_reason(code: str, /, **data: Any) -> Reason:
    return {"code": code, **data}


class Refusal(Exception):
    """Input that we will not act on. Its text names the cause and the way out."""

    def __init__(self, code: str, /, **data: Any) -> None:
        super().__init__(code, data)
        self.code = code
        self.reason = make_reason(code, **data)


def did_you_mean(word: str, known: Iterable[str]) -> Reason | None:
    """Return a hint that names the nearest known word, or None, which is worded as nothing."""
    from difflib import get_close_matches  # only refusals pay for this import

    folded = {name.casefold(): name for name in known}
    nearest = get_close_matches(word.casefold()[:100], folded, n=1, cutoff=0.5)
    return make_reason("common.did_you_mean", name=folded[nearest[0]]) if nearest else None

"""The state that the grammar's rules share: the tokens, the place in them, and what has been read."""

from typing import NamedTuple

from scheduler.reasons import Refusal
from scheduler.schedules.grammar.hours import SpokenTime
from scheduler.schedules.phrase import Phrase
from scheduler.schedules.tokens import Token

LINKS = ("and", "or", "comma", "every")
LIST_LINKS = "and|or|comma|to|until"


class Clause(NamedTuple):
    """A part of a phrase, as `checks` needs to see it."""

    kind: str
    value: object = None  # two clauses of a kind say the same if their values are equal
    tokens: tuple[Token, ...] = ()


class Reader:
    """A cursor over a phrase's tokens, with the clauses and times read so far."""

    def __init__(self, tokens: list[Token]) -> None:
        self.tokens = tokens
        self.position = 0
        self.phrase = Phrase()
        self.clauses: list[Clause] = []
        self._last_kind_past_links = ""
        self.times: list[SpokenTime] = []
        self.kinds = {token.kind for token in tokens}
        self.is_lunar = "lunar_day" in self.kinds or any("lunar" in token.leads for token in tokens)
        # These two spare the rules from looking through a long list again at each of its entries.
        self._list_ends = _number_list_ends(tokens)
        self.no_trailing_exception_before = 0

    def last_of_number_list(self, offset: int = 0) -> int:
        """Return the offset of the last number in the list of plain numbers that starts at this offset."""
        return self._list_ends[self.position + offset] - self.position

    def peek(self, offset: int = 0) -> Token:
        """Return the token so far from the next one. Beyond either end of the phrase it is `end`."""
        index = self.position + offset
        return self.tokens[index if 0 <= index < len(self.tokens) else -1]

    def sees(self, *patterns: str, offset: int = 0) -> bool:
        """Whether such tokens come next. A pattern is `kind`, `kind:value`, or several with `|` between."""
        for index, pattern in enumerate(patterns, offset):
            token, choices = self.peek(index), pattern.split("|")
            if token.kind not in choices and f"{token.kind}:{token.value}" not in choices:
                return False
        return True

    def sees_attached(self, *patterns: str, offset: int = 0) -> bool:
        """Like `sees`, with no small word between the tokens."""
        if not self.sees(*patterns, offset=offset):
            return False
        return all(self.peek(offset + index).is_attached for index in range(1, len(patterns)))

    def take(self, *patterns: str) -> list[Token]:
        """Consume and return the next tokens if they match, or else return an empty list."""
        if not self.sees(*patterns):
            return []
        self.position += len(patterns)
        return self.tokens[self.position - len(patterns) : self.position]

    def take_attached(self, *patterns: str) -> list[Token]:
        return self.take(*patterns) if self.sees_attached(*patterns) else []

    def record(self, clause: Clause, start: int) -> None:
        """Note a clause that began at the token `start` and ends here."""
        self.clauses.append(clause._replace(tokens=tuple(self.tokens[start : self.position])))
        if clause.kind not in LINKS:
            self._last_kind_past_links = clause.kind

    def last_kind(self, *, past_links: bool = False) -> str:
        """Return the kind of the latest clause, or "" at the start of the phrase."""
        if past_links:
            return self._last_kind_past_links
        return self.clauses[-1].kind if self.clauses else ""

    def set_once(self, name: str, value: object) -> None:
        """Set a field of the phrase, unless an earlier clause gave it another value."""
        if getattr(self.phrase, name) not in (None, value):
            raise Refusal("schedule.two_schedules")
        setattr(self.phrase, name, value)

    def read_link(self) -> Clause | None:
        link = self.take("and|or|comma")
        return Clause(link[0].kind) if link else None

    def misplaced(self) -> Refusal:
        """Return the refusal for a next token that no rule takes."""
        token = self.peek(-1) if self.sees("end") else self.peek()
        return Refusal(
            "schedule.loose_number" if token.kind == "n" else "schedule.misplaced", value=token.text
        )


def _number_list_ends(tokens: list[Token]) -> list[int]:
    """Return for each token the index of the last number in its list. `at` starts a new list."""
    ends = list(range(len(tokens)))
    links = LIST_LINKS.split("|")
    for index in reversed(range(len(tokens) - 2)):
        first, link, second = tokens[index : index + 3]
        if first.kind == second.kind == "n" and link.kind in links and "at" not in second.leads:
            ends[index] = ends[index + 2]
    return ends

"""A message as tokens, and the ways in which its reading can end."""

from collections.abc import Iterable, Mapping

from bot.sentences.model import Cause, MissingDetail, Outcome, ProposedCommand, Reading, Scene, Slot
from bot.sentences.spelling import HAN
from bot.sentences.times import When
from bot.sentences.tokens import SentenceToken, tokenize
from bot.verb_names import verb_name
from scheduler.reasons import Reason

# Words that add nothing to a request.
COURTESY = "filler please order thanks greeting comma of yes"


class Stop(Exception):
    """Ends the reading of a sentence early, with its result."""

    def __init__(self, reading: Reading) -> None:
        self.reading = reading


class Sentence:
    """A message's tokens, with the doubts that its readers have noted so far.

    A `kinds` argument holds kinds of `words.py`, separated by spaces, and a token may be of any of them.
    """

    def __init__(self, text: str, scene: Scene, answers: Mapping[str, str]) -> None:
        self.text, self.scene, self.answers = text, scene, answers
        self.tokens = tokenize(text, scene)
        words = "".join(token.text for token in self.tokens if not token.is_("job skill"))
        self.lang = "zh" if HAN.search(words or text[:100]) else "en"
        self.doubts: list[Cause] = []  # each is a reason to ask first

    def find(self, kinds: str) -> list[SentenceToken]:
        return [token for token in self.tokens if token.is_(kinds)]

    def has(self, kinds: str) -> bool:
        return bool(self.find(kinds))

    def has_only(self, kinds: str) -> bool:
        return len(self.find(kinds)) == len(self.tokens)

    def clause(self, token: SentenceToken) -> list[SentenceToken]:
        return [each for each in self.tokens if each.clause == token.clause]

    def beside(self, token: SentenceToken, step: int, over: str = "") -> SentenceToken:
        """Return the token before (-1) or after (1) this one, passing over some kinds, or an empty one."""
        at = self.tokens.index(token) + step
        while 0 <= at < len(self.tokens):
            if not self.tokens[at].is_(over):
                return self.tokens[at]
            at += step
        return SentenceToken(frozenset({"edge"}), 0, 0, "")

    def answered_time(self) -> list[When]:
        """Return the times that the person gave when asked for one."""
        return [
            token.when for token in tokenize(self.answers.get(Slot.TIME, ""), self.scene) if token.is_("time")
        ]

    def command(self, verb: str, job: str | None = None, *words: str) -> ProposedCommand:
        """Write an exact command in the sentence's language."""
        return ProposedCommand.of(verb, self.lang, job, *words)

    def help_on(self, verb: str) -> ProposedCommand:
        """Write the command for help on a verb or, with none, for the first page of help."""
        return self.command("help", None, verb_name(verb, self.lang) if verb else "")

    def propose(self, *commands: ProposedCommand, reminds_sender: bool = False) -> Reading:
        """Act, unless something has given cause to ask first."""
        if self.doubts:
            cause = self.doubts[0]
            return Reading(Outcome.CONFIRM, self.lang, commands, cause, reminds_sender=reminds_sender)
        return Reading(Outcome.ACT, self.lang, commands, reminds_sender=reminds_sender)

    def nothing(self, cause: Cause) -> Reading:
        return Reading(Outcome.NOTHING, self.lang, cause=cause)

    def ask(
        self,
        slot: Slot,
        verb: str,
        job: str | None = None,
        choices: Iterable[str] = (),
        reason: Reason | None = None,
    ) -> Reading:
        question = MissingDetail(slot, verb, job, self.text, dict(self.answers), tuple(choices))
        cause = Cause.BAD_TIME if reason else None
        return Reading(Outcome.ASK, self.lang, cause=cause, question=question, reason=reason)

    def unread(self, cause: Cause | None = None, about: str = "") -> Reading:
        """Suggest what is likeliest to help: the named job's pages, and the help on the verb `about`."""
        jobs = [token.names[0] for token in self.find("job")]
        if jobs:
            commands = [self.command(verb, jobs[0], jobs[0]) for verb in ("show", "tasks")]
        else:
            commands = [self.command("list"), self.command("skills" if about == "add" else "status")]
        return Reading(Outcome.UNREAD, self.lang, (*commands, self.help_on(about)), cause)


def any_is(tokens: Iterable[SentenceToken], kinds: str) -> bool:
    return any(token.is_(kinds) for token in tokens)


def unknown_size(tokens: Iterable[SentenceToken]) -> int:
    """Measure the unknown words, in Chinese characters. An English word counts as two."""
    unknown = [token.text for token in tokens if token.is_("unknown") and not token.is_("emoji")]
    return sum(2 if text.isascii() else len(text) for text in unknown)

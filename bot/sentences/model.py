"""What goes into the reading of a sentence, and what comes out."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from typing import Any

from bot.sentences.job_names import JobNames
from bot.verb_names import verb_name
from scheduler.reasons import Reason
from scheduler.schedules import Calendar, Schedule

_MOST_TASKS = 5  # as many as a card shows


@dataclass(frozen=True)
class ProposedCommand:
    """An exact command that a sentence may stand for."""

    verb: str  # its English name
    job: str | None  # a name, a pattern or `all`; None for no job, or several names
    text: str  # one exact command, even where a reminder's text has several lines

    @classmethod
    def of(cls, verb: str, lang: str, job: str | None = None, *words: str) -> "ProposedCommand":
        """Write a command in a language. `words` is all that follows the verb, so it repeats the job."""
        return cls(verb, job, " ".join([verb_name(verb, lang), *filter(None, words)]))


@dataclass(frozen=True)
class ApprovalCard:
    """A message that asks for approval."""

    numbers: Mapping[str, str]  # of its questions, such as `1-3 7`, by their task's ID
    is_quoted: bool  # else it is only the last one in this chat
    count: int

    def commands(self, verb: str, lang: str, picked: str = "") -> tuple[ProposedCommand, ...]:
        """Write an `approve` or `reject` for each task: of the `picked` numbers, or else of all."""
        tasks = list(self.numbers.items())[:_MOST_TASKS]
        return tuple(ProposedCommand.of(verb, lang, None, task, picked or every) for task, every in tasks)


@dataclass(frozen=True)
class Scene:
    """All that a sentence may refer to. `job`, `task` and `alert` are what "it" means in this chat."""

    names: JobNames  # the jobs that the sender can see
    now: float
    tz: str
    calendar: Calendar = field(default_factory=Calendar)
    skills: Sequence[str] = ()
    schedule_of: Callable[[str], Schedule | None] = lambda name: None
    is_taken: Callable[[str], bool] = lambda name: False  # by a job that the sender cannot see
    job: str | None = None
    task: str | None = None  # such as `T42`
    alert: str | None = None  # such as `A7`
    card: ApprovalCard | None = None


class Outcome(StrEnum):
    """What to do about a sentence."""

    ACT = "act"  # carry out the commands
    CONFIRM = "confirm"  # carry them out after a yes
    ASK = "ask"  # one thing is missing: see `question`
    NOTHING = "nothing"  # see `cause`
    THANKS = "thanks"
    GREETING = "greeting"
    YES = "yes"
    NO = "no"
    UNREAD = "unread"  # the commands are suggestions, and none of them changes anything


class Cause(StrEnum):
    """Why a sentence was not simply acted on."""

    NEGATED = "negated"
    WONDERING = "wondering"  # "should I…?", or a condition
    STATEMENT = "statement"  # hearsay, or about the past
    OFF_TOPIC = "off_topic"
    LEFT_OVER = "left_over"  # some words were not accounted for
    NEAR = "near"  # a name or a verb was only nearly written
    TWO_READINGS = "two_readings"
    DESTRUCTIVE = "destructive"  # or it gives someone rights
    SEVERAL = "several"
    NOT_NEXT = "not_next"  # `skip` leaves out the next run, which is not the one that was named
    UNSUPPORTED = "unsupported"  # understood, but no command does it, such as a pause that starts later
    BAD_TIME = "bad_time"  # see `Reading.reason`


class Slot(StrEnum):
    """A part of a request that can be missing, and is then asked for."""

    JOB = "job"
    TIME = "time"  # a schedule, or how long
    TEXT = "text"  # of a reminder


@dataclass(frozen=True)
class MissingDetail:
    """A sentence that lacks one thing, with the answers that it has had so far."""

    slot: Slot
    verb: str
    job: str | None
    sentence: str
    answers: Mapping[str, str] = field(default_factory=dict)  # by slot
    choices: tuple[str, ...] = ()  # jobs that it may have meant

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"slot": self.slot.value, "choices": list(self.choices)}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "MissingDetail":
        return cls(**{**data, "slot": Slot(data["slot"]), "choices": tuple(data["choices"])})


@dataclass(frozen=True)
class Reading:
    """What a sentence was understood as."""

    outcome: Outcome
    lang: str  # `zh` or `en`
    commands: tuple[ProposedCommand, ...] = ()
    cause: Cause | None = None
    question: MissingDetail | None = None
    reason: Reason | None = None  # why the time that was given is refused
    reminds_sender: bool = False  # 提醒我, "remind me"

"""Chooses between a refused exact command and the same message read as a sentence.

"pause the backup" starts with a verb, but is a sentence. `edit backup 0 25 * * *` is a command with a
mistake, and its refusal names the mistake, which is more than a sentence's question would.
"""

import re
from collections.abc import Sequence
from difflib import get_close_matches

from bot.commands import Refused
from bot.commands.registry import Request, spellings
from bot.reply import Reply
from bot.sentences import Cause, Outcome, Reading, Scene, jobs_named_in, knows_every_word

_NAMES_A_JOB_FOR_A_TASK = ("job.nothing_running", "task.never_ran")
# The words do not fit the verb. Any other refusal is about rights or the state of things, and stands.
_WRONG_SHAPE = (
    *_NAMES_A_JOB_FOR_A_TASK,
    "command.unknown",
    "command.usage",
    "job.unknown",
    "job.no_match",
    "job.no_skill",
    "job.stray",
    "job.all_only_chat",
    "task.unknown",
    "task.no_such_item",
    "task.not_a_number",
    "skill.unknown",
    "skill.bad_name",
    "skill.reserved_name",
    "alert.nothing_to_snooze",
    "people.who",
)
_WRONG_VALUE = ("schedule.", "field.")
_ABOUT_A_NEW_TIME = ("schedule.which_half", "schedule.days_not_kept")
_PREPOSITIONS = frozenset({"to", "for", "on", "of", "as", "到", "给"})
_TASK_ID = re.compile(r"#?[Tt]?[0-9]+")
_FILE_NAME = re.compile(r"\w[./]\w")
_CRON = re.compile(r"(?:^| )(?:[0-9*][0-9*/,-]* ){2}[0-9*?]")


def may_be_a_sentence(request: Request, refusal: Refused) -> bool:
    """Tell whether a command was refused because it could not be read, and is not plainly meant as one."""
    if request.command and (request.args.pairs or _CRON.search(" ".join(request.args.words))):
        return False
    if refusal.code == "task.unknown" and _TASK_ID.fullmatch(request.args.words[0]):
        return False
    return refusal.code in _WRONG_SHAPE or refusal.code.startswith(_WRONG_VALUE)


def is_a_filter_that_fits_nothing(request: Request, outcome: object) -> bool:
    """Tell whether words were taken for a filter in vain, as those of "list all my jobs" are."""
    is_filtered = request.command is not None and request.command.verb in ("list", "tasks")
    return is_filtered and bool(request.args.words) and isinstance(outcome, Reply) and outcome.data == []


def says_more(request: Request, refusal: Refused, reading: Reading, scene: Scene) -> bool:
    """Tell whether the refusal of a known verb is more help than what the sentence came to."""
    if not request.command:
        return False
    verb, words = request.command.verb, request.args.words
    if [(each.verb, each.text.split()[1:]) for each in reading.commands] == [(verb, words)]:
        return True
    if verb == "help" and len(words) == 1 and _is_close_to_a_verb(words[0]):
        return True
    if verb == "add" and len(words) > 1 and _is_a_name(words[0], scene):  # unlike "add a reminder …"
        return True
    if _is_read_as_another_verb(verb, reading) and _has_the_commands_shape(verb, words, refusal, scene):
        return True
    if refusal.code == "task.not_a_number" and _names_an_item(words[1:], scene):
        return True  # the sentence would drop the name, and so take all of the task's items
    if refusal.code in _ABOUT_A_NEW_TIME and reading.outcome is Outcome.CONFIRM:
        return True  # the sentence's guess would drop the job's days, or the zone that was named
    drops_the_word = reading.outcome is Outcome.ACT and not any(each.job for each in reading.commands)
    if drops_the_word and len(words) == 1 and _is_a_name(words[0], scene):  # `alerts nosuch` is not `alerts`
        return True
    is_one_wrong_value = refusal.code.startswith(_WRONG_VALUE) and len(words) <= 2
    if reading.outcome is Outcome.UNREAD:
        return reading.cause is None
    if reading.outcome is Outcome.NOTHING:
        return reading.cause is Cause.OFF_TOPIC or is_one_wrong_value
    if reading.question and words:
        is_same_verb = reading.question.verb == verb
        names_a_value = refusal.code.startswith(_WRONG_VALUE) and verb != "add"
        return is_same_verb and names_a_value and not reading.question.choices
    return reading.cause is Cause.LEFT_OVER and is_one_wrong_value


def has_two_readings(request: Request, refusal: Refused, reading: Reading) -> bool:
    """Tell whether the words are also another verb's: `stop backup` may pause the job, or cancel its task."""
    if not request.command or refusal.code not in _NAMES_A_JOB_FOR_A_TASK or not request.writes:
        return False
    return any(command.verb != request.command.verb for command in reading.commands)


def is_a_mistyped_command(request: Request, reading: Reading) -> bool:
    """Tell whether a question is about a command such as `pause`, `mute backup` or `pause bakcup`.

    That question counts as a refusal too, so a program that looks for `error` still finds it.
    """
    if not request.command:
        return False
    if len(request.args.words) <= 1:
        return True
    lengths = [len(command.text.split()) - 1 for command in reading.commands]
    return reading.cause is Cause.NEAR and lengths == [len(request.args.words)]


def is_a_mistyped_verb(request: Request) -> bool:
    """Tell whether "there is no such command" fits, as it does for `lsit` but not for a whole sentence."""
    if request.verb.isascii() and not request.args.words:
        return True
    return _is_close_to_a_verb(request.verb)


def _is_read_as_another_verb(verb: str, reading: Reading) -> bool:
    if reading.question:
        return reading.question.verb != verb
    is_understood = reading.outcome in (Outcome.ACT, Outcome.CONFIRM)
    return is_understood and all(command.verb != verb for command in reading.commands)


def _has_the_commands_shape(verb: str, words: Sequence[str], refusal: Refused, scene: Scene) -> bool:
    """Tell 删除 备份2 and `add NAME SCHEDULE JOB` from 取消 下次备份 and "add jitter to backup"."""
    if verb == "add":
        return len(words) > 2 and bool(jobs_named_in(words[-1], scene)) and _PREPOSITIONS.isdisjoint(words)
    return refusal.code == "job.unknown" and len(words) == 1 and words[0][-1:].isdigit()


def _names_an_item(words: Sequence[str], scene: Scene) -> bool:
    """Tell `retry T1 keynote` and `ignore T1 day 2/a.mp4` from "retry T1 now"."""
    is_one_unknown_word = len(words) == 1 and not knows_every_word(words[0], scene)
    return is_one_unknown_word or any(map(_FILE_NAME.search, words))


def _is_close_to_a_verb(word: str) -> bool:
    return bool(get_close_matches(word[:40], spellings(), n=1, cutoff=0.75))


def _is_a_name(word: str, scene: Scene) -> bool:
    return not knows_every_word(word, scene) or bool(jobs_named_in(word, scene))

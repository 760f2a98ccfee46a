"""Reads a crontab as cron does, into `shell` jobs that behave as its lines did."""

import os
import pwd
import re
import shutil
from collections.abc import Sequence
from functools import cache, lru_cache

from bot.cli.transfer.imported import ImportedJob, SecretVariables
from bot.cli.transfer.naming import name_for
from scheduler.config import Catalog
from scheduler.reasons import Reason, Refusal, make_reason

MAX_LINES = 10_000  # that are not blank or comments
MAX_VARIABLES = 16_000  # characters in all, since each job gets a copy
AS_UNDER_CRON = {"retries": 0, "timeout": 0, "heartbeat": "process", "overlap": "allow", "catchup": "none"}
# These are cron's ways too, but a job needs them only where `[defaults]` says otherwise.
_AGAINST_DEFAULTS = {"dedupe": False, "concurrency": "none", "deadline": "none"}
# Both are matched against a stripped line, and never backtrack over spaces.
_VARIABLE = re.compile(r"""(['"]?)([^\s='"]++)\1\s*+=\s*+(.*)""")
_JOB = re.compile(r"(@\w++|[\d*＊]\S*+(?:\s++\S++){4})\s++(.+)")
_TIME_FIELD = re.compile(r"[*＊?\d][\d*＊?,/#L-]*")
_WEEKDAY_FIELD = re.compile(r"(?:(?:sun|mon|tue|wed|thu|fri|sat)[\d,/#L-]*)+", re.IGNORECASE)
_USER_NAME = re.compile(r"[A-Za-z_][\w.@-]*\$?")
_SHELL_WORDS = {
    "cd",
    "source",
    "export",
    "exec",
    "eval",
    "command",
    "set",
    "umask",
    "if",
    "for",
    "time",
    "test",
}


class _Variables:
    """The variables that are set at some line of a crontab."""

    def __init__(self, account: pwd.struct_passwd, secrets: SecretVariables) -> None:
        self.values = {"SHELL": "/bin/sh", "PATH": "/usr/bin:/bin", "HOME": account.pw_dir}
        self.size = sum(len(name) + len(value) for name, value in self.values.items())
        self._secrets = secrets
        self._logname = secrets.assignment("LOGNAME", account.pw_name)
        self._words: dict[str, str] = {}
        self._changed = dict(self.values)  # since `_words` was brought up to date

    def set(self, name: str, written: str) -> None:
        """Set a variable. One pair of quotes around the value is dropped, as cron does."""
        quoted = len(written) > 1 and written[0] in "'\"" and written[-1] == written[0]
        value = written[1:-1] if quoted else written
        if name in self.values:
            self.size -= len(name) + len(self.values[name])
        self.size += len(name) + len(value)
        self.values[name] = self._changed[name] = value

    def as_parameter(self) -> str:
        """Return the `env` parameter of a job on this line. As under cron, LOGNAME cannot be set."""
        for name, value in self._changed.items():
            self._words[name] = self._secrets.assignment(name, value)
        self._changed.clear()
        return " ".join((self._words | {"LOGNAME": self._logname}).values())


def read(
    text: str, file: str, catalog: Catalog, *, tz: str, system: bool | None, secrets: SecretVariables
) -> list[ImportedJob]:
    """Return a job for each line that is not a variable or a comment.

    `system` says whether lines have a user column. With None, the file's path and its lines decide.
    """
    stripped = enumerate((line.strip() for line in text.split("\n")), 1)
    lines = [(at, line) for at, line in stripped if line and not line.startswith(("#", "＃", "```"))]
    if len(lines) > MAX_LINES:
        raise Refusal("transfer.too_many_lines", file=file, limit=MAX_LINES)
    guessed = system is None
    if guessed:
        matches = filter(None, (_JOB.fullmatch(line) for _, line in lines))
        system = _has_user_column(file, [each[2] for each in matches if not _extra_field(each[1], each[2])])
    me = pwd.getpwuid(os.geteuid())
    variables = _Variables(me, secrets)
    options = AS_UNDER_CRON | {
        key: value for key, value in _AGAINST_DEFAULTS.items() if key in catalog.defaults
    }
    jobs = []
    for at, line in lines:
        if match := _VARIABLE.fullmatch(line):
            variables.set(match[2], match[3])
        elif match := _JOB.fullmatch(line):
            schedule, rest = " ".join(match[1].split()), match[2]
            user, command = _split_word(rest) if system else (me.pw_name, rest)
            job = _job(at, schedule, command, variables, variables.values.get("CRON_TZ") or tz)
            job.options |= options
            job.why = _extra_field(schedule, rest) or _other_user(user, me.pw_name) or job.why
            if guessed and not system and (doubt := _doubt_about_user(file, command)):
                job.warnings.append(doubt)
            jobs.append(job)
        else:
            jobs.append(ImportedJob(at, "", why=make_reason("transfer.not_a_line")))
    return jobs


def _job(at: int, schedule: str, written: str, variables: _Variables, tz: str) -> ImportedJob:
    """Make the job for one line, with a warning for each way in which it may surprise its owner."""
    command, stdin = split_input(written)
    command = command.strip()
    job = ImportedJob(at, name_for(command), schedule, "shell", options={"tz": tz})
    if not command:
        job.why = make_reason("transfer.not_a_line")
    elif variables.size > MAX_VARIABLES:
        job.why = make_reason("transfer.many_variables", limit=MAX_VARIABLES)
    else:
        job.set_command(command, variables.values["HOME"], stdin, variables.as_parameter())
    if stdin:
        job.warnings.append(make_reason("transfer.percent"))
    if variables.values.get("MAILTO"):
        job.warnings.append(make_reason("transfer.no_mail"))
    if command.endswith("&") and not command.endswith(("&&", ">&")):
        job.warnings.append(make_reason("transfer.background"))
    other_tz = variables.values.get("TZ")
    if other_tz and other_tz != tz:
        job.warnings.append(make_reason("transfer.tz_variable", other=other_tz[:100], tz=tz))
    return job


def _split_word(text: str) -> tuple[str, str]:
    """Return the first word of a text, and the rest."""
    words = text.split(None, 1)
    return (words[0], words[1]) if len(words) == 2 else (text.strip(), "")


def _extra_field(schedule: str, rest: str) -> Reason | None:
    """Return why a line cannot be imported, if it has one more time field, as other schedulers' do."""
    word, after = _split_word(rest)
    if schedule.startswith("@") or not (_TIME_FIELD.fullmatch(word) or _WEEKDAY_FIELD.fullmatch(word)):
        return None
    fields = [schedule, word]
    year = _split_word(after)[0]
    if _TIME_FIELD.fullmatch(year):
        fields.append(year)
    return make_reason("transfer.seconds_field", schedule=" ".join(fields)[:200])


def _other_user(user: str, me: str) -> Reason | None:
    """Return why a line with this word in its user column cannot be imported, if it is not our user."""
    if user == me:
        return None
    if user in _accounts() or (_USER_NAME.fullmatch(user) and not _is_program(user)):
        return make_reason("transfer.other_user", user=user[:100], me=me)
    return make_reason("transfer.not_a_user", word=user[:100])


def _has_user_column(file: str, after_schedules: Sequence[str]) -> bool:
    """Decide by the word after each schedule: at least half must be users, so one stray `root` is no proof.

    In a file that lies where cron's system files do, any word that could be a user's name counts, since
    the file may be from another machine. Elsewhere only this machine's accounts do.
    """
    accounts = _accounts()
    system_path = _is_system_path(file)
    users = 0
    for text in after_schedules:
        word, command = _split_word(text)
        if system_path:
            is_user = word in accounts or (_USER_NAME.fullmatch(word) and not _is_program(word))
        else:  # `sync` and `mail` are accounts, but more often programs
            is_user = word == "root" or (word in accounts and not _is_program(word))
        if is_user and command:
            users += 1
    return 2 * users >= len(after_schedules)


def _doubt_about_user(file: str, command: str) -> Reason | None:
    """Return a warning if a line that we read without a user column may have one after all."""
    word, rest = _split_word(command)
    if not rest or not _USER_NAME.fullmatch(word):
        return None
    if _is_program(word):
        return make_reason("transfer.no_user_column", word=word) if _is_system_path(file) else None
    if rest.startswith(("/", "./", "~/", "$")) or _is_program(_split_word(rest)[0]):
        return make_reason("transfer.maybe_user", word=word[:100])
    return None


def _is_system_path(file: str) -> bool:
    path = os.path.abspath(file)
    return path.endswith("/etc/crontab") or "/cron.d/" in path


@cache
def _accounts() -> frozenset[str]:
    return frozenset(account.pw_name for account in pwd.getpwall())


@lru_cache(maxsize=256)
def _is_program(word: str) -> bool:
    return word in _SHELL_WORDS or (_USER_NAME.fullmatch(word) is not None and shutil.which(word) is not None)


def split_input(written: str) -> tuple[str, str]:
    """Split a line's command from its standard input, which starts at the first bare `%`.

    In the input, each further bare `%` is a newline.
    """
    command, *input_lines = re.sub(r"(\\.)|%", lambda match: match[1] or "\n", written).split("\n")
    stdin = re.sub(r"\\(.)", lambda match: "%" if match[1] == "%" else match[0], "\n".join(input_lines))
    if stdin and not stdin.endswith("\n"):
        stdin += "\n"
    return re.sub(r"\\([%\\])", r"\1", command), stdin


def comment_out(text: str, jobs: Sequence[ImportedJob]) -> str:
    """Return the crontab with the lines that are now jobs commented out."""
    taken = {job.at: job.name for job in jobs if not job.why}
    lines = enumerate(text.rstrip("\n").split("\n"), 1)
    return "".join(f"# cronbeat {taken[at]}: {line}\n" if at in taken else f"{line}\n" for at, line in lines)

"""Reads a crontab as cron does, into `shell` jobs that behave as its lines did."""

import os
import pwd
import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import PurePath

from bot.cli.transfer.entry import Entry, Vault, job_name
from scheduler.config import Catalog
from scheduler.reasons import make_reason

AS_UNDER_CRON = {"retries": 0, "timeout": 0, "heartbeat": "process", "overlap": "allow", "catchup": "none"}
_UNDOING = {
    "dedupe": False,
    "concurrency": "none",
    "deadline": "none",
}  # needed only if `[defaults]` sets them
_VARIABLE = re.compile(r"""\s*(['"]?)([^\s='"]+)\1\s*=\s*(?:(['"])(.*)\3|(.*?))\s*""")
_JOB = re.compile(r"\s*(@\w+|[\d*＊]\S*(?:\s+\S+){4})\s+(\S.*)")
_PRELUDES = {"cd", "test", "[", "[[", ".", "source", "export", "sleep", "set", "umask", "command", "if"}
_WRAPPERS = re.compile(
    r"(ba|da|z)?sh|(python|php|perl|ruby|node)[\d.]*|env|exec|nice|ionice|nohup|sudo|timeout|flock|chronic|then"
    r"|-.*|\d+[smh]?|.*\.lock"
)


def read(text: str, catalog: Catalog, *, tz: str, system: bool | None, vault: Vault) -> list[Entry]:
    """`system` says whether lines have a user column; with None their looks decide."""
    me, lines = pwd.getpwuid(os.geteuid()), text.split("\n")
    if system is None:
        system = _has_users([job[2].split()[0] for line in lines if (job := _JOB.fullmatch(line))])
    env = {"SHELL": "/bin/sh", "PATH": "/usr/bin:/bin", "HOME": me.pw_dir}
    options = AS_UNDER_CRON | {key: value for key, value in _UNDOING.items() if key in catalog.defaults}
    entries = []
    for at, line in enumerate(lines, 1):
        if not line.strip() or line.lstrip().startswith(("#", "＃", "```")):
            continue
        if variable := _VARIABLE.fullmatch(line):
            env[variable[2]] = variable[4] or variable[5] or ""
        elif job := _JOB.fullmatch(line):
            user, *rest = job[2].split(None, 1) if system else (me.pw_name, job[2])
            entry = _entry(at, job[1], "".join(rest), env | {"LOGNAME": me.pw_name}, vault)
            entry.options = {"tz": env.get("CRON_TZ") or tz, **options}
            if user != me.pw_name and not entry.why:
                entry.why = make_reason("transfer.other_user", user=user, me=me.pw_name)
            entries.append(entry)
        else:
            entries.append(Entry(at, "", why=make_reason("transfer.not_a_line")))
    return entries


def _entry(at: int, schedule: str, written: str, env: Mapping[str, str], vault: Vault) -> Entry:
    command, stdin = split_input(written)
    entry = Entry(at, name_for(command), " ".join(schedule.split()))
    if not command.strip() or re.match(r"[*?\d][\d*?,/-]*(\s|$)", command):  # a sixth field
        entry.why = make_reason("transfer.not_a_line")
    entry.runs(command.strip(), env["HOME"], stdin, env, vault)
    if stdin:
        entry.notes.append(make_reason("transfer.percent"))
    if env.get("MAILTO"):
        entry.notes.append(make_reason("transfer.no_mail"))
    if re.search(r"(?<![&>])&\s*$", command):
        entry.notes.append(make_reason("transfer.background"))
    return entry


def _has_users(first_words: Sequence[str]) -> bool:
    """`sync` and `mail` are accounts, but more often programs. One stray `root` decides nothing."""
    accounts = {account.pw_name for account in pwd.getpwall()}
    users = [word == "root" or (word in accounts and not shutil.which(word)) for word in first_words]
    return 2 * sum(users) >= len(users)


def split_input(written: str) -> tuple[str, str]:
    """The command ends at the first bare `%`. The rest is its standard input, with `%` for a newline."""
    command, *rest = re.split(r"\0", re.sub(r"(\\.)|%", lambda m: m[1] or "\0", written))
    stdin = re.sub(r"\\(.)", lambda m: "%" if m[1] == "%" else m[0], "\n".join(rest))
    return re.sub(r"\\([%\\])", r"\1", command), stdin + "\n" * bool(stdin and not stdin.endswith("\n"))


def name_for(command: str) -> str:
    """After the program that does the work: `cd /srv && nice python3 backup.py` is `backup`."""
    for part in re.split(r"&&|[;|]", command):
        words = [word for word in re.findall(r"""[^\s'"(){}]+""", part) if "=" not in word]
        names = [PurePath(word).name for word in words]
        if names and (names[0] or ".") not in _PRELUDES:
            for name in names:
                if not _WRAPPERS.fullmatch(name):
                    return job_name(PurePath(name).stem)
    return "cron-job"


def without(text: str, entries: Sequence[Entry]) -> str:
    """The crontab, with the lines that are now jobs commented out."""
    taken = {entry.at: entry.name for entry in entries if not entry.why}
    lines = enumerate(text.rstrip("\n").split("\n"), 1)
    return "".join(f"# cronbeat {taken[at]}: {line}\n" if at in taken else f"{line}\n" for at, line in lines)

"""Names an imported crontab line after the program that does its work."""

import re
from pathlib import PurePath

from bot.cli.transfer.imported import job_name

_EXAMINED = 2000  # characters at the start of a command
# Commands that only prepare for the one after them.
_PREPARING = {"cd", "test", "[", "[[", ".", "source", "export", "sleep", "set", "umask", "command", "if"}
# Programs that run another, with their flags, times and lock files.
_WRAPPER = re.compile(
    r"(ba|da|z)?sh|(python|php|perl|ruby|node)[\d.]*|env|exec|nice|ionice|nohup|sudo|runuser|timeout|flock"
    r"|chronic|then|-.*|\d+[smh]?|.*\.lock"
)
# Programs whose argument says what they do. They give the name only when they have none.
_TASK_RUNNERS = {"task", "manage.py", "django-admin", "artisan", "rake", "npm", "npx", "yarn", "uv", "poetry"}
_OTHER_USER = re.compile(r"\b(?:su|runuser)\s.*?(?<=\s)-c\s|\b(?:sudo|runuser)\s+(?:-\w\s+)*?-u\s+\S+")


def name_for(command: str) -> str:
    """Return a job name for a command: `cd /srv && nice python3 backup.py` gives `backup`."""
    for part in re.split(r"&&|[;|]", command[:_EXAMINED]):
        part = _OTHER_USER.sub(" ", re.split(r"[<>]", part)[0])
        words = [word for word in re.findall(r"""[^\s'"(){}]+""", part) if "=" not in word]
        names = [PurePath(word).name or "." for word in words]
        if names and names[0] not in _PREPARING and (program := _program(names)):
            return job_name(PurePath(program).stem)
    return "cron-job"


def _program(names: list[str]) -> str | None:
    runner = None
    for name in names:
        if name in _TASK_RUNNERS:
            runner = name
        elif not _WRAPPER.fullmatch(name) and not (runner and name == "run"):
            return name
    return runner

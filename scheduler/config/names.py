"""What jobs and skills may be called."""

import re
import unicodedata

from scheduler.reasons import Refusal

MAX_NAME = 64


def check_word(name: str) -> str:
    """Return a skill's or job's name with full-width letters made plain, or refuse it."""
    name = unicodedata.normalize("NFKC", name).strip()
    # Marks count as letters: Hindi and Thai cannot be written without them.
    spelled = all(c in "_-." or unicodedata.category(c)[0] in "LMN" for c in name)
    if not spelled or not name.strip(".") or name[0] == "-" or len(name) > MAX_NAME:
        raise Refusal("skill.bad_name", name=name[:100], limit=MAX_NAME)
    return name


def check_name(name: str) -> str:
    """Return a job's checked name. It must not read as anything else that a command takes in its place."""
    name = check_word(name)
    if re.fullmatch(r"all|here|test|[ta]?\d+", name, re.IGNORECASE):
        raise Refusal("skill.reserved_name", name=name)
    return name

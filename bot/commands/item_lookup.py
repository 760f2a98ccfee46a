"""Finds the items that someone means by a number or a name, as a reply has shown it."""

from collections.abc import Sequence

from bot.commands.parser import as_word
from bot.locales import hide_url_passwords
from bot.rendering.items import value_name
from scheduler.config import Skill
from storage.models import Item
from storage.queries import history

_COMPARED = 2000  # items, for a name that is not exactly any item's


def by_number(task_id: int, text: str) -> Item | None:
    """Return the failed item that the task's card gives this number."""
    number = as_word(text).removeprefix("#")
    is_number = number.isdecimal() and len(number) < 10
    return history.item_by_failure_number(task_id, int(number)) if is_number else None


def by_name(task_ids: Sequence[int], name: str, skill: Skill | None) -> list[Item]:
    """Return the items of this name, newest first.

    Replies shorten names and hide passwords, and a command's words lose their full-width signs and double
    spaces. So if no item has just this name, it is compared with what theirs would have become.
    """
    if found := history.items_named(task_ids, name):
        return found
    if not (typed := as_word(name)):
        return []
    alike = [
        value
        for value in history.item_values(task_ids, _COMPARED)
        if as_word(value_name(value, skill)) == typed
        or f"/{as_word(hide_url_passwords(value))}".endswith(f"/{typed}")
    ]
    return history.items_with_values(task_ids, alike)

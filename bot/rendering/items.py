"""An item in words: its name, and how far it has got."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence

from bot.locales import Translator, hide_url_passwords
from bot.reply import cut
from bot.views import checkpoint_name
from scheduler.config import Skill
from storage.models import Item
from storage.states import Stage

_LONGEST_NAME = 120


def item_name(item: Item, tr: Translator, skill: Skill | None = None) -> str:
    """Return what `value_name` calls an item. One with no value is named by its stage."""
    if item.stage is not Stage.STEPS or not item.value:
        return tr(f"task.stage_{item.stage}")
    return value_name(item.value, skill)


def value_name(value: str, skill: Skill | None) -> str:
    """Return a file's path in the skill's source, of another file only its name, or else the value."""
    if (path := path_in_source(value, skill)) != value:
        return cut(path, _LONGEST_NAME, keep_end=True)
    return cut(os.path.basename(value) if value.startswith("/") else hide_url_passwords(value), _LONGEST_NAME)


def distinct_names(items: Sequence[Item], tr: Translator, skill: Skill | None) -> dict[int, str]:
    """Return the names of items by ID.

    A file in the skill's source is named by its path there, since a namesake may not be among these items.
    Other files of one name get the folders in which they differ.
    """
    values = (item.value for item in items if item.stage is Stage.STEPS and item.value)
    by_value = names_by_value(values, skill)
    return {item.id: by_value.get(item.value) or item_name(item, tr) for item in items}


def names_by_value(values: Iterable[str], skill: Skill | None = None) -> dict[str, str]:
    """Return what `distinct_names` would call the items with these values."""
    names = {value: value_name(value, skill) for value in values}
    namesakes = defaultdict(list)
    for value in names:
        if value.startswith("/"):
            namesakes[os.path.basename(value)].append(value)
    for paths in namesakes.values():
        if len(paths) > 1:
            shared = os.path.commonpath(paths)
            for path in paths:
                if path_in_source(path, skill) == path:
                    names[path] = cut(os.path.relpath(path, shared), _LONGEST_NAME, keep_end=True)
    return names


def path_in_source(value: str, skill: Skill | None) -> str:
    """Return an item's value, less the source's folder."""
    if skill and skill.source and skill.source.dir:
        return value.removeprefix(f"{skill.source.dir}/")
    return value


def with_position(line: str, item: Item, tr: Translator) -> str:
    """Add to an item's line the step that it runs and the checkpoint that it has reached, if it has any."""
    facts = [line]
    if item.step:
        facts.append(tr("pipeline.at_step", step=item.step))
    if item.checkpoint:
        facts.append(tr("pipeline.past_checkpoint", step=checkpoint_name(item)))
    return " · ".join(filter(None, facts))

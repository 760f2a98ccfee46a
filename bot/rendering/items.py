"""An item in words: its name, and how far it has got."""

import os
from collections.abc import Sequence

from bot.locales import Translator
from bot.reply import cut
from bot.views import checkpoint_name
from storage.models import Item
from storage.states import Stage

_LONGEST_NAME = 120


def item_name(item: Item, tr: Translator) -> str:
    """Return an item's value, or of a file only its name. One with no value is named by its stage."""
    if item.stage is not Stage.STEPS or not item.value:
        return tr(f"task.stage_{item.stage}")
    return cut(os.path.basename(item.value) if item.value[0] == "/" else item.value, _LONGEST_NAME)


def distinct_names(items: Sequence[Item], tr: Translator) -> dict[int, str]:
    """Return the names of items by ID. Files of one name also get the folders in which they differ."""
    names = {item.id: item_name(item, tr) for item in items}
    files = [item for item in items if item.stage is Stage.STEPS and item.value.startswith("/")]
    for item in files:
        namesakes = {each.value for each in files if item_name(each, tr) == item_name(item, tr)}
        if len(namesakes) > 1:
            path = os.path.relpath(item.value, os.path.commonpath(list(namesakes)))
            names[item.id] = cut(path, _LONGEST_NAME, keep_end=True)
    return names


def with_position(line: str, item: Item, tr: Translator) -> str:
    """Add to an item's line the step that it runs and the checkpoint that it has reached, if it has any."""
    facts = [line]
    if item.step:
        facts.append(tr("pipeline.at_step", step=item.step))
    if item.checkpoint:
        facts.append(tr("pipeline.past_checkpoint", step=checkpoint_name(item)))
    return " · ".join(filter(None, facts))

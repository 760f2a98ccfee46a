"""An item in words: its name, and how far it has got."""

import os

from bot.locales import Translator
from bot.reply import cut
from bot.views import checkpoint_name
from storage.models import Item
from storage.states import Stage


def item_name(item: Item, tr: Translator) -> str:
    """Return an item's value, or of a file only its name. One with no value is named by its stage."""
    if item.stage is not Stage.STEPS or not item.value:
        return tr(f"task.stage_{item.stage}")
    return cut(os.path.basename(item.value) if item.value[0] == "/" else item.value, 120)


def with_position(line: str, item: Item, tr: Translator) -> str:
    """Add to an item's line the step that it runs and the checkpoint that it has reached, if it has any."""
    facts = [line]
    if item.step:
        facts.append(tr("pipeline.at_step", step=item.step))
    if item.checkpoint:
        facts.append(tr("pipeline.past_checkpoint", step=checkpoint_name(item)))
    return " · ".join(filter(None, facts))

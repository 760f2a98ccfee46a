"""Opens the home for a command."""

import time

from bot.declared import Declarations
from bot.settings import Settings, load
from scheduler.reasons import Refusal
from storage.db import database
from storage.migrations import open_database


def open_home() -> Settings:
    settings = load()
    open_database(settings.database, backups=settings.home / "backups", lease=settings.lease)
    return settings


def declarations_of(settings: Settings) -> Declarations:
    """A broken `cronbeat.toml` is only its `problem`, since `pause` and `doctor` must still work."""
    declarations = Declarations(settings)
    try:
        with database.guarded():
            declarations.refresh(time.time(), serving=False)
    except Refusal as refusal:
        declarations.problem = refusal.reason
    return declarations

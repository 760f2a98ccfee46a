"""Opens the home for a command."""

import time
from dataclasses import replace

from bot import service_reports
from bot.declared import Declarations
from bot.settings import Settings, load
from scheduler.reasons import Refusal
from storage.db import database
from storage.migrations import open_database


def open_home(*, serving: bool = False) -> Settings:
    """Load the settings and open the database. A command also learns which port CRONBEAT_PORT=0 became."""
    settings = load()
    open_database(settings.database, backups=settings.home / "backups", lease=settings.lease)
    if settings.port == 0 and not serving:
        return replace(settings, port=database.read(service_reports.local_port) or 0)
    return settings


def declarations_of(settings: Settings) -> Declarations:
    """Read `cronbeat.toml`. A broken one is only noted, since `pause` and `doctor` must still work."""
    declarations = Declarations(settings)
    try:
        with database.guarded():
            declarations.refresh(time.time(), serving=False)
    except Refusal as refusal:
        declarations.problem = refusal.reason
    return declarations

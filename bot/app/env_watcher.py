"""Takes in changes of `.env` while the process runs."""

import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from bot import envfile
from bot.channel_registry import CHANNELS
from bot.logs import mask_secrets
from bot.settings import VARIABLES, Settings, channel_values, load, variable
from scheduler.declared.watcher import PREFIX, SETTLE, FileStamp
from scheduler.log import log
from scheduler.reasons import Reason, Refusal, make_reason
from storage import outbox
from storage.db import database
from storage.messages import ServiceAlert


class EnvWatcher:
    """Passes on new values for `${KEY}`, and the chats' settings. The others stay as at the start."""

    def __init__(self, settings: Settings, on_change: Callable[[Settings], None]) -> None:
        self._at_start = self._settings = settings
        self._on_change = on_change
        self._in_effect = dict(settings.environ)  # the variables as the process now uses them
        self._path = settings.env_file
        self._handled: object = "not yet"  # the file may have changed since the settings were loaded
        self._broken: Reason | None = None
        self._restart_needed: list[str] = []

    def problems(self) -> list[Reason]:
        """Return what `status` should say: that an edit is broken, or that settings need a restart."""
        found = [self._broken] if self._broken else []
        if self._restart_needed:
            found.append(make_reason("service.restart_needed", keys=self._restart_needed))
        return found

    def refresh(self) -> None:
        """Read the file if it has changed. A broken edit leaves the last good values, and alerts once."""
        stamp = FileStamp.of(self._path)
        if stamp == self._handled:
            return
        time.sleep(SETTLE)
        if stamp != FileStamp.of(self._path):
            return
        try:
            self._adopt(self._load())
            self._broken = None
        except Refusal as refusal:
            problem = make_reason("service.env_last_good", why=refusal.reason)
            if problem != self._broken:
                with database.transaction():
                    outbox.post(ServiceAlert(problem), time.time())
            self._broken = problem
        self._handled = stamp

    def _load(self) -> Settings:
        """Load the settings again. A file that had values and is now empty or gone counts as broken."""
        process_environ = self._at_start.process_environ
        if not envfile.read(self._path):
            if self._settings.environ.keys() - process_environ.keys():
                raise Refusal("service.env_empty", file=str(self._path))
            return self._settings
        return load(process_environ)

    def _adopt(self, loaded: Settings) -> None:
        """Pass on what can change while the process runs, and note the keys that need a restart."""
        new, chat_values = dict(loaded.environ), self._chat_values(loaded)
        self._in_effect |= {key: new.get(key, "") for key in map(variable, chat_values)}
        old = self._in_effect
        changed = [
            key for key in sorted({*old, *new}) if old.get(key, "").strip() != new.get(key, "").strip()
        ]
        self._restart_needed = [key for key in changed if key in VARIABLES or key.upper().startswith(PREFIX)]
        # Steps' output is masked by what `environ` holds, and a replaced secret works until the restart.
        used = dict.fromkeys((*self._at_start.secrets, *self._settings.secrets))
        replaced = [secret for secret in used if secret not in loaded.secrets]
        new |= {f"CRONBEAT_SECRET_{number}": secret for number, secret in enumerate(replaced, 1)}
        if new != self._settings.environ:
            mask_secrets(loaded)
            self._settings = replace(self._settings, environ=new, **chat_values)
            self._on_change(self._settings)
            log(".env read", restart_needed=self._restart_needed or None)

    def _chat_values(self, loaded: Settings) -> dict[str, Any]:
        """Return the settings of each channel that is on and can take them without a restart.

        One with its optional secrets takes events over HTTP, and the server's routes are fixed at the start.
        """
        values: dict[str, Any] = {}
        for name, spec in CHANNELS.items():
            over_http = any(
                getattr(each, key) for each in (self._settings, loaded) for key in spec.optional_secrets
            )
            if getattr(loaded, spec.id_setting) and not over_http:
                values |= channel_values(loaded, name)
        return values

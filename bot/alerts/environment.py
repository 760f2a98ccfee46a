"""What the alerts need from the process that they run in."""

from collections.abc import Callable, Mapping
from typing import Protocol

from bot.alerts.render import Renderer
from bot.channels.base import Channel
from bot.locales import Translator
from bot.settings import Settings
from scheduler.config import Catalog
from storage.db.store import Store


class Environment(Protocol):
    @property
    def settings(self) -> Settings: ...

    @property
    def catalog(self) -> Catalog: ...

    @property
    def store(self) -> Store: ...

    @property
    def channels(self) -> Mapping[str, Channel]: ...

    @property
    def now(self) -> Callable[[], float]: ...


def translator(environment: Environment) -> Translator:
    """Return the translator for messages that nobody asked for, which have the service's language."""
    return Translator(environment.settings.lang, environment.settings.tz, environment.now())


def renderer_for(environment: Environment) -> Renderer:
    return Renderer(environment.settings, environment.catalog, translator(environment))

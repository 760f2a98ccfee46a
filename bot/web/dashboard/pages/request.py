"""The request that every page is made from."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from bot.locales import Translator
from bot.runtime import Runtime
from bot.web.base import parse_number
from bot.web.dashboard.visitors import Visitor
from scheduler.definitions import options_of
from storage.models import Job

Values = dict[str, Any]


@dataclass(frozen=True)
class PageRequest:
    """Who asks for a page, in which language, and with what arguments."""

    runtime: Runtime
    visitor: Visitor | None  # None for someone with only a task's link
    tr: Translator
    arguments: Mapping[str, str]  # the path's parts, and the query

    @property
    def is_admin(self) -> bool:
        return self.visitor is not None and self.visitor.admin

    def number(self, name: str) -> int:
        return parse_number(self.arguments.get(name, ""))

    def tr_for(self, job: Job) -> Translator:
        return self.tr.in_zone(options_of(job, self.runtime.catalog).tz)

"""The request that every page is made from."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from bot.alerts.render import Renderer
from bot.locales import Translator
from bot.reply import Reply
from bot.runtime import Runtime
from bot.web.base import task_number
from bot.web.dashboard.visitors import Visitor
from scheduler.jobs import options_of
from storage import outbox
from storage.models import Job

Values = dict[str, Any]


@dataclass(frozen=True)
class PageRequest:
    """Who asks for a page, in which language, and with what arguments."""

    runtime: Runtime
    visitor: Visitor | None  # None for someone with only a task's link
    tr: Translator
    arguments: Mapping[str, str]  # the path's parts, and the query

    def number(self, name: str) -> int:
        return task_number(self.arguments.get(name, ""))

    def tr_for(self, job: Job) -> Translator:
        return self.tr.in_zone(options_of(job, self.runtime.catalog).tz)

    def rendered(self, alert: outbox.Message) -> Reply:
        """Return an alert as a chat gets it, without the `ack` button once it is acknowledged."""
        reply = Renderer(self.runtime.settings, self.runtime.catalog, self.tr).render(alert).reply
        if not alert.acked_at:
            return reply
        done = self.tr("alert.do_ack", id=alert.label)
        kept = [
            replace(part, buttons=[b for b in part.buttons if b.command != done]) for part in reply.sections
        ]
        return replace(reply, sections=kept)

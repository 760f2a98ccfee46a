"""The page about the service's own parts: workers, resources, chat links, and the targets of alerts."""

from typing import NamedTuple

from bot.alerts import targets
from bot.channel_registry import CHANNELS
from bot.rendering import resources
from bot.rendering.buttons import button
from bot.reply import Button
from bot.runtime import Runtime
from bot.web.dashboard.pages.request import PageRequest, Values
from scheduler.worker import leases
from storage.outbox import deliveries, subscriptions
from storage.outbox.models import Target
from storage.queries import dashboard, history

_MOST_TARGETS = 50


class ShownTarget(NamedTuple):
    name: str
    description: str
    row: Target | None  # None until something has been sent to it
    next_try: float | None  # None if no message waits for it
    test: Button


def read(request: PageRequest) -> Values:
    runtime = request.runtime
    every = _targets(request)
    return {
        "health": runtime.health(),
        "unused_parts": _unused_parts(runtime),
        "workers": leases.alive(),
        "busy": dashboard.attempts_by_worker(),
        "resources": resources.usage(runtime.catalog, request.tr, lambda _: True),
        "links": runtime.links(),
        "targets": every[:_MOST_TARGETS],
        "more_targets": len(every[_MOST_TARGETS:]),
        "buttons": [button(request.tr, verb) for verb in ("status", "skills", "doctor")],
    }


def _unused_parts(runtime: Runtime) -> list[str]:
    """Return the background parts that count as healthy only because they have nothing to do."""
    has_chat = any(name in CHANNELS for name in runtime.channels)  # the terminal is a channel too
    is_set_up = {"links": has_chat, "ping": bool(runtime.settings.ping_url)}
    return [part for part, is_used in is_set_up.items() if not is_used]


def describe_urls(request: PageRequest) -> dict[str, str]:
    """Return, by target, the host and the entry of every alert URL."""
    runtime = request.runtime
    described = targets.describe_urls(
        history.job_summaries(), runtime.settings, runtime.catalog, with_hosts=request.is_admin
    )
    return {name: request.tr.of(reason) for name, reason in described.items()}


def _targets(request: PageRequest) -> list[ShownTarget]:
    """Return the targets that fail, then the other URLs and the chats that asked for alerts."""
    runtime, tr = request.runtime, request.tr
    urls, queues = describe_urls(request), deliveries.queues()
    failing = [each.name for each in targets.failing_targets(runtime.settings, runtime.catalog)]
    return [
        ShownTarget(
            name,
            urls.get(name, name),
            Target.fetch(name),
            queues[name].next_try if name in queues else None,
            button(tr, "alerts", "test", name, label="web_alerts.test_alerts"),
        )
        for name in dict.fromkeys([*failing, *urls, *subscriptions.all_chats()])
    ]

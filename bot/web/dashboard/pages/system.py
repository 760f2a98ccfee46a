"""The page about the service's own parts."""

from bot.alerts.targets import failing_targets
from bot.rendering.buttons import button
from bot.runtime import Runtime
from bot.web.dashboard.pages.request import PageRequest, Values
from scheduler.worker import leases
from storage import key_values
from storage.queries import dashboard


def read(request: PageRequest) -> Values:
    return {
        "health": request.runtime.health(),
        "workers": leases.alive(),
        "busy": dashboard.attempts_by_worker(),
        "links": chat_links(request.runtime),
        "failing": failing_targets(request.runtime.settings, request.runtime.catalog),
        "buttons": [button(request.tr, verb) for verb in ("status", "skills", "doctor")],
    }


def chat_links(runtime: Runtime) -> Values:
    return {name: link for name, link in key_values.with_prefix("link.").items() if name in runtime.channels}

"""The page of alerts."""

from bot.rendering.buttons import button
from bot.web.dashboard.pages.request import PageRequest, Values
from storage import outbox
from storage.queries import dashboard


def read(request: PageRequest) -> Values:
    """Show the alerts that wait for an answer, then the newest of the rest."""
    waiting = dashboard.unanswered(request.tr.now)
    shown = dict.fromkeys([*waiting[:50], *outbox.alerts(30)])
    buttons = [button(request.tr, "alerts", "test", label="web_alerts.test_alerts")]
    if len(waiting) > 1:
        buttons.append(button(request.tr, "ack", "all", label="alert.ack_all"))
    return {
        "alerts": [
            (each, request.rendered(each), each in waiting, outbox.deliveries_of(each.id)) for each in shown
        ],
        "buttons": buttons,
    }

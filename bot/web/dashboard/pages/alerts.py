"""The page of alerts, and an alert as any page shows it."""

import re
from dataclasses import replace
from typing import NamedTuple

from bot.alerts import targets
from bot.alerts.render import Renderer
from bot.locales import Translator
from bot.rendering.buttons import button
from bot.reply import Button, Reply
from bot.web.dashboard.pages.request import PageRequest, Values
from bot.web.dashboard.paging import Paging, address
from storage import measurements, outbox, people
from storage.messages import MessageKind
from storage.outbox import Delivery, Message, messages, snoozes
from storage.queries import alert_pages, dashboard, history, progress, task_pages
from storage.queries.alert_pages import AlertSearch

ALERTS_A_PAGE = 20
_KINDS = {
    "all": outbox.ALERTS,
    "trouble": outbox.TROUBLE,
    "unusual": (MessageKind.UNUSUAL,),
    "recovered": (MessageKind.RECOVERED,),
    "service": (MessageKind.SERVICE,),
}


class ShownAlert(NamedTuple):
    alert: Message
    reply: Reply  # as a chat gets it
    is_open: bool  # it asks for an answer
    buttons: list[Button]
    acked_by: str
    snoozed_until: float


def read(request: PageRequest) -> Values:
    """Show one page of alerts. Unless a filter is chosen, those are the ones that wait, if any do."""
    arguments, tr = request.arguments, request.tr
    typed = arguments.get("q", "").strip()
    search = _search(typed)
    every_waiting = dashboard.unanswered(tr.now)
    waiting = [each for each in every_waiting if search.fits(each)]
    chosen = arguments.get("show", "")
    if chosen not in ("waiting", *_KINDS):
        chosen = "waiting" if waiting and not typed else "all"
    total = len(waiting) if chosen == "waiting" else alert_pages.count(_KINDS[chosen], search)
    paging = Paging("alerts", {**arguments, "show": chosen}, total, ALERTS_A_PAGE)
    if chosen == "waiting":
        found = paging.page_of(waiting)
    else:
        found = alert_pages.newest(_KINDS[chosen], search, paging.window)
    buttons = [button(tr, "alerts", "test", label="web_alerts.test_alerts")]
    if len(every_waiting) > 1:
        buttons.append(button(tr, "ack", "all", label="alert.ack_all"))
    return {
        "filters": [
            (
                name,
                address("alerts", arguments, show=name, page=None),
                len(waiting) if name == "waiting" else None,
            )
            for name in ("waiting", *_KINDS)
        ],
        "chosen": chosen,
        "q": typed,
        "paging": paging,
        "alerts": [(shown(request, each), _deliveries(request, each)) for each in found],
        "buttons": buttons,
    }


def _search(typed: str) -> AlertSearch:
    """Read what was typed as an alert's ID, a task's ID, or a piece of a job's name."""
    if not typed:
        return AlertSearch()
    if found := re.fullmatch(r"([at])([0-9]{1,18})", typed.lower()):
        return AlertSearch(alert_id=int(found[2])) if found[1] == "a" else AlertSearch(task_id=int(found[2]))
    every = history.job_summaries(removed_too=True)
    return AlertSearch({each.id for each in every if typed.casefold() in each.name.casefold()})


def shown(request: PageRequest, alert: Message) -> ShownAlert:
    """Return an alert with those of its buttons that would still do something."""
    runtime, tr = request.runtime, request.tr
    reply = Renderer(runtime.settings, runtime.catalog, tr).render(alert).reply
    if alert.kind == MessageKind.SERVICE:
        is_open = dashboard.is_service_alert_open(alert)
        buttons = answer_buttons(tr, alert.label) if is_open else []
        reply = _with_target_described(request, alert, reply)
    elif alert.kind == MessageKind.UNUSUAL:
        is_open = _is_still_unusual(alert)
        buttons = _chat_buttons(reply, alert, tr) if is_open else []
    else:
        is_current = outbox.is_current(alert)
        is_open = is_current and not alert.acked_at
        buttons = answer_buttons(tr, alert.label) if is_open else []
        if is_current and not _is_dealt_with(alert):
            buttons += _chat_buttons(reply, alert, tr)
    acked_by = tr.person(people.name_of(alert.acked_by)) if alert.acked_by else ""
    return ShownAlert(alert, reply, is_open, buttons, acked_by, snoozes.end_of(alert.id) if is_open else 0)


def answer_buttons(tr: Translator, label: str) -> list[Button]:
    """Return Acknowledge and Snooze, for an alert's ID or for that of a reminder's task."""
    return [
        button(tr, "ack", label, label="alert.ack"),
        button(tr, "snooze", label, "1h", label="web_alerts.snooze"),
    ]


def _chat_buttons(reply: Reply, alert: Message, tr: Translator) -> list[Button]:
    """Return the alert's buttons in a chat, less Acknowledge and those for which the page has links."""
    task = f"T{alert.task_id}"
    left_out = {button(tr, verb, task).command for verb in ("logs", "task")}
    left_out.add(button(tr, "ack", alert.label).command)
    return [each for part in reply.sections for each in part.buttons if each.command not in left_out]


def _is_dealt_with(alert: Message) -> bool:
    """Tell whether every failed item of the alert's task has been ignored."""
    return bool(alert.task_id and progress.has_only_ignored_failures(alert.task_id))


def _is_still_unusual(alert: Message) -> bool:
    """Tell whether held output still waits, or else whether nobody has called the finding normal."""
    if alert.data.get("held_until"):
        return bool(task_pages.question(alert.task_id or 0, alert.data["question"]))
    measured = measurements.get(alert.data.get("silent_after") or alert.task_id or 0)
    return bool(measured) and not alert.acked_at


def _deliveries(request: PageRequest, alert: Message) -> list[tuple[Delivery, str]]:
    """Return the alert's deliveries, each with its target in words."""
    return [(each, _describe(request, each.target, each)) for each in outbox.deliveries_of(alert.id)]


def _with_target_described(request: PageRequest, alert: Message, reply: Reply) -> Reply:
    """Put a failing target's host and entry in the place of its name. A chat is told only the name."""
    if not (target := alert.data.get("about")):
        return reply
    described = _describe(request, target, alert)
    sections = [replace(part, text=part.text.replace(target, described)) for part in reply.sections]
    return replace(reply, sections=sections)


def _describe(request: PageRequest, target: str, row: Message | Delivery) -> str:
    runtime, job = request.runtime, messages.job_of(row)
    urls = targets.describe_urls(
        [job] if job else [], runtime.settings, runtime.catalog, with_hosts=request.is_admin
    )
    return request.tr.of(urls[target]) if target in urls else target

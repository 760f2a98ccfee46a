"""Where a message goes. A target is a chat, named `channel:id`, or a URL, named as `addresses.py` says."""

from collections.abc import Iterable, Sequence
from enum import StrEnum

from bot import views
from bot.alerts import addresses
from bot.alerts.addresses import Address
from bot.channel_registry import channel_of
from bot.settings import Settings
from scheduler.config import Catalog
from scheduler.definitions import options_of
from scheduler.reasons import Reason, make_reason
from storage import jobs
from storage.models import Job
from storage.outbox import deliveries, subscriptions
from storage.outbox.models import Target
from storage.queries.history import JobSummary

TERMINAL = "terminal"  # the channel that is shown every message, and so is nobody's target


class TargetKind(StrEnum):
    CHAT = "chat"  # reached through one of our channels, so it has buttons and mentions
    PROGRAM = addresses.PROGRAM_LABEL  # it gets JSON, and no summaries, reminders or quiet hours
    PUSH = "push"  # a group robot or a push service: people read it, but cannot answer


def kind_of(target: str) -> TargetKind:
    """Return a target's kind. This is the only place that reads it from the name."""
    if ":" in target:
        return TargetKind.CHAT
    return TargetKind.PROGRAM if target.rpartition("-")[0] == TargetKind.PROGRAM else TargetKind.PUSH


def urls_for(job: Job | None, settings: Settings, catalog: Catalog) -> dict[str, Address]:
    """Return, by target, the URLs that get every alert and those of this job."""
    own = options_of(job, catalog).alert_urls if job else ()
    found = (addresses.read(url, settings.environ) for url in (*settings.alert_urls, *own))
    return {each.name: each for each in found}


def is_sendable_chat(chat: str) -> bool:
    return kind_of(chat) is TargetKind.CHAT and channel_of(chat) != TERMINAL


def for_notices(job: Job | None, catalog: Catalog) -> list[str]:
    """Return the job's own chats or, if it has none, those that asked for its alerts."""
    return _own_chats(job, catalog) or subscriptions.chats_for(job)


def for_alerts(job: Job | None, settings: Settings, catalog: Catalog) -> list[str]:
    """Return the targets of a job's alerts or, with no job, of those about the service."""
    found = [*_own_chats(job, catalog), *subscriptions.chats_for(job), *urls_for(job, settings, catalog)]
    return list(dict.fromkeys(found))


def for_private_notices(job: Job | None, settings: Settings, catalog: Catalog) -> list[str]:
    """Return those targets of a job's alerts that are known to reach one person, and no group."""
    direct = subscriptions.direct_chats()
    chats = [chat for chat in subscriptions.chats_for(job) if chat in direct]
    return [*chats, *(name for name, each in urls_for(job, settings, catalog).items() if each.is_personal)]


def every_target(settings: Settings, catalog: Catalog, named: Sequence[Job]) -> dict[str, int | None]:
    """Return all targets, or these jobs'. Each has the ID of a job by which the sender can find its URL."""
    found: dict[str, int | None] = dict.fromkeys(urls_for(None, settings, catalog))
    if not named:
        found |= dict.fromkeys(subscriptions.all_chats())
    for job in named or jobs.live():
        found |= dict.fromkeys(for_alerts(job, settings, catalog), job.id)
    return found


def failing_targets(settings: Settings, catalog: Catalog) -> list[Target]:
    """Return the targets that fail, but not those that are gone, as a URL is once its key was mended."""
    failing = deliveries.failing_targets()
    current = every_target(settings, catalog, ()) if failing else {}
    return [target for target in failing if target.name in current]


def describe_urls(
    owners: Iterable[Job | JobSummary], settings: Settings, catalog: Catalog, *, with_hosts: bool
) -> dict[str, Reason]:
    """Return, by target, the entry that holds each URL of the settings and of these jobs.

    Hosts are only for admins, since some services keep their key in a subdomain.
    """
    lists: dict[tuple[str, ...], str | None] = {settings.alert_urls: None}  # each with a job that has it
    for job in owners:
        lists.setdefault(catalog.options(job.skill, job.options).alert_urls, job.name)
    described: dict[str, Reason] = {}
    for urls, job_name in lists.items():
        for number, url in enumerate(urls, 1):
            address = addresses.read(url, settings.environ)
            code = "web_alerts.url_of_job" if job_name else "web_alerts.url_of_settings"
            host = (address.host or address.label) if with_hosts else address.name
            described.setdefault(address.name, make_reason(code, host=host, n=number, job=job_name))
    return described


def _own_chats(job: Job | None, catalog: Catalog) -> list[str]:
    return [chat for chat in views.chats_of(job, catalog) if is_sendable_chat(chat)] if job else []

"""Prometheus metrics, read from the database at each scrape, so that any `serve` gives the same figures."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from prometheus_client import ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from bot.alerts.targets import failing_targets
from bot.runtime import Runtime
from scheduler.worker import leases
from storage.queries import dashboard, history
from storage.states import OPEN_STATUSES, TaskStatus

MOST_JOBS = 200  # that get series of their own
_OPEN = [status for status in TaskStatus if status in OPEN_STATUSES]
_ENDED = [status for status in TaskStatus if status not in OPEN_STATUSES]


def render(runtime: Runtime) -> bytes:
    return generate_latest(_Scrape(runtime))


@dataclass
class _Scrape:
    runtime: Runtime

    def collect(self) -> Iterator[Metric]:
        """Yield every metric, read afresh from the database and from this process."""
        runtime, now = self.runtime, self.runtime.now()
        yield from _service_metrics(runtime)
        yield from _task_metrics(now)
        yield from _alert_metrics(runtime, now)
        yield from _job_metrics(now)
        yield from ProcessCollector(registry=None).collect()


def _service_metrics(runtime: Runtime) -> Iterator[Metric]:
    yield _gauge("healthy", "1 while this part of this process works", runtime.health(), "part")
    links = {name: link["state"] == "up" for name, link in runtime.links().items()}
    yield _gauge("link_up", "1 while the chat link is up", links, "channel")
    workers = leases.alive()
    yield _gauge("workers", "Live worker processes", len(workers))
    yield _gauge("worker_slots", "Attempts that they can run at once", sum(each.slots for each in workers))
    yield _gauge("attempts_running", "Attempts under way", sum(dashboard.attempts_by_worker().values()))


def _task_metrics(now: float) -> Iterator[Metric]:
    yield CounterMetricFamily("cronbeat_tasks", "Tasks ever made", dashboard.newest_task_id())
    found, ended = dashboard.open_by_status(), dashboard.ended_by_status(now - 3600)
    totals = {status: found.get(status, dashboard.OpenTotals()) for status in _OPEN}
    open_counts = {status.value: totals[status].tasks for status in _OPEN}
    yield _gauge("tasks_open", "Tasks that have not ended", open_counts, "status")
    ended_counts = {status.value: ended.get(status, 0) for status in _ENDED}
    yield _gauge("tasks_last_hour", "Tasks that ended in the last hour", ended_counts, "status")
    yield _gauge("items_left", "Items pending or running", sum(each.items_left for each in found.values()))
    oldest_queued = totals[TaskStatus.QUEUED].created_at or now
    yield _gauge("queue_age_seconds", "Age of the oldest queued task", now - oldest_queued)
    oldest_heartbeat = min(each.last_heartbeat or now for each in totals.values())
    yield _gauge("heartbeat_age_seconds", "The longest silence of a working task", now - oldest_heartbeat)


def _alert_metrics(runtime: Runtime, now: float) -> Iterator[Metric]:
    yield _gauge("alerts_unacknowledged", "Alerts that wait for a human", len(dashboard.unanswered(now)))
    failing = failing_targets(runtime.settings, runtime.catalog)
    yield _gauge("alert_targets_failing", "Chats and URLs that messages do not reach", len(failing))


def _job_metrics(now: float) -> Iterator[Metric]:
    jobs = history.job_summaries()
    paused = Counter(job.paused_until > now for job in jobs)
    yield _gauge("jobs", "Jobs", {"active": paused[False], "paused": paused[True]}, "state")
    trouble_first = sorted(jobs, key=lambda job: not job.in_trouble)
    in_trouble = {job.name: job.in_trouble for job in trouble_first[:MOST_JOBS]}
    about = "1 if it alerted since its last success, or its last firing did not run"
    yield _gauge("job_ailing", about, in_trouble, "name")


def _gauge(name: str, about: str, values: float | Mapping[str, float], label: str = "") -> Metric:
    if not isinstance(values, Mapping):
        return GaugeMetricFamily(f"cronbeat_{name}", about, values)
    family = GaugeMetricFamily(f"cronbeat_{name}", about, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family

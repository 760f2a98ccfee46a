"""Prometheus metrics, read from the database at each scrape, so that any `serve` gives the same figures."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from prometheus_client import ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from bot.alerts.targets import failing_targets
from bot.runtime import Runtime
from scheduler.worker import leases
from storage import key_values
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
        yield _gauge("healthy", "1 while this part of this process works", runtime.health(), "part")
        links = {name: link["state"] == "up" for name, link in key_values.with_prefix("link.").items()}
        links = {name: up for name, up in links.items() if name in runtime.channels}
        yield _gauge("link_up", "1 while the chat link is up", links, "channel")

        workers = leases.alive()
        yield _gauge("workers", "Live worker processes", len(workers))
        yield _gauge(
            "worker_slots", "Attempts that they can run at once", sum(each.slots for each in workers)
        )
        yield _gauge("attempts_running", "Attempts under way", sum(dashboard.attempts_by_worker().values()))

        yield CounterMetricFamily("cronbeat_tasks", "Tasks ever made", dashboard.newest_task_id())
        found, ended = dashboard.open_by_status(), dashboard.ended_by_status(now - 3600)
        unended = {status: found.get(status, dashboard.OpenTotals()) for status in _OPEN}
        yield _gauge(
            "tasks_open", "Tasks that have not ended", {s: unended[s].tasks for s in _OPEN}, "status"
        )
        yield _gauge(
            "tasks_last_hour",
            "Tasks that ended in the last hour",
            {s: ended.get(s, 0) for s in _ENDED},
            "status",
        )
        yield _gauge(
            "items_left", "Items pending or running", sum(each.items_left for each in found.values())
        )
        yield _gauge(
            "queue_age_seconds",
            "Age of the oldest queued task",
            now - (unended[TaskStatus.QUEUED].created_at or now),
        )
        beat = min(each.last_heartbeat or now for each in unended.values())
        yield _gauge("heartbeat_age_seconds", "The longest silence of a working task", now - beat)

        yield _gauge("alerts_unacknowledged", "Alerts that wait for a human", len(dashboard.unanswered(now)))
        yield _gauge(
            "alert_targets_failing",
            "Chats and URLs that messages do not reach",
            len(failing_targets(runtime.settings, runtime.catalog)),
        )

        jobs = history.job_summaries()
        paused = Counter(job.paused_until > now for job in jobs)
        yield _gauge("jobs", "Jobs", {"active": paused[False], "paused": paused[True]}, "state")
        named = {
            job.name: job.in_trouble for job in sorted(jobs, key=lambda job: not job.in_trouble)[:MOST_JOBS]
        }
        yield _gauge(
            "job_ailing",
            "1 if it alerted since its last success, or its last firing did not run",
            named,
            "name",
        )
        yield from ProcessCollector(registry=None).collect()


def _gauge(name: str, about: str, values: float | Mapping[str, float], label: str = "") -> Metric:
    if not isinstance(values, Mapping):
        return GaugeMetricFamily(f"cronbeat_{name}", about, values)
    family = GaugeMetricFamily(f"cronbeat_{name}", about, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family

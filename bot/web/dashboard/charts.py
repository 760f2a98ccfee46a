"""The geometry of the charts, in percent of their width or height, so that they fit any screen."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from statistics import median
from typing import NamedTuple
from zoneinfo import ZoneInfo

from scheduler.config import Catalog
from scheduler.definitions import options_of, schedule_of
from scheduler.lifecycle import delays
from scheduler.reasons import Refusal
from scheduler.schedules import Schedule
from storage.models import Job
from storage.queries import dashboard, job_lists
from storage.queries.dashboard import Run
from storage.states import TaskStatus

DAY, SLOT = 86400, 1800
SLOTS = 2 * DAY // SLOT
LANES = 10
# Past these the timeline is partial, and says so. They keep the overview quick with thousands of jobs.
MOST_JOBS, _MOST_RUNS, _MOST_DUE_TIMES = 200, 5000, 3000
# From mild to severe. `avoided`, `planned` and `overrun` exist only in charts.
# A status not listed is the worst.
_SEVERITY = (
    "avoided",
    "planned",
    TaskStatus.SUCCEEDED,
    TaskStatus.CANCELLED,
    TaskStatus.QUEUED,
    TaskStatus.RUNNING,
    TaskStatus.SKIPPED,
    TaskStatus.MISSED,
    "overrun",
    TaskStatus.PARTIAL,
)
Span = tuple[float, float, str]  # start, end, status


class Mark(NamedTuple):
    x: float
    width: float
    status: str
    at: float
    size: float  # seconds, or tasks at once


@dataclass
class Timeline:
    load: list[Mark]  # the most tasks at once in each half hour
    lanes: list[tuple[Job, list[Mark]]]
    more: int  # jobs that count in the load and have no lane
    ticks: list[tuple[float, str]]
    partial: bool

    @property
    def statuses(self) -> list[str]:
        """Those that its lanes show, for the legend."""
        return sorted({mark.status for _, marks in self.lanes for mark in marks}, key=_severity)


def timeline(jobs: Sequence[Job], catalog: Catalog, now: float) -> Timeline:
    """Chart the last day as it went, and the next as it will go if each job takes its usual time."""
    ended = job_lists.ended_since([job.id for job in jobs], now - DAY, _MOST_RUNS)
    under_way = [Run(*(getattr(task, name) for name in Run._fields)) for task in dashboard.under_way(1000)]
    runs: dict[int, list[Run]] = defaultdict(list)
    for run in (*ended, *under_way):
        runs[run.job_id].append(run)
    spans: dict[Job, list[Span]] = {}
    due_times: dict[Schedule, list[float]] = {}
    room = _MOST_DUE_TIMES
    for job in jobs:
        options = options_of(job, catalog)
        spans[job] = [span for run in runs[job.id] for span in _spans(run, options.window or 0, now)]
        if not catalog.find(job.skill):  # it cannot run
            continue
        with suppress(Refusal):
            if (schedule := schedule_of(job, catalog)) not in due_times:
                due_times[schedule] = list(_due_times_to_draw(schedule, now)) if room > 0 else []
                room -= len(due_times[schedule])
            took = [run.seconds(now) for run in runs[job.id] if run.started_at and run.finished_at]
            usual = median(took or [0])
            resumes = job.pause_ends(now) or 0
            coming = [due for due in due_times[schedule] if due > resumes][job.skips_left :]
            starts = {delays.window_end(options, catalog, due) or due for due in coming}
            spans[job] += [(start, start + usual, "planned") for start in starts if start < now + DAY]
    shown = sorted(filter(spans.get, jobs), key=lambda job: _lane_rank(job, spans[job]), reverse=True)
    lanes = [(job, _marks([*spans[job], *_avoided(job, catalog, now)], now)) for job in shown[:LANES]]
    own_work = [span for job in shown if not job.is_monitor for span in spans[job]]
    partial = len(ended) == _MOST_RUNS or room <= 0
    return Timeline(_load(own_work, now), lanes, len(shown) - len(lanes), _ticks(now, catalog.tz), partial)


def _spans(run: Run, window: float, now: float) -> Iterator[Span]:
    if not run.started_at:
        yield run.scheduled_at, run.scheduled_at, run.status
        return
    end = run.finished_at or now
    yield run.started_at, end, run.status
    if 0 < window < end - run.started_at:
        yield run.started_at + window, end, "overrun"


def _avoided(job: Job, catalog: Catalog, now: float) -> Iterator[Span]:
    """Yield the job's `avoid` windows, as far as they lie in the chart."""
    with suppress(Refusal):
        windows = delays.windows_of(options_of(job, catalog), catalog)
        start: float | None = now - DAY
        while start is not None and start < now + DAY:
            if end := windows.end_of(start):
                yield start, end, "avoided"
            start = windows.next_start(end or start)


def _due_times_to_draw(schedule: Schedule, now: float) -> Iterator[float]:
    """Yield the first due time of each half hour, which is all that can be drawn."""
    after = now
    while (due := schedule.next(after)) is not None and due < now + DAY:
        yield due
        after = (due // SLOT + 1) * SLOT - 0.001


def _severity(status: str) -> int:
    return _SEVERITY.index(status) if status in _SEVERITY else len(_SEVERITY)


def _lane_rank(job: Job, spans: list[Span]) -> tuple[bool, bool, bool, float]:
    """Rank a job for a lane: first those that alert, then those that run, had trouble, or take longest."""
    running = any(status == TaskStatus.RUNNING for _, _, status in spans)
    trouble = any(_severity(status) >= _severity(TaskStatus.SKIPPED) for _, _, status in spans)
    return job.alerting, running, trouble, max(end - start for start, end, _ in spans)


def _x(at: float, now: float) -> float:
    return round(min(max((at - now + DAY) / (2 * DAY), 0), 1) * 100, 2)


def _marks(spans: list[Span], now: float) -> list[Mark]:
    """Return one mark for each status in a half hour. The most severe come last, to be drawn on top."""
    longest = {
        (start // SLOT, status): (start, end, status) for start, end, status in sorted(spans, key=_length)
    }
    return [
        Mark(_x(start, now), max(round(_x(end, now) - _x(start, now), 2), 0.45), status, start, end - start)
        for start, end, status in sorted(longest.values(), key=lambda span: _severity(span[2]))
    ]


def _length(span: Span) -> float:
    return span[1] - span[0]


def _load(spans: Iterable[Span], now: float) -> list[Mark]:
    """Return a bar for each half hour, with the most tasks that run at once in it."""
    changes: dict[float, int] = defaultdict(int)
    for start, end, status in spans:
        if status not in ("overrun", TaskStatus.SKIPPED, TaskStatus.MISSED):
            changes[start] += 1
            changes[max(end, start + 0.001)] -= 1
    first = int((now - DAY) // SLOT + 1) * SLOT
    edges = range(first, first + (SLOTS - 1) * SLOT, SLOT)
    peaks, at_once = dict.fromkeys(edges, 0), 0
    for at in sorted({*changes, *edges}):
        at_once += changes[at]
        if (edge := int(at // SLOT) * SLOT) in peaks:
            peaks[edge] = max(peaks[edge], at_once)
    width = round(80 / SLOTS, 2)
    return [
        Mark(_x(at, now), width, "planned" if at > now else "info", at, n) for at, n in peaks.items() if n
    ]


def _ticks(now: float, tz: str) -> list[tuple[float, str]]:
    """Return a tick for every sixth local hour. In some zones that is a quarter past or to a UTC hour."""
    quarters = range(int(now - DAY) // 900 * 900 + 900, int(now + DAY), 900)
    clocks = ((at, f"{datetime.fromtimestamp(at, ZoneInfo(tz)):%H:%M}") for at in quarters)
    return [(_x(at, now), clock) for at, clock in clocks if clock in ("00:00", "06:00", "12:00", "18:00")]

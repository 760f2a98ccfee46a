"""Reads and writes a job's measurements as the samples that `scheduler/unusual` judges."""

import json
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property
from zoneinfo import ZoneInfo

from scheduler.config import Skill
from scheduler.reasons import Reason
from scheduler.schedules import Calendar
from scheduler.unusual import rule
from scheduler.unusual.samples import MEMORY, RECENT, TAUGHT_MEMORY, Finding, Sample, is_kept_longer
from storage import measurements
from storage.measurements import Silence
from storage.models import Job, Task

_MOST_OLDER = 400
_SHORT_LOG = 64 * 1024  # printed bytes. Under this, a job's output says only how much it had to tell
_NO_TASK = 2**62  # later than any
_CHANGE_THE_WORK = frozenset({"limit", "mark_done", "dedupe"})  # among one task's own options


def is_regular(task: Task) -> bool:
    """Tell whether a task is the job's ordinary work: no trial, no backfill, and not a part of it only."""
    return not task.has_own_report and not task.day and _CHANGE_THE_WORK.isdisjoint(task.options or ())


def is_comparable(task: Task, job: Job) -> bool:
    """Tell whether a task did the same work as the job's others, so that its figures mean the same."""
    has_own_params = any(job.params.get(key) != value for key, value in (task.params or {}).items())
    return is_regular(task) and not task.degraded and not has_own_params


@dataclass(frozen=True)
class History:
    """A job's successes with its present skill and parameters."""

    job: Job
    skill: Skill
    tz: str
    calendar: Calendar

    @cached_property
    def _work(self) -> int:
        params = {key: str(value) for key, value in {**self.skill.params, **self.job.params}.items()}
        return zlib.crc32(json.dumps([self.skill.name, params], sort_keys=True).encode())

    @cached_property
    def _recent(self) -> list[tuple[int, Sample]]:
        return self._load(_NO_TASK, RECENT)

    @property
    def task_ids(self) -> list[int]:
        return [task_id for task_id, _ in self._recent]

    @cached_property
    def recent(self) -> list[Sample]:
        return [sample for _, sample in self._recent]

    def older(self) -> Sequence[Sample]:
        """Return the samples from before the recent ones that are still remembered."""
        if len(self._recent) < RECENT:
            return []
        return [sample for _, sample in self._load(self._recent[0][0], _MOST_OLDER)]

    def is_weekend(self, at: float) -> bool:
        return self._day(at).weekday() >= 5

    def is_day_off(self, at: float) -> bool:
        return not self.calendar.is_workday(self._day(at))

    def sample(
        self, task: Task, seconds: float | None, items: int | None, bytes_in: int, bytes_out: int | None
    ) -> Sample:
        """Return a task's figures as a sample. After retries it has no time, and is not in the baseline."""
        at = task.scheduled_at
        # In a large batch, a few items that needed a second attempt change nothing.
        was_retried = bool(task.times_retried) or task.anomalies > task.done / 10
        return Sample(
            at=at,
            gap=self._gap(at) if items else None,
            is_day_off=self.is_weekend(at),
            seconds=None if was_retried else seconds,
            items=items,
            bytes_in=bytes_in,
            bytes_out=bytes_out,
            in_baseline=not was_retried,
        )

    def judge(self, sample: Sample) -> rule.Verdict:
        printed = [each.bytes_out or 0 for each in (*self.recent, sample)]
        if self.skill.output or max(printed) >= _SHORT_LOG:
            return rule.judge(sample, self.recent, self.older, self.is_day_off)
        verdict = rule.judge(sample._replace(bytes_out=None), self.recent, self.older, self.is_day_off)
        return verdict._replace(sample=verdict.sample._replace(bytes_out=sample.bytes_out))

    def add(self, task: Task, sample: Sample, reason: Reason | None, now: float) -> None:
        """Remember a sample, and forget those that are no longer recent, unless they are kept longer."""
        kept_until = 0.0
        if sample.is_taught:
            kept_until = now + TAUGHT_MEMORY
        elif is_kept_longer(sample, self.recent[-1] if self.recent else None):
            kept_until = now + MEMORY
        measurements.add(task, self._work, sample, kept_until, reason)
        if len(self._recent) == RECENT:
            measurements.forget_before(self.job.id, self._recent[1][0], now)

    def _gap(self, at: float) -> float | None:
        """Return the time since the last sample, unless that silence was reported as unusual."""
        if not self._recent or at <= self.recent[-1].at:
            return None
        last = measurements.get(self._recent[-1][0])
        return None if last and last.silence is Silence.REPORTED else at - self.recent[-1].at

    def _day(self, at: float) -> date:
        return datetime.fromtimestamp(at, ZoneInfo(self.tz)).date()

    def _load(self, before: int, most: int) -> list[tuple[int, Sample]]:
        found = []
        for task_id, figures in measurements.newest(self.job.id, self._work, before, most):
            sample = Sample._make(figures)
            if sample.findings:
                sample = sample._replace(findings=tuple(map(Finding._make, sample.findings)))
            found.append((task_id, sample))
        return found

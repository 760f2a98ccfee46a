"""Stores the imported jobs that no earlier import has taken. Call it in a transaction."""

import json
import re
from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from typing import Any

from bot.cli.transfer.imported import ImportedJob
from scheduler import jobs
from scheduler.config import Catalog
from scheduler.reasons import Refusal
from storage import jobs as stored
from storage.db import database
from storage.models import Job


def merge(imported: Sequence[ImportedJob], catalog: Catalog, now: float, *, resume: bool) -> None:
    """Add each job, or else mark it with `exists` or with `why` it cannot be added."""
    _mark_existing([job for job in imported if not job.why])
    queue = deque(job for job in imported if not (job.why or job.exists))
    followers = defaultdict(list)  # by the job that they wait for: `after JOB` may come ahead of that job
    last_numbers: dict[str, int] = {}
    while queue:
        job = queue.popleft()
        name = job.name if job.keeps_name else _free_name(job.name, last_numbers)
        try:
            with database.transaction():  # so that a refusal undoes only this job
                added = jobs.add(
                    catalog, now, name, job.schedule, job.skill, job.params, job.options, chats=job.chats
                )
        except Refusal as refusal:
            job.why = refusal.reason
            if refusal.code == "job.unknown":
                followers[refusal.reason["name"].casefold()].append(job)
            continue
        job.name, job.why = added.name, None
        if not (resume and job.enabled):
            jobs.pause(added, catalog, now)
        queue.extend(followers.pop(added.name.casefold(), []))


def _free_name(name: str, last_numbers: dict[str, int]) -> str:
    """Return the first of NAME, NAME-2, … that no job has. The search goes on from where it last ended."""
    while True:
        number = last_numbers.setdefault(name, 1)
        candidate = name if number == 1 else f"{name}-{number}"
        if not stored.by_name(candidate):
            return candidate
        last_numbers[name] += 1


def _work_key(skill: str, params: Mapping[str, Any]) -> str:
    """Return a text that is equal for two jobs with the same skill and parameters."""
    return json.dumps([skill, params], sort_keys=True, default=str)


def _mark_existing(imported: Sequence[ImportedJob]) -> None:
    """Pair imported jobs with stored ones that do the same work, each stored job at most once.

    They pair by schedule first and then, in case the schedule was edited, by name. A name that we made up
    may have been given a number. A job that an earlier version imported with other parameters pairs last.
    """
    by_times: dict[tuple[str, str, object], deque[Job]] = defaultdict(deque)
    by_name: dict[tuple[str, str], deque[Job]] = defaultdict(deque)
    by_stem: dict[tuple[str, str], deque[Job]] = defaultdict(deque)
    for each in stored.live():
        work, name = _work_key(each.skill, each.params), each.name.casefold()
        by_times[work, each.schedule, each.options.get("tz")].append(each)
        by_name[work, name].append(each)
        for stem in {name, re.sub(r"-\d+$", "", name)}:
            by_stem[work, stem].append(each)
    paired: set[int] = set()

    def pair(job: ImportedJob, candidates: deque[Job]) -> None:
        while candidates and not job.exists:
            candidate = candidates.popleft()
            if candidate.id not in paired:
                paired.add(candidate.id)
                job.name, job.exists = candidate.name, True

    current = [(job, _work_key(job.skill, job.params)) for job in imported]
    earlier = [(job, _work_key(*form)) for job in imported for form in job.earlier_forms]
    for forms in (current, earlier):
        for job, work in forms:
            if not job.keeps_name:
                pair(job, by_times[work, job.schedule, job.options["tz"]])
        for job, work in forms:
            index = by_name if job.keeps_name else by_stem
            pair(job, index[work, job.name.casefold()])

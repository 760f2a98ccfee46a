"""Makes jobs of the entries that no earlier import has taken. Call it in a transaction."""

import json
import re
from collections import defaultdict
from collections.abc import Sequence

from bot.cli.transfer.entry import Entry, numbered
from scheduler import jobs
from scheduler.config import Catalog
from scheduler.reasons import Refusal
from storage import jobs as stored
from storage.models import Job


def merge(entries: Sequence[Entry], catalog: Catalog, now: float, *, resume: bool) -> None:
    """Each entry ends up added, `known`, or with a `why`."""
    _recognise([entry for entry in entries if not entry.why])
    waiting = [entry for entry in entries if not (entry.why or entry.known)]
    while waiting:  # `after JOB` may come ahead of that job
        for entry in waiting:
            _add(entry, catalog, now, paused=not (resume and entry.enabled))
        blocked = [entry for entry in waiting if entry.why and entry.why["code"] == "job.unknown"]
        waiting = blocked if len(blocked) < len(waiting) else []


def _work(job: Job | Entry) -> str:
    return json.dumps([job.skill, job.params], sort_keys=True, default=str)


def _recognise(entries: Sequence[Entry]) -> None:
    """A job stands for one entry with the same work: by its schedule or, if that was edited, by its name."""
    free = defaultdict(list)
    for job in stored.live():
        free[_work(job)].append(job)

    def same_times(job: Job, entry: Entry) -> bool:
        return not entry.named and (job.schedule, job.options.get("tz")) == (
            entry.schedule,
            entry.options["tz"],
        )

    def same_name(job: Job, entry: Entry) -> bool:
        suffix = "" if entry.named else r"(-\d+)?"
        return bool(re.fullmatch(re.escape(entry.name) + suffix, job.name, re.IGNORECASE))

    for same in (same_times, same_name):
        for entry in entries:
            candidates = [] if entry.known else free[_work(entry)]
            if found := next((job for job in candidates if same(job, entry)), None):
                candidates.remove(found)
                entry.name, entry.known = found.name, True


def _add(entry: Entry, catalog: Catalog, now: float, *, paused: bool) -> None:
    name = entry.name
    if not entry.named:
        name = next(each for each in numbered(name, "-") if not stored.by_name(each))
    try:
        job = jobs.add(
            catalog, now, name, entry.schedule, entry.skill, entry.params, entry.options, chats=entry.chats
        )
    except Refusal as refusal:
        entry.why = refusal.reason
        return
    entry.name, entry.why = job.name, None
    if paused:
        jobs.pause(job, catalog, now)

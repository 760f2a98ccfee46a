"""Makes the stored jobs match the declared ones."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict
from typing import Any, NamedTuple

from scheduler import jobs as job_changes
from scheduler.config import FILE, Catalog, Declared
from scheduler.definitions import schedule_of
from scheduler.log import log
from scheduler.reasons import Refusal, make_reason
from storage import dependencies, jobs, key_values, outbox
from storage.messages import ServiceAlert
from storage.models import Job

_HIDDEN = "declared.hidden"  # the IDs of jobs whose variables the last command's shell did not have


class Declaration(NamedTuple):
    job: Declared
    origin: str  # file or env
    place: str  # for a refusal to name


def collect(catalog: Catalog, from_variables: Mapping[str, Declared]) -> dict[str, Declaration]:
    """Return all declared jobs by their folded names. Refuses a name that is declared twice."""
    wanted = {
        job.name.casefold(): Declaration(job, "file", f"{FILE} [jobs.{job.name}]")
        for job in catalog.jobs.values()
    }
    for variable, job in from_variables.items():
        if other := wanted.get(job.name):
            raise Refusal("job.declared_twice", name=job.name, one=other.place, other=variable)
        wanted[job.name] = Declaration(job, "env", variable)
    return wanted


def prepare(wanted: Mapping[str, Declaration], catalog: Catalog, now: float) -> None:
    """Parse the schedules and match the patterns that `apply` will need. Call it before the transaction.

    Both remember their results, so under the write lock they cost only a look-up.
    """
    live = {job.name.casefold(): job for job in jobs.live()}
    for key, declaration in wanted.items():
        row = live.get(key) or _removed_row(declaration.job.name)
        changes = _changes(row, declaration)
        if row and row.key and not changes:
            continue
        draft = jobs.draft(row, changes | ({"anchor": now} if "schedule" in changes else {}))
        for job in filter(None, (row, draft)):
            with suppress(Refusal):  # `apply` meets it again, and names the place
                schedule_of(job, catalog)
        with suppress(Refusal):
            catalog.snapshot(draft.skill, draft.params, draft.options)


def apply(wanted: Mapping[str, Declaration], catalog: Catalog, now: float, *, serving: bool) -> None:
    """Add, edit and remove jobs, inside a transaction.

    A command may run in a shell that lacks the service's variables. It only hides their jobs, with their
    queues untouched, and the service decides about them when it starts.
    """
    hidden = set(key_values.get(_HIDDEN, []))
    live = {job.name.casefold(): job for job in jobs.live()}
    for key, row in live.items():
        if row.origin == "chat":
            if key in wanted:
                raise Refusal("job.clash", name=row.name, place=wanted[key].place)
        elif key in wanted:
            if row.schedule != wanted[key].job.schedule:
                dependencies.replace(row, {})  # two jobs that swap places would be a cycle in between
        elif row.origin == "env" and not serving:
            jobs.remove(row, now)
            hidden.add(row.id)
        else:
            _remove(row, catalog, now)
    for key, declaration in wanted.items():
        with naming_place(declaration.place):
            existing = live.get(key) or _restore(declaration.job.name, hidden, catalog, now)
            _add_or_edit(declaration, existing, catalog, now)
    if serving:
        while hidden:
            _remove(jobs.by_id(hidden.pop()), catalog, now)
    key_values.put(_HIDDEN, sorted(hidden))


def has_passed(refusal: Refusal) -> bool:
    """Tell whether a schedule was refused only because its time is over. Such a declaration is ignored."""
    return refusal.code == "schedule.past"


@contextmanager
def naming_place(place: str) -> Iterator[None]:
    """Add to a refusal the table or variable that it is about."""
    try:
        yield
    except Refusal as refusal:
        raise Refusal("field.at", key=place, why=refusal.reason) from None


def _remove(row: Job, catalog: Catalog, now: float) -> None:
    """Remove a job that is no longer declared, and say what became of its open tasks."""
    removal = job_changes.remove(row, catalog, now)
    counts = {"job": row.name, "cancelled": removal.cancelled, "running": len(removal.still_running)}
    log("declared job removed", **counts)
    if removal.cancelled or removal.still_running:
        outbox.post(ServiceAlert(make_reason("service.job_gone", **counts)), now)


def _removed_row(name: str) -> Job | None:
    row = jobs.last_removed(name)
    return row if row and row.origin != "chat" else None


def _restore(name: str, hidden: set[int], catalog: Catalog, now: float) -> Job | None:
    """Bring back the row that a job of this name had before, with its history and what it has processed."""
    row = _removed_row(name)
    if row is None:
        return None
    cursor = row.cursor
    job_changes.restore(row, catalog, now)
    if row.id in hidden:  # it never really went, so its missed due times count
        hidden.remove(row.id)
        jobs.set_cursor(row, cursor)
    return row


def _changes(row: Job | None, declaration: Declaration) -> dict[str, Any]:
    values: dict[str, Any] = asdict(declaration.job) | {"origin": declaration.origin}
    return {key: value for key, value in values.items() if row is None or getattr(row, key) != value}


def _add_or_edit(declaration: Declaration, row: Job | None, catalog: Catalog, now: float) -> None:
    changes = _changes(row, declaration)
    try:
        if row is None:
            job_changes.add(catalog, now, **changes)
        elif changes:
            job_changes.edit(row, catalog, now, **changes)
    except Refusal as refusal:
        if not has_passed(refusal):
            raise
        if row:
            _remove(row, catalog, now)

"""What a job that runs `on new files` watches, and how that is going."""

from collections.abc import Iterator

from scheduler.config import Catalog
from scheduler.reasons import Reason, Refusal, make_reason
from storage import arrivals
from storage.models import Job
from storage.states import ArrivalState


def watching(job: Job, catalog: Catalog) -> Iterator[Reason]:
    """Yield the folder, whatever keeps it from being watched, and the number of files that wait."""
    try:
        source = catalog.skill(job.skill).folder_source()
    except Refusal as refusal:
        yield refusal.reason
        return
    yield make_reason(
        "arrival.watches" if source.settle else "arrival.watches_at_once",
        folder=source.dir,
        settle=source.settle,
    )
    status = arrivals.status_of(job.id)
    if status.problem:
        yield make_reason("arrival.not_watching", job=job.name, why=status.problem)
    elif status.polling:
        yield make_reason("arrival.polls", why=status.polling)
    if count := arrivals.count(job.id, ArrivalState.NEW):
        yield make_reason("arrival.waiting", count=count)


def diagnosis(job: Job, catalog: Catalog) -> Iterator[Reason]:
    """Yield the same for `why`, which also says what does not count as new."""
    yield from watching(job, catalog)
    if not arrivals.has_new(job.id) and not arrivals.status_of(job.id).problem:
        yield make_reason("arrival.nothing_new", name=job.name)

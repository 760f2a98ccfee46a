"""Which jobs follow which. A follower is tied to its leader's row, since another job can take the name."""

from collections.abc import Iterable, Mapping
from typing import Any

from storage.db.database import dialect, execute
from storage.models import Dependency, Job

_NEW_ROUND = {"times_ended": 0, "first_ended_at": None, "due": None, "reported": False}


def of(follower: Job) -> list[Dependency]:
    """Return the follower's ties, in the order of its schedule."""
    return _select('follower_id = ? ORDER BY "position"', follower.id)


def leader_of(dependency: Dependency) -> Job | None:
    """Return the job that is followed, even if it has been removed since."""
    return Job.fetch(dependency.leader_id) if dependency.leader_id else None


def name_of(dependency: Dependency) -> str:
    """Return what the leader is called now, or the name in the schedule if no job has had it."""
    leader = leader_of(dependency)
    return leader.name if leader else dependency.leader_key


def untied_containing(name: str) -> list[Dependency]:
    """Return the dependencies that are tied to no job, and whose leader's name has this one in it."""
    return _select(f"leader_id IS NULL AND {dialect().position}(leader_key, ?) > 0", name.casefold())


def followers(leader: Job) -> list[Job]:
    """Return the live jobs that follow this one. A hot path: it is asked at the end of every task."""
    rows = execute("SELECT DISTINCT follower_id FROM dependency WHERE leader_id = ? ORDER BY 1", (leader.id,))
    found = [Job.load(row[0]) for row in rows.fetchall()]
    return [job for job in found if not job.is_removed]


def naming(name: str) -> list[Dependency]:
    """Return the dependencies on a job of this name, whichever job they are tied to."""
    return _select("leader_key = ?", name.casefold())


def replace(follower: Job, leaders: Mapping[str, Job | None]) -> None:
    """Make a job follow exactly these: for each name in its schedule, the job that has it, if any.

    A leader that it followed before keeps what it has brought to the open round.
    """
    before = {each.leader_id: each for each in of(follower) if each.leader_id}
    execute("DELETE FROM dependency WHERE follower_id = ?", (follower.id,))
    for position, (name, leader) in enumerate(leaders.items()):
        earlier = before.get(leader.id) if leader and len(leaders) > 1 else None
        Dependency.insert(
            follower_id=follower.id,
            leader_key=name.casefold(),
            leader_id=leader.id if leader else None,
            position=position,
            **({column: getattr(earlier, column) for column in _NEW_ROUND} if earlier else {}),
        ).execute()


def tie(dependency: Dependency, leader: Job) -> None:
    _update(dependency, leader_id=leader.id)


def note_ended(dependency: Dependency, due: float | None, now: float) -> None:
    """Count a task of the leader in the open round."""
    if due is not None and dependency.due is not None:  # an older task may end later, after a retry
        due = max(due, dependency.due)
    first = dependency.first_ended_at or now
    _update(dependency, times_ended=dependency.times_ended + 1, first_ended_at=first, due=due)


def note_reported(dependency: Dependency) -> None:
    _update(dependency, reported=True)


def begin_round(ties: Iterable[Dependency]) -> None:
    """Forget what these leaders have brought."""
    for dependency in ties:
        _update(dependency, **_NEW_ROUND)


def _select(condition: str, value: object) -> list[Dependency]:
    """Return the rows that meet a condition. It avoids the query builder, since every new job asks."""
    fields = Dependency._meta.sorted_fields
    columns = ", ".join(f'"{field.name}"' for field in fields)
    return [
        Dependency(**{field.name: field.python_value(each) for field, each in zip(fields, row, strict=True)})
        for row in execute(f"SELECT {columns} FROM dependency WHERE {condition}", (value,)).fetchall()
    ]


def _update(dependency: Dependency, **values: Any) -> None:
    of_follower = Dependency.follower_id == dependency.follower_id
    Dependency.update(**values).where(
        of_follower & (Dependency.leader_key == dependency.leader_key)
    ).execute()
    for column, value in values.items():
        setattr(dependency, column, value)

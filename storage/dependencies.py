"""Which jobs follow which. A follower is tied to its leader's row, since another job can take the name."""

from collections.abc import Mapping

from storage.db.database import execute
from storage.models import Dependency, Job


def of(follower: Job) -> list[Dependency]:
    return list(Dependency.select().where(Dependency.follower_id == follower.id))


def leader_of(dependency: Dependency) -> Job | None:
    """Return the job that is followed, even if it has been removed since."""
    return Job.fetch(dependency.leader_id) if dependency.leader_id else None


def followers(leader: Job) -> list[Job]:
    """Return the live jobs that follow this one. A hot path: it is asked at the end of every task."""
    rows = execute("SELECT follower_id FROM dependency WHERE leader_id = ? ORDER BY 1", (leader.id,))
    found = [Job.load(row[0]) for row in rows.fetchall()]
    return [job for job in found if not job.is_removed]


def naming(name: str) -> list[Dependency]:
    """Return the dependencies on a job of this name, whichever job they are tied to."""
    return list(Dependency.select().where(Dependency.leader_key == name.casefold()))


def replace(follower: Job, leaders: Mapping[str, Job | None]) -> None:
    """Make a job follow exactly these: for each name in its schedule, the job that has it, if any."""
    Dependency.delete().where(Dependency.follower_id == follower.id).execute()
    for name, leader in leaders.items():
        leader_id = leader.id if leader else None
        Dependency.insert(follower_id=follower.id, leader_key=name.casefold(), leader_id=leader_id).execute()


def tie(dependency: Dependency, leader: Job) -> None:
    this = (Dependency.follower_id == dependency.follower_id) & (
        Dependency.leader_key == dependency.leader_key
    )
    Dependency.update(leader_id=leader.id).where(this).execute()

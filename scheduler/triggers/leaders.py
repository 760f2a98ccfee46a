"""Ties a job with the schedule `after A and B` to its leaders. Call these in a transaction."""

from collections.abc import Sequence

from scheduler.config import Catalog
from scheduler.definitions import options_of, schedule_of
from scheduler.reasons import Refusal, did_you_mean
from scheduler.schedules.events import after_text, job_names
from storage import dependencies, jobs
from storage.models import Job


def follow(job: Job, written: Sequence[str], catalog: Catalog) -> None:
    """Tie the job to those that its schedule names. A declared job may name one that is yet to come."""
    look_up = jobs.by_name if job.origin == "chat" else jobs.by_address

    def is_a_job(name: str) -> bool:
        return bool(look_up(name)) or name.casefold() in catalog.job_keys

    leaders: dict[str, Job | None] = {}
    for name in job_names(written, is_a_job):
        _check_no_cycle([job.name], name, set())
        leaders[name] = look_up(name)
        if not leaders[name] and job.origin == "chat":
            raise Refusal("job.unknown", name=name, hint=did_you_mean(name, jobs.names()))
    dependencies.replace(job, leaders)


def check_no_cycle_as(job: Job, name: str) -> None:
    """Refuse to have the job go by this name, if one of its leaders follows a job of that name."""
    for dependency in dependencies.of(job):
        _check_no_cycle([name], dependency.leader_key, set())


def carry_over_name(leader: Job) -> list[Job]:
    """Write a renamed job's new name into its followers' schedules, and return those that changed.

    A declared follower keeps the text of its file.
    """
    changed = [follower for follower in dependencies.followers(leader) if follower.origin == "chat"]
    for follower in changed:
        tied = {
            dependencies.name_of(each): dependencies.leader_of(each) for each in dependencies.of(follower)
        }
        jobs.redefine(follower, schedule=after_text(list(tied)))
        dependencies.replace(follower, tied)
    return changed


def adopt_followers(job: Job, catalog: Catalog) -> None:
    """Let the jobs that followed an earlier job of this name follow this one, if it is the same people's.

    A job from one chat must not be started by, or learn about, a job that another chat gave the same name.
    """
    chats = _chats_of(job, catalog)
    for dependency in dependencies.naming(job.name):
        follower, earlier = jobs.by_id(dependency.follower_id), dependencies.leader_of(dependency)
        same_chats = earlier is not None and _chats_of(earlier, catalog) == chats
        if follower.origin != "chat" or same_chats or chats & _chats_of(follower, catalog):
            dependencies.tie(dependency, job)
    # A declared A和B之后 can be split into names only once there are such jobs.
    for dependency in dependencies.untied_containing(job.name):
        follower = jobs.by_id(dependency.follower_id)
        if not follower.is_removed:
            follow(follower, schedule_of(follower, catalog).follows, catalog)


def _check_no_cycle(chain: list[str], leader_name: str, checked: set[int]) -> None:
    """Refuse a leader that is in the chain of followers, or that follows one of them through any others.

    `checked` has the jobs that are known to close no cycle, so that each is looked at only once.
    """
    leader = jobs.by_address(leader_name)
    if leader and leader_name.casefold() not in map(str.casefold, chain):
        leader_name = leader.name
    if leader_name.casefold() in map(str.casefold, chain):
        raise Refusal("job.cycle", chain=" → ".join([*chain, leader_name]))
    if leader and leader.id not in checked:
        for dependency in dependencies.of(leader):
            _check_no_cycle([*chain, leader_name], dependency.leader_key, checked)
        checked.add(leader.id)


def _chats_of(job: Job, catalog: Catalog) -> set[str]:
    return {*job.chats, *options_of(job, catalog).chat}

"""Who holds the slots of resources and who waits for one, as JSON and in words."""

from collections.abc import Callable, Iterator

from bot import shapes
from bot.locales import Translator, printable
from bot.rendering.items import item_name
from scheduler.config import Catalog
from scheduler.lifecycle import resources
from storage.models import Item, Job
from storage.queries import history
from storage.queries import resources as stored

LISTED = 4  # holders, and waiting tasks, of one resource


def usage(catalog: Catalog, tr: Translator, sees: Callable[[Job], bool]) -> list[shapes.Resource]:
    """Return each resource that is offered, held or waited for. Jobs that `sees` refuses are not named."""
    pools, holders, waiting = resources.pools(catalog), stored.holders(), stored.waiting()
    tasks = history.tasks_by_id(list({each.task_id for each in holders} | {each.task_id for each in waiting}))
    jobs = history.jobs_by_id([task.job_id for task in tasks])
    seen = {task.id: jobs[task.job_id].name for task in tasks if sees(jobs[task.job_id])}
    skills = {task.id: catalog.find(jobs[task.job_id].skill) for task in tasks}

    def holder(item: Item) -> shapes.Holder:
        job, machine = seen.get(item.task_id), (item.slot_pool or "").partition("@")[2]
        return {
            "task": f"T{item.task_id}" if job else None,
            "job": job,
            "item": printable(item_name(item, tr, skills[item.task_id])) if job and item.value else None,
            "step": item.step if job else None,
            "slot": item.slot or 0,
            "machine": machine.split()[0] if machine else None,
            "since": tr.iso(item.started_at),
        }

    def waiter(each: stored.ResourceWait) -> shapes.Waiter:
        job = seen.get(each.task_id)
        return {"task": f"T{each.task_id}" if job else None, "job": job, "items": each.items}

    names = {pool.resource for pool in pools} | {each.resource for each in waiting}
    return [
        {
            "name": name,
            "slots": sum(pool.slots for pool in pools if pool.resource == name),
            "holders": [holder(item) for item in holders if resource_of(item) == name],
            "waiting": [waiter(each) for each in waiting if each.resource == name],
        }
        for name in sorted(names | {resource_of(item) for item in holders})
    ]


def resource_of(holder: Item) -> str:
    return (holder.slot_pool or "").partition("@")[0]


def lines(resource: shapes.Resource, tr: Translator) -> Iterator[str]:
    """Yield a line for a resource, and one for each of its first holders and waiting tasks."""
    name, holders, waiting = resource["name"], resource["holders"], resource["waiting"]
    if resource["slots"]:
        yield tr("pipeline.in_use", name=name, used=len(holders), slots=resource["slots"])
    else:
        yield tr("pipeline.not_offered", name=name)
    for holder in holders[:LISTED]:
        facts = [_task_name(holder, tr), holder["item"], holder["step"], holder["machine"]]
        yield tr("pipeline.held_by", who=" · ".join(filter(None, facts)))
    for waiter in waiting[:LISTED]:
        yield tr("pipeline.awaited_by", who=_task_name(waiter, tr), count=waiter["items"])
    if rest := len(holders[LISTED:]) + len(waiting[LISTED:]):
        yield tr("pipeline.and_more", count=rest)


def of_task(task_id: int, catalog: Catalog, tr: Translator, sees: Callable[[Job], bool]) -> list[str]:
    """Return a paragraph for each resource that the task holds or waits for."""
    wanted = [each for each in usage(catalog, tr, sees) if f"T{task_id}" in tasks_of(each)]
    return ["\n".join(lines(each, tr)) for each in wanted]


def tasks_of(resource: shapes.Resource) -> set[str]:
    """Return the IDs of the named tasks that hold the resource or wait for it."""
    users: list[shapes.Holder | shapes.Waiter] = [*resource["holders"], *resource["waiting"]]
    return {user["task"] for user in users if user["task"]}


def _task_name(user: shapes.Holder | shapes.Waiter, tr: Translator) -> str:
    return f"{user['task']} {user['job']}" if user["job"] else tr("pipeline.other_job")

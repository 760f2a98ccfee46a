"""Tasks that someone asks for, with `run` or a webhook."""

import json
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from scheduler.config import Catalog, Skill, patterns
from scheduler.executor.spool import MAX_ITEM_BYTES
from scheduler.lifecycle.admit import Rejection, admit
from scheduler.reasons import Refusal
from storage import task_queue
from storage.models import KEY_LIFE, Job
from storage.states import Trigger
from storage.task_queue import NewTask


class TaskRequest(NamedTuple):
    params: dict[str, Any] | None = None
    items_json: str | None = None  # from `check_items`
    payload: bytes | None = None
    key: str | None = None


def start(
    job: Job,
    catalog: Catalog,
    now: float,
    params: dict[str, Any] | None = None,
    options: dict[str, Any] | None = None,
) -> int:
    """Queue one task for the `run` command, and return its ID."""
    [result] = start_all(job, catalog, now, Trigger.RUN, [TaskRequest(params)], options=options)
    if isinstance(result, Refusal):
        raise result
    return result


def start_all(
    job: Job,
    catalog: Catalog,
    now: float,
    trigger: Trigger,
    requests: Sequence[TaskRequest],
    *,
    options: dict[str, Any] | None = None,
    check_rate: Callable[[], None] | None = None,
) -> list[int | Refusal]:
    """Queue a task for each request, and return for each its task's ID or why it has none. A hot path.

    Requests with the same key get the same task. `check_rate` is called for each new one, and may refuse it.
    Check the parameters with `Catalog.snapshot` before the transaction, so that no pattern is matched in it.
    """
    names: list[str | int] = [request.key or place for place, request in enumerate(requests)]
    keys = [request.key for request in requests if request.key]
    known = task_queue.with_keys(job.id, keys, since=now - KEY_LIFE)
    answers: dict[str | int, int | Refusal] = dict(known.items())
    new: dict[str | int, NewTask] = {}
    job_is_checked = False
    for name, (params, items_json, payload, key) in zip(names, requests, strict=True):
        if name in known or name in new:
            continue
        try:
            if params:
                catalog.snapshot(job.skill, job.params | params)
            elif not job_is_checked:
                catalog.snapshot(job.skill, job.params)
                job_is_checked = True
            if check_rate:
                check_rate()
        except Refusal as refusal:
            answers[name] = refusal
        else:
            new[name] = NewTask(job.id, trigger, now, key, params, options, items_json, payload)

    in_force = catalog.options(job.skill, job.options, options or {})
    for name, result in zip(new, admit(job, in_force, list(new.values()), catalog, now), strict=True):
        if result is Rejection.PAUSED:
            answers[name] = Refusal("hook.paused", name=job.name)
        elif isinstance(result, Rejection):
            answers[name] = Refusal("task.backlog", job=job.name, backlog=in_force.backlog)
        else:
            answers[name] = result
    return [answers[name] for name in names]


def check_items(skill: Skill, given: Sequence[str]) -> str:
    """Return a request's items as its task will store them, or refuse one that the skill does not take.

    It reads the disk and matches the owner's pattern, so call it before the transaction, in a thread.
    """
    checked = [_checked_item(skill, text) for text in given]
    return json.dumps(list(dict.fromkeys(checked)))


def _checked_item(skill: Skill, text: str) -> str:
    from scheduler.executor.source_files import matches

    _check_length(text)
    if text and "\0" not in text:
        path = matches(skill.source, skill.output, text) if skill.source and skill.source.dir else None
        if path:
            _check_length(path)
            return path
        if skill.accept and not text.startswith("-") and patterns.matches(skill.accept, text):
            return text
    raise Refusal("task.item_refused", item=text[:200], skill=skill.name)


def _check_length(item: str) -> None:
    if len(item.encode(errors="replace")) > MAX_ITEM_BYTES:
        raise Refusal("task.item_too_long", item=item[:50], most=MAX_ITEM_BYTES)

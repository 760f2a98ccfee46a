"""Runs a stage that only posts messages, as a reminder does, inside the transaction.

It takes no slot, so a reminder is on time however busy the workers are, and its messages and its result are
one commit.
"""

from scheduler.config import Catalog, TaskSnapshot, segments
from scheduler.executor.service.specs import only_says, says
from scheduler.lifecycle.stage_context import StageContext
from storage import attempts, item_claims, outbox, task_inputs, tasks
from storage.attempts import Printed
from storage.messages import DigestDue, Said
from storage.models import Job, Task
from storage.states import Stage

_ITEMS_A_COMMIT = 50


def can_run(task: Task, snapshot: TaskSnapshot) -> bool:
    """Tell whether the task's present stage needs no supervisor."""
    assert task.stage
    if not only_says(snapshot, task.stage.value) or segments.is_pipeline(snapshot, task.stage.value):
        return False
    must_hash = task.stage is Stage.STEPS and snapshot.options.dedupe
    return not (must_hash and (snapshot.skill.source or task_inputs.has_items(task.id)))


def run(task: Task, job: Job, catalog: Catalog, now: float) -> bool:
    """Post the messages of the ready task's next items, and tell whether the stage has more of them."""
    context = StageContext.of(task, job, catalog)
    spec = context.build_spec(None, {}, {})
    claims = item_claims.claim(task.id, 1 if task.stage_item else _ITEMS_A_COMMIT, "", now)
    for claim in claims:
        if context.snapshot.skill.is_digest:
            outbox.post(DigestDue(), now, job.id, task.id)
            continue
        texts = says(spec, context.request(claim))
        for text in texts:
            outbox.post(Said(text), now, job.id, task.id)
        attempts.record_successes([Printed(claim, "".join(f"{text}\n" for text in texts), None)], now)
    item_claims.mark_done(claims, now)
    tasks.note_inline_items(task, 0 if task.stage_item else len(claims), claims[-1].batch, now)
    return not task.stage_item and task.left > 0

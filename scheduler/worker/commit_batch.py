"""What a worker writes in one commit: the reports that came in, and the claims that replace them."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import partial

from scheduler.config import Catalog
from scheduler.executor.protocol import DoneReport, EndReport, FingerprintReport, Report, StagedReport
from scheduler.lifecycle import checkpoints, disk_space, failures, held_output, results, sending
from scheduler.lifecycle.advance import PatternsUnchecked, advance
from scheduler.lifecycle.finish import finish
from scheduler.lifecycle.stage_context import StageContext
from scheduler.log import log, log_bug
from scheduler.reasons import make_reason
from scheduler.worker import cleanup, fair_choice, publishing, rescue
from scheduler.worker.attempt import Publication, RunningAttempt
from scheduler.worker.fair_choice import Capacity
from storage import attempts, item_claims, items, jobs, outbox, task_inputs, tasks
from storage.db import database
from storage.db.errors import Unavailable
from storage.item_claims import Claim
from storage.messages import Notice, Said
from storage.models import Item
from storage.queries import progress, work
from storage.states import ItemStatus, Stage, TaskStatus

_TASKS_A_COMMIT = 50


@dataclass
class CommitBatch:
    """Call its methods in one transaction. If that commits, its fields say what the worker must do next."""

    capacity: Capacity
    catalog: Catalog
    now: float
    to_advance: set[int] = field(default_factory=set)  # the IDs of tasks
    to_start: list[RunningAttempt] = field(default_factory=list)
    to_proceed: list[RunningAttempt] = field(default_factory=list)  # they wait for word on their fingerprint
    to_stop: list[RunningAttempt] = field(default_factory=list)
    to_publish: list[Publication] = field(default_factory=list)
    to_check: list[PatternsUnchecked] = field(default_factory=list)
    left_for_others: bool = False

    def complete_and_claim_next(
        self,
        done: Sequence[tuple[RunningAttempt, DoneReport]],
        staged: Sequence[tuple[RunningAttempt, StagedReport]],
    ) -> None:
        """Store the results of finished items, and claim as many more of the same task. It is the hot path.

        The number whose steps run stays the same, so no concurrency limit needs checking, and on PostgreSQL
        several machines may do this at once, unless the items have fingerprints.
        """
        # After `retry`, a task's attempts may have different contexts.
        samples = {attempt.context: attempt for attempt, _ in [*done, *staged]}
        for context in sorted(samples, key=lambda each: each.task.id):  # all machines lock tasks in one order
            ended = [(attempt.claim, report) for attempt, report in done if attempt.context is context]
            confirmed = results.confirm(context, ended, self.now) if ended else []
            freed = sum(not claim.replaced_at for claim in confirmed)
            publications = [_reserve_names(*each) for each in staged if each[0].context is context]
            reserved = [each for each in publications if each.stored]
            started = self._claim_more(samples[context], freed + len(reserved))
            for successor in started[freed:]:
                successor.previous = reserved.pop()
            self.to_publish += [*reserved, *(each for each in publications if not each.stored)]
            if len(started) < max(freed, 1) or len(confirmed) < len(ended):
                self.to_advance.add(context.task.id)

    def check_contents(self, fingerprinted: Sequence[tuple[RunningAttempt, FingerprintReport]]) -> None:
        """Store items' fingerprints, and decide for each whether its steps run. It is a hot path."""
        for attempt, report in fingerprinted:
            if results.check_content(attempt.context, attempt.claim, report, self.now):
                self.to_proceed.append(attempt)
            else:
                self.to_stop.append(attempt)
                self.to_advance.add(attempt.claim.task_id)

    def store_activity(self, attempt: RunningAttempt) -> None:
        """Store an attempt's latest heartbeat, progress and output."""
        item = item_claims.claimed(attempt.claim)
        if not item:
            return
        items.note_activity(item, **attempt.unstored)
        if "heartbeat" in attempt.unstored:
            tasks.note_heartbeat(item.task_id, attempt.unstored["heartbeat"])
            _log_heartbeat(attempt, self.now)

    def store_reports(self, reports: Sequence[tuple[RunningAttempt, Report]]) -> None:
        """Store what supervisors have reported, other than heartbeats."""
        lost: dict[int, list[Claim]] = defaultdict(list)
        for attempt, report in reports:
            task_id = attempt.claim.task_id
            if report["kind"] == "end":
                self.to_advance.add(task_id)
            if report["kind"] == "end" and report["outcome"] == "lost":
                lost[task_id].append(attempt.claim)  # together, they are one anomaly
            else:
                self._in_savepoint(task_id, partial(self._store_report, attempt, report))
        for task_id, claims in lost.items():
            if still_held := [item for item in map(item_claims.claimed, claims) if item]:
                self._in_savepoint(task_id, partial(rescue.take_back, still_held, self.now))

    def advance_tasks(self) -> None:
        """Advance the tasks that this commit has touched, and those whose time has come."""
        self.to_advance.update(work.due_tasks(self.now, _TASKS_A_COMMIT, self.capacity.job_id))
        self._advance_touched()

    def fill_slots(
        self, running: Collection[RunningAttempt], *, claim: bool = True, share: bool = False
    ) -> None:
        """Mark the worker's attempts that nobody wants any more, and claim items for its free slots."""
        claimed = work.claimed_items()
        wanted = {(item.id, item.token) for item in claimed if not item.cancelled}
        self.to_stop += [each for each in running if (each.claim.id, each.claim.token) not in wanted]
        if not claim:
            return
        on_spares = {each.claim.id for each in running if each.on_spare_slot}
        without_slot = {each.claim.id for each in running if each.claim.replaced_at}
        claimed = [item for item in claimed if item.id not in without_slot]
        choice = fair_choice.claim_next(
            self.capacity, self.catalog, claimed, on_spares, self.now, share=share
        )
        # A context is shared while any of its attempts runs, so that supervisors are sent its spec only once.
        contexts = {each.claim.task_id: each.context for each in running}
        for new_claim, on_spare_slot in choice.claims:
            task, context = tasks.get(new_claim.task_id), contexts.get(new_claim.task_id)
            if not (context and context.fits(task)):
                context = contexts[task.id] = StageContext.of(task, jobs.by_id(task.job_id), self.catalog)
            self.to_start.append(RunningAttempt.of(context, new_claim, on_spare_slot=on_spare_slot))
        self.left_for_others = choice.left_for_others
        self.to_advance.update(choice.exhausted)
        self._advance_touched()

    def _claim_more(self, like: RunningAttempt, count: int) -> list[RunningAttempt]:
        """Claim more items of this attempt's task, and return their attempts."""
        claims = (
            item_claims.claim_more(like.context.task, count, self.capacity.worker, self.now) if count else []
        )
        if claims and claims[-1].batch != like.claim.batch:
            tasks.note_batch(like.claim.task_id, claims[-1].batch)
        started = [RunningAttempt.of(like.context, claim) for claim in claims]
        self.to_start += started
        return started

    def _advance_touched(self) -> None:
        for task_id in sorted(self.to_advance):
            self._in_savepoint(task_id, partial(self._advance, task_id))
        self.to_advance.clear()

    def _advance(self, task_id: int) -> None:
        try:
            advance(task_id, self.catalog, self.now, self.capacity.slots)
        except PatternsUnchecked as unchecked:
            self.to_check.append(unchecked)

    def _store_report(self, attempt: RunningAttempt, report: Report) -> None:
        context, claim, now = attempt.context, attempt.claim, self.now
        options = context.snapshot.options
        if report["kind"] == "end":
            self._store_end(attempt, report)
        elif report["kind"] == "fingerprint":
            self.check_contents([(attempt, report)])
        elif report["kind"] == "staged":
            self.to_publish.append(Publication(attempt, report["result"]))
        elif report["kind"] == "stuck":
            failures.mark_stuck(claim, report["heartbeat"])
        elif report["kind"] == "say" and item_claims.claimed(claim):
            outbox.post(Said(report["text"]), now, context.job.id, claim.task_id)
        elif report["kind"] == "send":
            cleanup.remove_after_commit(sending.post(context, claim, report, now))
        elif report["kind"] == "overtime" and options.notify != "never":
            why = make_reason(
                "reason.overtime", timeout=options.timeout, overtime=options.overtime, item=claim.value
            )
            outbox.post(Notice(why), now, context.job.id, claim.task_id)
        elif report["kind"] == "item_changed" and options.notify != "never":
            self._warn_of_changed_item(attempt)

    def _warn_of_changed_item(self, attempt: RunningAttempt) -> None:
        """Tell the job's chats that an item was rewritten and will be processed again, once for a batch."""
        context = attempt.context
        if context.snapshot.options.dedupe and "item_changed" not in context.warned_of:
            why = make_reason("step.item_changed", item=attempt.claim.value)
            outbox.post(Notice(why), self.now, context.job.id, attempt.claim.task_id)
            context.warned_of.add("item_changed")

    def _store_end(self, attempt: RunningAttempt, report: EndReport) -> None:
        context, claim, now = attempt.context, attempt.claim, self.now
        if report["outcome"] == "done":
            if results.confirm(context, [(claim, report)], now) and context.stage is Stage.SOURCE:
                tasks.note_listing(tasks.get(claim.task_id), **attempt.listing._asdict())
        elif report["outcome"] == "segment done":
            checkpoints.store(context, claim, report, now)
        elif report["outcome"] == "held":
            held_output.hold(context, claim, report, now)
        elif report["outcome"] == "changed":
            checkpoints.start_over(claim, now)
        elif report["outcome"] == "spoilt":
            checkpoints.fall_back(claim, now)
        elif report["outcome"] == "failed":
            failures.fail(context, claim, report, now)
        elif report["outcome"] == "no space":
            disk_space.wait_for_room(claim, report["space"], now)
        elif report["outcome"] == "gone":
            results.skip_vanished(claim, now)
        elif report["outcome"] == "unpublished":
            failures.lose_staged_files(claim, now)
        elif item := item_claims.claimed(claim):
            _hand_back_stopped(item, report.get("output"), now)

    def _in_savepoint(self, task_id: int, change: Callable[[], None]) -> None:
        """Make a change to one task. If it runs into a bug, that task fails and the others go on."""
        try:
            with database.transaction():
                change()
        except Unavailable:
            raise
        except Exception as error:
            log_bug("a task could not go on", task=f"T{task_id}")
            task = tasks.by_id(task_id)
            if task and not task.has_ended:
                task_inputs.drop_snapshot(task_id)  # which may be what is broken
                failures.hand_back(progress.with_status(task_id, ItemStatus.RUNNING))
                why = make_reason("reason.internal", error=type(error).__name__)
                finish(task, self.catalog, self.now, TaskStatus.FAILED, why)


def _reserve_names(attempt: RunningAttempt, report: StagedReport) -> Publication:
    """Store an attempt's result with its files' names, unless a thread must choose those."""
    if stored := publishing.reserve_plain_names(attempt, report):
        return Publication(attempt, stored=stored)
    return Publication(attempt, report["result"])


def _hand_back_stopped(item: Item, output: str | None, now: float) -> None:
    if output:
        attempts.record(item, now, None, output, stopped=True)
    failures.hand_back([item])


def _log_heartbeat(attempt: RunningAttempt, now: float) -> None:
    """Log that the attempt lives, about once in each `heartbeat_interval`."""
    context, claim, options = attempt.context, attempt.claim, attempt.context.snapshot.options
    if now - attempt.logged_at < 0.9 * min(options.heartbeat_interval, options.heartbeat_timeout / 3):
        return
    attempt.logged_at = now
    log(
        "heartbeat",
        job=context.job.name,
        task=context.task.label,
        dispatch=context.task.dispatch_id,
        batch=claim.batch,
        item=claim.value or None,
        elapsed=round(now - claim.started_at, 1),
        step=attempt.step,
        progress=attempt.unstored.get("progress"),
    )

"""What a worker writes in one commit: the reports that came in, and the claims that replace them."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from scheduler.config import Catalog
from scheduler.executor.protocol import Report
from scheduler.lifecycle import advance, failures, finish, results
from scheduler.log import log_bug
from scheduler.reasons import make_reason
from scheduler.worker.attempt import Running, Work
from storage import items, outbox, tasks
from storage.db import database
from storage.db.errors import Unavailable
from storage.items import Claim


@dataclass
class Turn:
    """Its fields are what the worker must do once the commit holds. If it does not, the turn is dropped."""

    now: float
    claims: list[tuple[Work, Claim, bool]] = field(default_factory=list)  # and whether on a spare worker
    proceed: list[Running] = field(default_factory=list)
    stop: list[Running] = field(default_factory=list)
    touched: set[int] = field(default_factory=set)  # tasks that need `advance`

    def swap(self, worker: str, reports: Sequence[tuple[Running, Report]]) -> None:
        """The hot path: confirm items, and claim as many of the same task. That can pass no limit."""
        for work, ended in _by_task(reports):
            count = results.confirm(work, ended, self.now)
            claims = items.claim(work.task.id, count, worker, self.now)
            self.claims += [(work, claim, False) for claim in claims]
            if len(claims) < len(ended):
                self.touched.add(work.task.id)
            if claims and claims[-1].batch != ended[0][0].claim.batch:
                tasks.note_batch(work.task.id, claims[-1].batch)

    def store(self, reports: Sequence[tuple[Running, Report]], catalog: Catalog) -> None:
        lost: dict[int, list[Running]] = defaultdict(list)
        for running, report in reports:
            if report["kind"] in ("end", "fingerprint"):
                self.touched.add(running.claim.task_id)
            if report.get("outcome") == "lost":
                lost[running.claim.task_id].append(running)
            else:
                self._apart(running.claim.task_id, catalog, lambda: self._store(running, report))  # noqa: B023
        for attempts in lost.values():
            if held := [item for running in attempts if (item := items.held(running.claim))]:
                failures.lose(held, self.now)

    def advance(self, catalog: Catalog, workers: int) -> None:
        while self.touched:
            task_id = min(self.touched)
            self.touched.remove(task_id)
            self._apart(task_id, catalog, lambda: advance.advance(task_id, catalog, self.now, workers))  # noqa: B023

    def _store(self, running: Running, report: Report) -> None:
        work, claim, now = running.work, running.claim, self.now
        match report.get("outcome") or report["kind"]:
            case "done":
                results.confirm(work, [(running, report)], now)
            case "failed":
                failures.fail(running, report, now)
            case "gone":
                results.skip(running, now)
            case "stopped" if item := items.held(claim):
                if "output" in report:
                    items.log_attempt(claim.task_id, item, now, None, report["output"])
                failures.hand_back([item])
            case "fingerprint":
                go = results.may_proceed(running, report["stamp"], report["sha256"], now)
                (self.proceed if go else self.stop).append(running)
            case "stuck":
                failures.mark_stuck(running, report["heartbeat"])
            case "say" if items.held(claim):
                outbox.post("say", now, work.job.id, claim.task_id, text=report["text"])
            case "overtime" if work.snapshot.options.notify != "never":
                options = work.snapshot.options
                why = make_reason(
                    "reason.overtime", timeout=options.timeout, overtime=options.overtime, item=claim.value
                )
                outbox.post("notice", now, work.job.id, claim.task_id, reason=why)

    def _apart(self, task_id: int, catalog: Catalog, change: Callable[[], None]) -> None:
        """A bug that one task runs into fails that task, and cannot jam the others."""
        try:
            with database.transaction():
                change()
        except Unavailable:
            raise
        except Exception as error:
            log_bug("a task could not go on", task=f"T{task_id}")
            task = tasks.by_id(task_id)
            if task and task.finished_at is None:
                tasks.drop_recipe(task_id)
                failures.hand_back(items.with_status(task_id, "running"))
                why = make_reason("reason.internal", error=type(error).__name__)
                finish.close(task, catalog, self.now, "failed", why)


def _by_task(reports: Sequence[tuple[Running, Report]]) -> list[tuple[Work, list[tuple[Running, Report]]]]:
    """In the order of their IDs, so that two machines lock tasks in the same order."""
    grouped: dict[int, list[tuple[Running, Report]]] = defaultdict(list)
    for each in reports:
        grouped[each[0].claim.task_id].append(each)
    return [(ended[0][0].work, ended) for _, ended in sorted(grouped.items())]

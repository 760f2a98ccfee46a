"""The lifecycle with no threads and no processes: a test sets the clock, and says how each attempt ends."""

from datetime import UTC, datetime

from scheduler import jobs
from scheduler.config import read_catalog
from scheduler.reasons import make_reason
from scheduler.triggers import firings, requests
from scheduler.worker import rescue
from scheduler.worker.attempt import ListingCounts
from scheduler.worker.commit_batch import CommitBatch
from scheduler.worker.fair_choice import Capacity
from storage import item_claims, items, task_queue, tasks, workers
from storage import jobs as stored_jobs
from storage.db import database
from storage.items import NewItem
from storage.queries import work

START = datetime(2027, 3, 1, tzinfo=UTC).timestamp()
FAILURE = make_reason("step.exit", step="work", status=1, tail="")


class Simulation:
    """Makes the same commits as the worker's loop and the clock, against a real database."""

    def __init__(self, home, toml=""):
        self.home, self.now = home, START
        self.running = []  # attempts that have been claimed and have not reported their end
        self.owners = {}  # for each of them, its worker
        self.listed = list("abc")  # what a source finds
        self.declare(toml)

    def declare(self, toml):
        self.catalog = read_catalog(toml, home=self.home, tz="UTC")

    def add(self, name="job", schedule="manual", skill="s", params=None, chats=(), **options):
        with database.transaction():
            return jobs.add(self.catalog, self.now, name, schedule, skill, params or {}, options, chats=chats)

    def do(self, function, row, *args, **more):
        """Call one of the scheduler's `(row, catalog, now, …)` functions on the row as it is stored."""
        with database.transaction():
            return function(row.reload(), self.catalog, self.now, *args, **more)

    def start(self, job, **options):
        return tasks.get(self.do(requests.start, job, options=options))

    def pass_time(self, seconds):
        """Move the clock, and fire what has come due."""
        self.now += seconds
        for job in stored_jobs.live():
            self.do(firings.fire_overdue, job)

    def commit(self, reports=(), *, worker="one", slots=4, claim=True):
        """Store reports, advance tasks and fill the worker's slots, as one full commit of its loop."""
        batch = CommitBatch(Capacity(worker, slots), self.catalog, self.now)
        self._forget_ended(reports)
        with database.transaction():
            batch.store_reports(reports)
            batch.advance_tasks()
            batch.fill_slots(self.attempts_of(worker), claim=claim)
        return self._remember_started(batch, worker)

    def complete_on_hot_path(self, attempts, worker="one"):
        batch = CommitBatch(Capacity(worker, 4), self.catalog, self.now)
        reports = [(attempt, {"kind": "end", "outcome": "done"}) for attempt in attempts]
        self._forget_ended(reports)
        with database.transaction(shared=True):
            batch.complete_and_claim_next(reports, staged=[])
        return self._remember_started(batch, worker)

    def end(self, attempt, outcome="done", **commit):
        if attempt.context.stage == "source" and outcome == "done" and item_claims.claimed(attempt.claim):
            with database.transaction():
                items.add(attempt.claim.task_id, 1, 2, map(NewItem, self.listed))
            attempt.listing = ListingCounts(len(self.listed))
        report = {"kind": "end", "outcome": outcome, "reason": FAILURE}
        segment = attempt.request.get("segment")
        if outcome == "done" and segment and not segment["is_last"]:
            state = {"step": segment["end"], "copy": "checkpoint" if segment["is_checkpoint"] else None}
            report |= {"outcome": "segment done", "state": state}
            if attempt.context.steps[segment["end"] - 1].kind == "ask":
                report["question"] = {"text": "ok?"}
        return self.commit([(attempt, report)], worker=self.owners[attempt], **commit)

    def work(self, fails=lambda attempt: False):
        """Run all that can run now. Returns the item, or else the stage, of each attempt in order."""
        done = []
        while self.running or self.commit().to_start or work.due_tasks(self.now, 1, None):
            if not self.running:
                continue
            attempt = self.running[0]
            done.append(attempt.claim.value or attempt.context.stage.value)
            self.end(attempt, "failed" if fails(attempt) else "done")
        return done

    def lose_all_workers_but(self, survivor):
        """Have one worker rescue the others' items. Their attempts stay in `running`, to report late."""
        with database.transaction():
            workers.renew(survivor, 60, machine="m", pid=1, started_at=0, role="worker", slots=2)
            dead = [rescue.DeadWorker(each, 0) for each in workers.known() if each.id != survivor]
            claims = {(each.claim.id, each.claim.token) for each in self.attempts_of(survivor)}
            rescue.rescue_orphans(survivor, "worker", dead, claims, self.now)

    def attempts_of(self, worker):
        return [attempt for attempt in self.running if self.owners[attempt] == worker]

    def open_tasks(self, job):
        return task_queue.open_of(job.id)

    def _forget_ended(self, reports):
        for attempt, report in reports:
            if report["kind"] == "end":
                self.running.remove(attempt)

    def _remember_started(self, batch, worker):
        self.running += batch.to_start
        self.owners |= dict.fromkeys(batch.to_start, worker)
        return batch

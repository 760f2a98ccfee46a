"""An installation that has been in use for a while, in which everything is in proportion to its jobs."""

from peewee import chunked

from bench.growth.site import CHAT, DAY, MEMBER
from scheduler import jobs
from storage import jobs as stored_jobs
from storage import people
from storage.db import database
from storage.models import Attempt, Item, Job, Task
from storage.outbox import Delivery, Incident, Message
from tests.scheduler.lifecycle.simulation import FAILURE

NIGHTS = 3  # of each job's history
SHARES = {"job": 1, "item": 1, "failed item": 0.1, "question": 0.1}  # how many there are, for each job


def fill(site, size):
    """Give a site `size` jobs with their history, and return the names that cases use for its rows.

    Beside those it has: `busy`, with twice as many tasks; `batch`, whose task has as many items, a tenth of
    them failed; `review`, with a question for every tenth job; and `live`, whose task has not begun.
    The member's chat has five jobs at any size. Every ten of the numbered jobs share a further chat.
    """
    with database.transaction():
        # They are numbered downwards, so that the newest are alike at any size.
        many = [_add_numbered(site, number) for number in range(size, 0, -1)]
        few = [site.add(f"team-{n}", f"{n} 6 * * *", "report", chats=[MEMBER.chat]) for n in range(5)]
        _store_history([(job, site.now - 4 * DAY, job is few[0]) for job in few])
        busy = site.add("busy", "*/5 * * * *", "report", chats=[CHAT])
        for night in range(NIGHTS, 0, -1):
            ended = [(job, site.now - night * DAY + 43200, night == 1 and job.id % 10 == 0) for job in many]
            _store_history(ended)
        _store_history([(busy, site.now - 10 * (2 * size - run), run % 10 == 0) for run in range(2 * size)])
        Job.update(alerting=True).where(Job.id.in_([job.id for job in many if job.id % 10 == 0])).execute()
        for job in many[9::10]:
            alert = Message.get(Message.job_id == job.id)
            Incident.create(job_id=job.id, opened_at=alert.created_at, alert_id=alert.id)
        for job in many:
            _record_edit(job, site.now - 3600)
        for number in range(size // 10):
            stored_jobs.remove(site.add(f"gone-{number}", skill="report"), site.now)

    batch = site.start_batch(site.add("batch", "0 1 * * *", "copy", chats=[CHAT]), size)
    with database.transaction():
        most = (Item.task_id == batch.id) & (Item.number > size // 10)
        done = Item.update(status="done", attempt=1, started_at=site.now, finished_at=site.now).where(most)
        Task.update(done=done.execute()).where(Task.id == batch.id).execute()
    _fail_the_rest(site)
    review = site.start_batch(site.add("review", skill="review", chats=[CHAT]), size // 10)
    site.work()
    odd = _succeed_unusually(site)
    site.do(jobs.pause, site.add("resting", "0 2 * * *", "report", chats=[CHAT]))
    site.say("edit busy retries=2")
    live = site.start(site.add("live", "0 3 * * *", "report", chats=[CHAT]))
    with database.transaction():
        Message.update(routed=True).execute()
    alert = Message.select().where(Message.job_id == many[-1].id).get()
    failed = Task.select().where(Task.job_id == busy.id, Task.failed > 0).order_by(Task.id.desc()).get()
    rows = {"batch": batch, "review": review, "odd": odd, "live": live, "failed": failed, "alert": alert}
    item = Item.get(Item.task_id == batch.id, Item.number == 1)
    return {name: row.label for name, row in rows.items()} | {"item": item.id}


def _add_numbered(site, number):
    schedule, skill = f"{number % 60} {number // 60 % 24} * * *", "report" if number % 4 else "copy"
    chats = [CHAT, f"feishu:client-{number // 10}"]
    return site.add(f"job-{number}", schedule, skill, {"client": f"client-{number}"}, chats=chats)


def _store_history(ended):
    """Store a task with one item for each (job, time, has failed), and an alert for each that failed."""
    first = database.dialect().last_id("task") + 1
    tasks, items = [], []
    for task_id, (job, at, has_failed) in enumerate(ended, first):
        status = "failed" if has_failed else "succeeded"
        counts = (1, int(not has_failed), int(has_failed), 1.0, True)
        tasks.append((task_id, job.id, status, "clock", f"{task_id:012x}", at, at, at, at, at + 1, *counts))
        items.append((task_id, "steps", 1, b"", "failed" if has_failed else "done", 1, at, at + 1))
    times = "scheduled_at, created_at, opened_at, started_at, finished_at"
    counts = "total, done, failed, work_seconds, listed"
    database.dialect().insert("task", f'id, job_id, status, "trigger", dispatch_id, {times}, {counts}', tasks)
    columns = "task_id, stage, number, value, status, attempt, started_at, finished_at"
    database.dialect().insert("item", columns, items)
    failures = [(task_id, job, at) for task_id, (job, at, failed) in enumerate(ended, first) if failed]
    for some in chunked([task_id for task_id, _, _ in failures], 500):
        Task.update(reason=FAILURE).where(Task.id.in_(some)).execute()
        Item.update(reason=FAILURE, failure_number=1).where(Item.task_id.in_(some)).execute()
    for task_id, job, at in failures:
        Attempt.create(task_id=task_id, number=1, started_at=at, finished_at=at, reason=FAILURE, output="no")
        facts = {"reason": FAILURE, "batch": 1, "item": "", "last_heartbeat": at, "anomalies": 4}
        alert = Message.create(kind="anomalies", job_id=job.id, task_id=task_id, data=facts, created_at=at)
        sent = {"state": "delivered", "due_at": at, "settled_at": at}
        Delivery.create(message_id=alert.id, job_id=job.id, target=CHAT, topic="trouble", **sent)


def _record_edit(job, at):
    who = {"sender": "feishu:boss", "chat": CHAT, "by_admin": True}
    people.record(
        act=str(job.id), at=at, job_id=job.id, verb="edit", detail="", before={"options": {}}, **who
    )


def _fail_the_rest(site):
    """Fail every item that is left, and wait out the outage that so many failures look like."""
    while site.work(fails=lambda attempt: True) or Task.select().where(Task.finished_at.is_null()).exists():
        site.now += 60


def _succeed_unusually(site):
    """Return a task that took a hundred times as long as its job's others."""
    job = site.add("odd", skill="report", chats=[CHAT])
    for seconds in [10] * 12 + [1000]:
        task = site.start(job)
        [attempt] = site.commit().to_start
        site.now += seconds
        site.end(attempt)
    return task

import time

from scheduler.triggers import requests
from storage import pruning, tasks
from storage.db.table import update_row
from storage.models import Attempt, Content, Item, Task
from storage.states import Trigger

DAY = 86400
LOUD = 'source = { dir = "inbox", settle = "0" }\nsteps = [{ run = "seq 100" }]'


def three_nights(engine):
    job, nights = engine.job(LOUD), []
    for night in range(3):
        engine.receive({str(night): str(night)})
        nights.append(engine.run(job))
    return job, nights


def left():
    return [task.id for task in Task.select().order_by(Task.id)]


def test_old_history_goes_and_fingerprints_and_ids_do_not_come_back(engine):
    job, nights = three_nights(engine)
    update_row(nights[0], finished_at=time.time() - 91 * DAY)
    pruning.prune(time.time(), 90 * DAY, 1000, 10**6)
    assert left() == [2, 3]
    pruning.prune(time.time() + 91 * DAY, 90 * DAY, 1000, 10**6)
    assert [table.select().count() for table in (Task, Item, Attempt, Content)] == [0, 0, 0, 3]
    again = engine.run(job)
    assert (again.id, again.skipped) == (4, 3)


def test_past_the_size_the_oldest_output_goes_first(engine):
    three_nights(engine)
    pruning.prune(time.time(), 90 * DAY, 1000, output_bytes=400)
    kept = Attempt.select().where(Attempt.output.is_null(False))
    assert ([attempt.task_id for attempt in kept], left()) == ([3], [1, 2, 3])


def test_past_the_record_count_finished_tasks_go_but_not_open_ones_or_a_deliverys(engine):
    job, _ = three_nights(engine)
    delivered = engine.ended(
        tasks.get(
            engine.do(requests.start_all, job, Trigger.WEBHOOK, [requests.TaskRequest(key="delivery-1")])[0]
        )
    )
    engine.close()
    queued = engine.start(job)
    pruning.prune(time.time() + 3600, 90 * DAY, records=1, output_bytes=10**6)
    assert left() == [delivered.id, queued.id]

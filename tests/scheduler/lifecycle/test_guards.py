"""`min_free`, `notify` and `keep`, crossed with the rest of the lifecycle."""

from scheduler.lifecycle.cancel import cancel
from scheduler.reasons import make_reason
from storage import pruning, retention
from storage.states import TaskStatus, WaitReason
from tests.scheduler.engine import items_of, outbox

NO_SPACE = {
    "kind": "end",
    "outcome": "no space",
    "space": {"path": "/out", "free": 1, "wanted": 2, "percent": 0},
}


def find_no_space(sim):
    sim.commit()
    assert sim.running
    sim.commit([(attempt, NO_SPACE) for attempt in sim.running])


def test_a_full_disk_alerts_once_however_many_firings_it_holds_up(sim):
    job = sim.add(schedule="every minute", min_free="1GB", retries=0)
    for _ in range(8):
        sim.pass_time(60)
        find_no_space(sim)
    [task] = sim.open_tasks(job)
    assert (task.waiting_why, task.anomalies, sim.running) == (WaitReason.DISK_SPACE, 0, [])
    sim.now += 30
    sim.work()
    assert task.reload().status is TaskStatus.SUCCEEDED
    assert [item.attempt for item in items_of(task)] == [1]
    assert [message.kind for message in outbox()] == ["silent", "recovered"]


def test_a_failure_after_the_wait_still_alerts(sim):
    sim.start(sim.add(min_free="1GB", retries=0))
    find_no_space(sim)
    sim.now += 1
    sim.work(fails=lambda attempt: True)
    assert [message.kind for message in outbox()] == ["silent", "failed"]


def test_a_wait_for_room_gives_back_the_slot_of_a_resource(sim):
    sim.declare("[resources]\ngpu = 1\n[skills.s]\nsteps = [{ run = 'work', uses = 'gpu' }]")
    waiting = sim.start(sim.add(min_free="1GB"))
    find_no_space(sim)
    other = sim.start(sim.add("other"))
    sim.work()
    assert (waiting.reload().waiting_why, other.reload().status) == (WaitReason.DISK_SPACE, "succeeded")
    sim.now += 1
    sim.work()
    assert waiting.reload().status is TaskStatus.SUCCEEDED


def test_a_deadline_and_cancel_end_the_wait(sim):
    late, unwanted = (sim.start(sim.add(name, min_free="1GB", deadline="1h")) for name in ("a1b", "other"))
    find_no_space(sim)
    sim.do(cancel, unwanted, make_reason("reason.replaced"))
    sim.now += 3601
    assert sim.work() == []
    assert (late.reload().status, unwanted.reload().status) == (TaskStatus.PARTIAL, TaskStatus.CANCELLED)


def posted_after(sim, job, text, outcome="done"):
    """Run a task that prints this text, and return the outputs that it posts."""
    task = sim.start(job)
    sim.commit()
    report = {"kind": "end", "outcome": outcome, "stdout": text, "reason": make_reason("step.crashed")}
    sim.commit([(sim.running[0], report)])
    return [message.data["text"] for message in outbox("output") if message.task_id == task.id]


def test_output_is_posted_only_when_it_changes(sim):
    job = sim.add(notify="change", retries=0)
    assert posted_after(sim, job, "v1\n") == ["v1"]
    assert posted_after(sim, job, "v1\n") == []
    assert posted_after(sim, job, "oops", "failed") == []
    assert posted_after(sim, job, "v1") == []
    sim.now += 86400
    pruning.prune(sim.now, age=60, records=0, output_bytes=0)
    assert posted_after(sim, job, "v1") == []
    assert posted_after(sim, job, "v2") == ["v2"]
    assert posted_after(sim, job, "") == [""]
    assert posted_after(sim, job, "\n") == []
    assert posted_after(sim, job, "v2") == ["v2"]


def test_the_order_in_which_items_end_is_no_change(sim):
    sim.declare("[skills.s]\nsource = { command = 'list' }\nsteps = [{ run = 'work' }]")
    job = sim.add(notify="change")
    for order in (list, reversed):
        sim.start(job)
        sim.commit()
        sim.end(sim.running[0])
        done = {"kind": "end", "outcome": "done"}
        sim.commit([(attempt, done | {"stdout": attempt.claim.value}) for attempt in order(sim.running)])
    assert [message.data["text"] for message in outbox("output")] == ["a\nb\nc"]


def test_the_output_of_hundreds_of_items_is_posted_whole(sim):
    sim.declare("[skills.s]\nsource = { command = 'list' }\nsteps = [{ run = 'work' }]")
    sim.listed = [str(number) for number in range(250)]
    sim.start(sim.add(notify="output"))
    sim.commit()
    sim.end(sim.running[0], slots=250)
    done = {"kind": "end", "outcome": "done"}
    sim.commit([(attempt, done | {"stdout": attempt.claim.value}) for attempt in sim.running])
    assert [message.data["text"].split() for message in outbox("output")] == [sim.listed]


def test_keep_applies_to_an_owners_skill_that_replaces_a_built_in_one(sim):
    sim.declare("[skills.digest]\noutput = 'out'\nsteps = [{ run = 'work' }]")
    task = sim.start(sim.add(skill="digest", keep=2))
    sim.work()
    assert retention.next_request().task_id == task.id

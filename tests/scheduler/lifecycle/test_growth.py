"""A commit's work does not grow with the number of tasks that wait, and the choice among them stays fair."""

import pytest

from scheduler import jobs
from scheduler.lifecycle.cancel import cancel
from scheduler.triggers import requests
from scheduler.worker.fair_choice import Capacity, claim_next
from storage import jobs as stored_jobs
from storage.db.database import transaction
from storage.outbox import Message
from storage.queries import work
from storage.states import Trigger
from tests.costs import counting
from tests.scheduler.lifecycle.simulation import Simulation

SKILLS = """
[resources]
gpu = 1
net = 1
[skills.s]
steps = [{ run = "true" }]
[skills.on_gpu]
steps = [{ run = "true", uses = "gpu" }]
[skills.single]
concurrency = 1
steps = [{ run = "true" }]
"""


def queue(simulation, job, count):
    simulation.do(requests.start_all, job, Trigger.WEBHOOK, [requests.TaskRequest()] * count)


def open_all(simulation):
    simulation.now += 1
    while work.due_tasks(simulation.now, 1, None):
        simulation.commit(claim=False)


def steps_to_end_one(simulation):
    open_all(simulation)
    simulation.commit()
    with counting() as count:
        assert simulation.end(simulation.running[0]).to_start + simulation.commit().to_start
    return count.steps


@pytest.mark.parametrize("overlap", ["allow", "queue"])
def test_ending_a_task_costs_the_same_with_ten_times_as_many_behind_it(database, tmp_path, overlap):
    simulation = Simulation(tmp_path, SKILLS)
    job = simulation.add(overlap=overlap, unusual="off")
    queue(simulation, job, 40)
    few = steps_to_end_one(simulation)
    queue(simulation, job, 360)
    assert steps_to_end_one(simulation) <= 1.25 * few


@pytest.mark.slow
@pytest.mark.parametrize("skill", ["s", "on_gpu", "single"])
def test_ending_a_task_costs_the_same_with_ten_times_as_many_jobs_ready(database, tmp_path, skill):
    simulation, steps = Simulation(tmp_path, SKILLS), []
    for numbers in (range(40), range(40, 400)):
        for number in numbers:
            queue(simulation, simulation.add(f"job-{number}", skill=skill), 1)
        steps.append(steps_to_end_one(simulation))
    assert steps[1] <= 1.25 * steps[0]


def test_a_job_behind_a_crowd_of_another_jobs_tasks_gets_a_slot_at_once(any_database, tmp_path):
    simulation = Simulation(tmp_path, SKILLS)
    queue(simulation, simulation.add("crowd", overlap="allow"), 60)
    open_all(simulation)
    simulation.start(simulation.add("light"))
    open_all(simulation)
    started = [(each.context.job.name, each.claim.task_id) for each in simulation.commit().to_start]
    assert started == [("crowd", 1), ("light", 61), ("crowd", 2), ("crowd", 3)]


def test_a_crowd_of_jobs_that_wait_for_a_resource_keeps_no_other_from_the_free_slots(any_database, tmp_path):
    simulation = Simulation(tmp_path, SKILLS)
    for number in range(30):
        simulation.start(simulation.add(f"render-{number}", skill="on_gpu"))
    open_all(simulation)
    simulation.start(simulation.add("light"))
    open_all(simulation)
    assert [each.context.job.name for each in simulation.commit().to_start] == ["render-0", "light"]


@pytest.mark.parametrize("skill", ["on_gpu", "single"])
def test_a_crowd_that_is_held_back_runs_in_order_and_lets_later_jobs_pass(any_database, tmp_path, skill):
    simulation = Simulation(tmp_path, SKILLS)
    crowd = [simulation.start(simulation.add(f"job-{number}", skill=skill)).id for number in range(20)]
    open_all(simulation)
    [attempt] = simulation.commit().to_start
    simulation.start(simulation.add("light"))
    assert [each.context.job.name for each in simulation.commit().to_start] == ["light"]
    order = [attempt.claim.task_id]
    for _ in crowd[1:]:
        [attempt] = simulation.end(attempt).to_start
        order.append(attempt.claim.task_id)
    assert order == crowd


@pytest.mark.parametrize("job_id", [None, 1], ids=["service", "run --wait"])
def test_a_task_gets_a_free_resource_behind_its_own_jobs_that_wait_for_another(
    any_database, tmp_path, job_id
):
    steps = '[{ run = "true", uses = "net" }, { run = "true", uses = "gpu" }]'
    simulation = Simulation(tmp_path, f"{SKILLS}[skills.both]\nsteps = {steps}")
    job = simulation.add(skill="both", overlap="allow")
    simulation.start(simulation.add("holder", skill="on_gpu"))
    simulation.commit(worker="two")
    queue(simulation, job, 30)
    open_all(simulation)
    simulation.commit()
    while simulation.running[1:]:  # until all have used `net`, and wait for the GPU
        simulation.end(simulation.running[1])
    last = simulation.start(job)
    open_all(simulation)
    with transaction():
        capacity = Capacity("one", 4, job_id=job_id)
        choice = claim_next(
            capacity, simulation.catalog, work.claimed_items(), (), simulation.now, share=False
        )
    assert [claim.task_id for claim, _ in choice.claims] == [last.id]
    assert set(choice.exhausted) <= {last.id}  # none of those that wait was tried


def test_a_removed_job_is_found_by_its_name_without_reading_the_other_removed_ones(database, tmp_path):
    simulation = Simulation(tmp_path, SKILLS)
    for name in ["Été", *(f"job-{number}" for number in range(100)), "ÉTÉ"]:
        simulation.now += 1
        simulation.do(jobs.remove, simulation.add(name))
    with counting() as count:
        assert stored_jobs.last_removed("été").name == "ÉTÉ"
    assert count.steps < 300


def steps_to_run_one_more(simulation):
    simulation.commit()
    with counting() as count:
        simulation.end(simulation.running[0])
    return count.steps


def test_an_item_costs_the_same_with_ten_times_as_many_waiting_for_its_resource(database, tmp_path):
    simulation = Simulation(tmp_path, SKILLS + '[skills.on_gpu.source]\ncommand = "ls"')
    job, steps = simulation.add(skill="on_gpu"), []
    for count in (50, 500):
        simulation.listed = [str(number) for number in range(count)]
        task = simulation.start(job)
        simulation.end(*simulation.commit().to_start)
        steps.append(steps_to_run_one_more(simulation))
        simulation.do(cancel, task)
        simulation.work()
    assert steps[1] <= 1.25 * steps[0]


@pytest.mark.slow
def test_a_question_costs_the_same_with_ten_times_as_many_tasks_waiting_for_answers(database, tmp_path):
    simulation = Simulation(tmp_path, '[skills.s]\nsteps = [{ ask = "ok?" }, { run = "true" }]')
    job, steps = simulation.add(), []
    for waiting in (15, 135):
        queue(simulation, job, waiting)
        simulation.work()
        with transaction():
            Message.update(routed=True).execute()
        with counting() as count:
            simulation.start(job)
            simulation.work()
        steps.append(count.steps)
    assert steps[1] <= 1.1 * steps[0]

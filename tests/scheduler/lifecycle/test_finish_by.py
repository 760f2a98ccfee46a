"""`finish_by`, with the simulation's clock, which starts at midnight."""

import pytest

from bot.alerts import digest
from bot.locales import Translator
from bot.rendering import forecasts
from scheduler.executor.fingerprint import fingerprint
from scheduler.lifecycle import finish_by, snapshots, workload
from scheduler.lifecycle.retry import retry
from scheduler.reasons import Refusal
from scheduler.worker.lookahead import Lookahead
from storage import fingerprints, jobs
from storage.db import database
from storage.outbox import Message
from storage.states import ContentState
from tests.scheduler.lifecycle.simulation import START

HOUR = 3600
STEPS = "steps = [{ run = 'encode' }, { run = 'thumbnails', optional = true }]"
BATCH = f"[skills.s]\nsource = {{ command = 'list' }}\n{STEPS}"
FOLDER = f"[skills.s]\nsource = {{ dir = 'inbox' }}\n{STEPS}"


def begin(sim, count=30, toml=BATCH, **options):
    sim.declare(toml)
    sim.listed = [str(number) for number in range(count)]
    return sim.start(sim.add(**{"concurrency": 1, **options}))


def run(sim, task, until=24 * HOUR, whole=180, required=60):
    """Let time pass, and end each attempt when it is due. Returns whether each item kept its steps."""

    def end_of(attempt):
        if attempt.context.stage != "steps":
            return sim.now
        return attempt.claim.started_at + (required if attempt.request.get("degraded") else whole)

    kept = []
    sim.commit()
    while not task.reload().has_ended and sim.now < START + until:
        attempt = min(sim.running, key=end_of, default=None)
        wake_at = task.reload().wake_at
        if attempt and (wake_at is None or end_of(attempt) <= wake_at):
            sim.now = max(sim.now, end_of(attempt))
            if attempt.context.stage == "steps":
                kept.append(not attempt.request.get("degraded"))
            sim.end(attempt)
        else:
            sim.now = max(sim.now, wake_at)
            sim.commit()
    return kept


def notices():
    return [each.body.reason for each in Message.select().order_by(Message.id) if each.kind == "notice"]


def words(reason, lang="en"):
    return Translator(lang, "UTC", START).of(reason)


@pytest.mark.slow
@pytest.mark.parametrize(("count", "concurrency"), [(30, 1), (90, 3)])
def test_a_batch_that_would_end_late_ends_on_time_by_dropping_only_some_steps(sim, count, concurrency):
    task = begin(sim, count, finish_by="01:00", concurrency=concurrency)  # it would take until 01:30

    kept = run(sim, task)

    task = task.reload()
    assert (task.status, task.degraded) == ("succeeded", True)
    assert START + HOUR - 300 < task.finished_at <= START + HOUR
    assert count / 2 <= kept.count(False) <= count / 2 + 2 * concurrency  # half is the least that will do
    assert False in kept[: 3 * concurrency]
    [warning] = notices()
    assert 0 <= warning["at"] - (START + 1.5 * HOUR) <= 60
    assert "Optional steps will be skipped" in words(warning)
    assert f"concurrency={concurrency * 3 // 2 + 1} instead of {concurrency}" in words(warning)
    assert "01:3" in words(warning, "zh")
    [line] = digest.gather(jobs.live(), sim.now).watching
    assert f"{kept.count(False)} items ran without optional steps" in words(line)
    assert "ended in time" in words(*forecasts.findings(task, sim.catalog, sim.now))


def test_a_batch_that_is_on_course_is_left_alone(sim):
    task = begin(sim, finish_by="01:31")
    assert run(sim, task) == [True] * 30
    assert (notices(), task.reload().degraded) == ([], False)


def test_without_the_option_nothing_is_forecast_or_reviewed(sim, monkeypatch):
    for name in ("review", "drop_optional_steps"):
        monkeypatch.delattr(finish_by, name)
    task = begin(sim, 3)
    assert run(sim, task) == [True] * 3
    assert task.reload().status == "succeeded"


def test_a_review_reads_a_limited_number_of_items(sim):
    task = begin(sim, 3000, finish_by="01:00")
    run(sim, task, until=400)
    load = workload.of_task(task.reload(), snapshots.stored(task.id), sim.catalog, sim.now)
    assert len(load.work.listed) == workload.LISTED_IF_ALIKE + 1
    assert len(load.work.listed) + load.work.more == task.reload().left


def test_without_data_the_chat_hears_only_once_the_time_has_passed(sim):
    task = begin(sim, 1, finish_by="00:10:30")
    run(sim, task, until=600, whole=HOUR)
    assert (notices(), workload.finish_of(task.reload(), sim.catalog, sim.now)) == ([], None)
    run(sim, task, whole=HOUR)
    assert [each["code"] for each in notices()] == ["forecast.passed"]
    assert "49 min" in words(forecasts.outcome(task.reload()))


@pytest.mark.slow
def test_history_warns_before_the_first_item_and_the_target_is_the_next_such_time(sim):
    first = begin(sim)
    run(sim, first)
    second = sim.start(jobs.by_id(first.job_id), finish_by="01:00")  # at 01:30
    third_options = sim.catalog.options("s", {"finish_by": "00:00", "tz": "Asia/Shanghai"})
    assert finish_by.time_after(START, third_options) == START + 16 * HOUR
    assert all(run(sim, second))
    assert second.reload().finish_by == START + 25 * HOUR

    third = sim.start(jobs.by_id(first.job_id), finish_by="04:00")  # at 03:00
    assert run(sim, third)[0] is False
    assert third.reload().finished_at <= START + 4 * HOUR


@pytest.mark.slow
def test_retry_redoes_only_the_items_that_lost_steps(sim):
    task = begin(sim, finish_by="01:00")
    dropped = run(sim, task).count(False)

    assert sim.do(retry, task, options={"finish_by": "none"}) == dropped

    assert run(sim, task) == [True] * dropped
    assert (task.reload().degraded, task.reload().done, len(notices())) == (False, 30, 1)


def test_a_crash_brings_no_second_warning_and_the_lost_time_is_made_up(sim):
    task = begin(sim, finish_by="01:00")
    run(sim, task, until=600)
    sim.now += 300
    sim.lose_all_workers_but("two")
    sim.running.clear()

    kept = run(sim, task)

    assert task.reload().finished_at <= START + HOUR
    assert True in kept
    assert [each["code"] for each in notices()] == ["forecast.late"]


def test_a_window_to_avoid_is_no_time_for_work(sim):
    task = begin(sim, 10, avoid="daily 00:15 to 02:15")
    run(sim, task, until=180)
    assert workload.finish_of(task.reload(), sim.catalog, sim.now).at == START + 2.5 * HOUR


@pytest.mark.slow
def test_a_resource_is_named_as_what_would_help(sim):
    toml = f"[resources]\ngpu = 1\n{BATCH}\nuses = 'gpu'"
    task = begin(sim, toml=toml, finish_by="01:00", concurrency=4)
    run(sim, task)
    assert "With 2 slots of gpu instead of 1" in words(*notices())
    assert task.reload().finished_at <= START + HOUR


@pytest.fixture
def nightly(sim):
    """A job that is due at 03:00, has done 3 items of 3 minutes, and has 30 files waiting."""
    job = jobs.by_id(begin(sim, 3, FOLDER, schedule="0 3 * * *", finish_by="04:00").job_id)
    run(sim, *sim.open_tasks(job))
    (sim.home / "inbox").mkdir()
    sim.listed = [str(sim.home / f"inbox/{number}") for number in range(30)]
    for path in sim.listed:
        with open(path, "w") as file:
            file.write(path)
    return job


def look(sim):
    Lookahead(lambda: sim.catalog, 4).look(sim.now)


@pytest.mark.slow
def test_files_that_wait_hours_ahead_give_the_one_warning_then(sim, nightly):
    look(sim)
    look(sim)  # as after a restart
    [warning] = notices()
    assert "With 30 files waiting, the forecast is 2027-03-01 04:30" in words(warning)
    assert "30 files" in words(*digest.gather(jobs.live(), sim.now).watching)

    sim.pass_time(START + 3 * HOUR - sim.now)
    [task] = sim.open_tasks(nightly)
    assert True in run(sim, task)
    assert task.reload().finished_at <= START + 4 * HOUR
    assert notices() == [warning]


def test_a_paused_job_gets_no_early_warning(sim, nightly):
    with database.transaction():
        jobs.set_pause(nightly, own=START + 5 * HOUR, with_all=0)
    look(sim)
    assert notices() == []


def test_processed_files_give_no_early_warning(sim, nightly):
    digest_of_skill = snapshots.skill_digest(sim.catalog.snapshot("s", {}))
    with database.transaction():
        for path in sim.listed[:15]:
            stamp, sha = fingerprint(path)
            fingerprints.remember_file(path, stamp, sha)
            fingerprints.record(sha, nightly.id, 1, ContentState.DONE, digest_of_skill)
    look(sim)
    assert notices() == []


@pytest.mark.parametrize(
    ("typed", "read"),
    [
        ("08:00", "08:00:00"),
        ("8:00:30", "08:00:30"),
        ("０８：００", "08:00:00"),
        ("晚上8点半", "20:30:00"),
        ("8am", "08:00:00"),
        ("00:00", "00:00:00"),
        ("none", None),
    ],
)
def test_a_time_of_day_is_read_as_people_type_it(sim, typed, read):
    assert sim.catalog.options("s", {"finish_by": typed}).finish_by == read


@pytest.mark.parametrize("typed", ["25:00", "08:61", "2h", "tomorrow 8am", "8:00 and 9:00", 8])
def test_anything_else_is_refused_with_an_example(sim, typed):
    with pytest.raises(Refusal) as refused:
        sim.catalog.options("s", {"finish_by": typed})
    assert "08:00:30" in words(refused.value.reason)

"""Rows for deleted files and removed jobs go, and nothing that could save work or a file goes with them."""

import time

from scheduler import jobs
from scheduler.worker import forgetting
from storage import arrivals, fingerprints, key_values, pruning
from storage import jobs as stored_jobs
from storage.db import database
from storage.models import Content, FileFingerprint, FormerName, Job, JobChat, OutputName
from storage.states import ContentState

DAY = 86400
COPY = """
params = { tag = "" }
source = { dir = "inbox", settle = "0" }
output = "out"
steps = [{ run = ["cp", "{item}", "{out}"] }]
"""


def clean_up(engine, *days):
    for day in days:
        now = time.time() + day * DAY
        pruning.prune(now, 90 * DAY, 10**6, 10**6)
        forgetting.forget_what_is_gone(engine.catalog, now)


def names_in(table):
    return sorted(row.path.rpartition("/")[2] for row in table.select())


def two_files_copied(engine):
    job = engine.job(COPY)
    engine.receive({"a": "one", "b": "two"})
    assert engine.run(job).done == 2
    return job


def delete(engine, name):
    for folder in ("inbox", "out"):
        (engine.home / folder / name).unlink()


def test_a_deleted_file_is_forgotten_after_a_week_but_its_content_is_not_processed_again(engine):
    job = two_files_copied(engine)
    delete(engine, "a")
    clean_up(engine, 0, 6)
    assert names_in(FileFingerprint) == ["a", "b"]
    clean_up(engine, 8)
    assert (names_in(FileFingerprint), names_in(OutputName)) == (["b"], ["a", "b"])
    clean_up(engine, 91)  # a name goes with its item's history
    assert names_in(OutputName) == ["b"]
    engine.receive({"a": "one"})
    again = engine.run(job)
    assert (again.done, again.skipped) == (0, 2)


def test_a_folder_that_was_away_for_a_while_keeps_its_names(engine):
    job = two_files_copied(engine)
    out, away = engine.home / "out", engine.home / "away"
    for first_day in (91, 100):
        out.rename(away)
        clean_up(engine, first_day, first_day + 6)
        away.rename(out)
        clean_up(engine, first_day + 8)
    engine.receive({"a": "edited"})
    engine.run(job)
    assert engine.published() == {"a": "edited", "b": "two"}


def test_nothing_is_forgotten_on_a_share_that_is_not_mounted(engine):
    job = two_files_copied(engine)
    delete(engine, "a")
    with database.transaction():
        stored_jobs.set_mounts(job, {str(engine.home / "out"): str(engine.home / "out")})
    clean_up(engine, 91, 200)
    assert (names_in(FileFingerprint), names_in(OutputName)) == (["b"], ["a", "b"])


def test_a_table_that_is_too_large_for_one_hour_is_gone_through_in_parts(engine, monkeypatch):
    monkeypatch.setattr(forgetting, "MOST_ROWS", 500)
    with database.transaction():
        for number in range(700):
            fingerprints.remember_file(f"{engine.home}/gone/片\udcff{number}", "1-1", "f")
    clean_up(engine, 0, 0, 8)
    assert FileFingerprint.select().count() == 200
    clean_up(engine, 8)
    assert not FileFingerprint.select().exists()


def test_a_removed_job_leaves_only_what_is_done_for_files_that_are_still_there(engine):
    job = two_files_copied(engine)
    with database.transaction():
        jobs.rename(job, engine.catalog, "renamed")
        jobs.edit(job, engine.catalog, time.time(), chats=["feishu:ops"])
        fingerprints.record("broken", job.id, 1, ContentState.SET_ASIDE)
        arrivals.set_status(job.id, arrivals.WatchStatus(alerted=True))
        for key in (f"warned.schedule.{job.id}.5.0", f"early_warning:{job.id}", "warned.calendar.2031."):
            key_values.put(key, True)
    engine.do(jobs.remove, job)
    delete(engine, "a")
    clean_up(engine, 0, 80)
    assert [table.select().count() for table in (Job, JobChat, FormerName, Content)] == [1, 1, 1, 3]
    clean_up(engine, 91)
    assert [table.select().count() for table in (Job, JobChat, FormerName, Content)] == [0, 0, 0, 1]
    assert list(key_values.with_prefix("warned.")) == ["calendar.2031."]
    assert not key_values.with_prefix("early_warning:") and not key_values.with_prefix("watching.")
    again = engine.run(engine.add())
    assert (again.done, again.skipped) == (0, 1)


def test_what_a_removed_job_has_done_stays_for_a_job_like_it_and_not_for_another(engine):
    first = two_files_copied(engine)
    other = engine.add("other", params={"tag": "other"})
    assert engine.run(other).done == 2
    heir = engine.add("heir")
    for job in (first, other):
        engine.do(jobs.remove, job)
    for name in ("a", "b"):
        delete(engine, name)
    clean_up(engine, 91, 100)
    assert [row.job_id for row in Content.select()] == [first.id] * 2
    engine.receive({"copy": "one"})
    again = engine.run(heir)
    assert (again.done, again.skipped) == (0, 1)

"""Fingerprints, duplicates, and publishing."""

import os

import pytest

from scheduler.lifecycle.ignore import ignore
from scheduler.lifecycle.retry import retry
from scheduler.worker import cleanup, publishing
from storage.db.table import update_row
from storage.models import FileFingerprint
from tests.scheduler.engine import items_of, outbox

COPY = """
    params = { quality = 1 }
    source = { dir = "inbox", glob = "**/*", settle = "0" }
    output = "out"
    steps = [
      { run = 'basename "$CRONBEAT_ITEM" >> trace; ! grep -q corrupt "$CRONBEAT_ITEM"' },
      { run = ["cp", "{item}", "{out}/{stem}.txt"] },
    ]
"""


def test_a_copy_is_skipped_and_a_second_night_redoes_only_what_changed(engine):
    job = engine.job(COPY)
    engine.receive({"a.in": "same", "a2.in": "same", "sub/b.in": "other"})
    first = engine.run(job)
    assert (first.status, first.done, first.skipped) == ("succeeded", 2, 1)
    assert sorted(engine.published().values()) == ["other", "same"]

    second = engine.run(job)
    assert (second.total, second.skipped, items_of(second)) == (3, 3, [])

    engine.receive({"sub/b.in": "changed"})
    assert (engine.run(job).done, engine.published()["sub/b.txt"], len(engine.published())) == (
        1,
        "changed",
        2,
    )


def test_an_unchanged_file_is_not_read_again(engine):
    job = engine.job(COPY)
    engine.receive({"a.in": "one"})
    engine.run(job)
    FileFingerprint.update(fingerprint="remembered").execute()
    assert items_of(engine.run(job))[0].fingerprint == "remembered"


def test_jobs_share_what_they_processed_only_with_the_same_parameters(engine):
    job = engine.job(COPY)
    engine.receive({"a.in": "one"})
    engine.run(job)
    assert engine.run(engine.add("same")).skipped == 1
    assert engine.run(engine.add("finer", params={"quality": 2})).done == 1
    assert engine.published() == {"a.txt": "one", "a-2.txt": "one"}


def test_dedupe_off_redoes_all_in_place_and_mark_done_runs_nothing(engine):
    job = engine.job(COPY)
    engine.receive({"a.in": "one"})
    assert (engine.run(job, mark_done=True).status, engine.lines(), engine.run(job).skipped) == (
        "succeeded",
        [],
        1,
    )
    engine.run(job, dedupe=False)
    engine.run(job, dedupe=False)
    assert (engine.lines(), engine.published()) == (["a.in", "a.in"], {"a.txt": "one"})


def test_a_clashing_name_gets_a_suffix_and_a_strangers_file_is_never_replaced(engine):
    job = engine.job(COPY, concurrency=1)
    (engine.home / "out").mkdir()
    (engine.home / "out/a.txt").write_text("the owner's")
    engine.receive({"a.avi": "one", "a.mov": "two"})
    engine.run(job)
    engine.receive({"a.mov": "two, again"})
    engine.run(job)
    assert engine.published() == {"a.txt": "the owner's", "a-2.txt": "one", "a-3.txt": "two, again"}


def test_a_copy_is_not_skipped_when_its_duplicate_fails(engine):
    engine.receive({"a.in": "corrupt", "b.in": "corrupt"})
    task = engine.run(engine.job(COPY, retries=0))
    assert (task.failed, task.skipped, engine.published()) == (2, 0, {})
    assert [item.attempt for item in items_of(task)] == [1, 1]


def test_two_jobs_never_work_on_the_same_content_at_once(engine):
    job = engine.job("""
        params = { quality = 1 }
        source = { dir = "inbox", settle = "0" }
        steps = [{ run = "mkdir lock && until [ -e go ]; do sleep 0.02; done && rmdir lock" }]
    """)
    engine.receive({"a.in": "one"})
    first = engine.start(job)
    engine.when(first, lambda _: (engine.home / "lock").exists())
    second = engine.start(engine.add("finer", params={"quality": 2}))
    engine.when(second, lambda task: task.waiting_why == "twin")
    (engine.home / "go").touch()
    assert [(engine.ended(task).done, task.reload().anomalies) for task in (first, second)] == [
        (1, 0),
        (1, 0),
    ]


def test_a_file_that_fails_in_two_tasks_beside_good_ones_is_set_aside(engine):
    job = engine.job(COPY, retries=0)
    engine.receive({"bad.in": "corrupt", "one.in": "1"})
    assert engine.run(job).failed == 1
    assert engine.run(job).failed == 1  # nothing succeeded beside it, so this does not count against it
    engine.receive({"two.in": "2"})
    third = engine.run(job)
    assert [row.data["known"] for row in outbox("failed")] == [False, True, True]
    assert [row.data["reason"]["code"] for row in outbox("notice")] == ["reason.set_aside"]
    assert (engine.run(job).status, engine.lines().count("bad.in")) == ("succeeded", 3)

    engine.do(retry, third)
    assert (engine.ended(third).failed, engine.lines().count("bad.in")) == (1, 4)
    engine.do(ignore, third)
    assert engine.run(job).skipped == 3
    engine.receive({"bad.in": "mended"})
    assert engine.run(job).done == 1


def test_limit_counts_new_content(engine):
    job = engine.job(COPY, limit=2)
    engine.receive({"1.in": "a", "2.in": "a", "3.in": "b", "4.in": "c", "5.in": "d", "6.in": "e"})
    assert [engine.run(job).done for _ in range(4)] == [2, 2, 1, 0]


def test_odd_names_and_vanishing_files_harm_no_other_item(engine):
    job = engine.job(COPY.replace("basename", "rm -f inbox/z.in; echo x || basename"), concurrency=1)
    names = [os.fsdecode(b"\xc4\xe3\xba\xc3"), "two\nlines", "-rf", 'it\'s "so" 好']
    engine.receive({f"{name}.in": str(n) for n, name in enumerate(names)} | {"z.in": "gone"})
    (engine.home / "inbox/loop").symlink_to("loop")
    task = engine.run(job)
    assert (task.status, task.done, task.skipped) == ("succeeded", 4, 1)
    assert engine.published() == {f"{name}.txt": str(n) for n, name in enumerate(names)}


def test_a_missing_folder_is_an_anomaly(engine):
    (engine.home / "inbox").rmdir()
    task = engine.run(engine.job(COPY, retries=0))
    assert (task.status, task.anomalies) == ("failed", 1)


def test_a_folder_that_left_its_mount_is_an_anomaly_until_told_otherwise(engine):
    job = engine.job(COPY, retries=0)
    update_row(job, mounts={str(engine.home / "inbox"): str(engine.home / "inbox")})
    assert engine.run(job).status == "failed"
    assert [engine.run(job, forget_mounts=True).status, engine.run(job).status] == ["succeeded"] * 2


@pytest.mark.parametrize("moved_first", [False, True])
def test_a_failure_between_the_commit_and_the_rename_does_not_run_the_item_again(
    engine, monkeypatch, moved_first
):
    real = publishing.rename

    def break_once(kept):
        monkeypatch.setattr(publishing, "rename", real)
        cleanup.sweep(engine.catalog, before=float("inf"))
        if moved_first:
            real(kept)
        raise OSError(5, "Input/output error")

    monkeypatch.setattr(publishing, "rename", break_once)
    engine.receive({"a.in": "one"})
    task = engine.run(engine.job(COPY, backoff="0"))
    assert (task.status, engine.lines(), engine.published()) == ("succeeded", ["a.in"], {"a.txt": "one"})
    assert os.listdir(engine.home / "out") == ["a.txt"]
    assert engine.run(engine.add("again")).skipped == 1


def test_leftovers_go_but_a_strangers_staging_only_when_old(engine):
    engine.receive({"a.in": "one"})
    task = engine.run(engine.job(COPY))
    ours, strange = f".cronbeat-{task.dispatch_id}-{items_of(task)[0].id}-1", ".cronbeat-abc-1-1"
    for name in (ours, strange):
        (engine.home / "out" / name).mkdir()
    cleanup.sweep(engine.catalog, before=0)
    assert sorted(os.listdir(engine.home / "out")) == [strange, "a.txt"]
    cleanup.sweep(engine.catalog, before=float("inf"))
    assert os.listdir(engine.home / "out") == ["a.txt"]


def test_a_broken_file_does_not_use_up_the_limit_for_ever(engine):
    job = engine.job(COPY, limit=1, retries=0)
    engine.receive({"1.in": "corrupt", "2.in": "b", "3.in": "c"})
    for _ in range(4):
        engine.run(job)
    assert engine.lines() == ["1.in", "2.in", "3.in", "1.in"]


def test_steps_that_rewrite_their_items_give_one_notice(engine):
    source = 'source = { dir = "inbox", settle = "0" }'
    job = engine.job(f"""{source}\nsteps = [{{ run = 'echo pass >> "$CRONBEAT_ITEM"' }}]""")
    engine.receive({"a": "1", "b": "2", "c": "3"})
    assert engine.run(job).done == 3
    [notice] = outbox("notice")
    assert notice.data["reason"]["code"] == "step.item_changed"


def test_limit_moves_on_through_items_that_hold_a_secret(engine):
    engine.work(environ={"SHOP": "s3cret"})
    skill = """
        env = { KEY = "${SHOP}" }
        source = { command = 'echo "a?$KEY"; echo "b?$KEY"' }
        steps = [{ run = 'echo "$CRONBEAT_ITEM" >> trace' }]
    """
    job = engine.job(skill, dedupe=True, limit=1)
    stored = [item.value for _ in range(2) for item in items_of(engine.run(job))]
    assert stored == ["a?***{SHOP}", "b?***{SHOP}"]
    assert engine.lines() == ["a?s3cret", "b?s3cret"]


@pytest.mark.slow
@pytest.mark.parametrize("size", [10, 100_000], ids=["hashed when listed", "hashed by its attempt"])
def test_each_content_runs_once_whichever_part_hashes_it(engine, size):
    engine.receive({f"{number:02}.in": str(number // 2).ljust(size) for number in range(20)})
    task = engine.run(engine.job(COPY))
    assert (task.done, task.skipped) == (10, 10)
    assert sorted(text.strip() for text in engine.published().values()) == list("0123456789")
    assert FileFingerprint.select().count() == 20


def test_of_small_copies_the_first_is_the_one_that_runs(engine):
    engine.receive({"a.in": "same", "b.in": "same", "c.in": "same"})
    engine.run(engine.job(COPY))
    assert engine.published() == {"a.txt": "same"}


@pytest.mark.parametrize(("new_text", "done"), [("other", 2), ("first", 1)])
def test_a_small_file_that_changes_after_the_listing_is_judged_by_its_new_content(engine, new_text, done):
    engine.receive({"a.in": "first", "b.in": "second"})
    rewrite = f"""case "$CRONBEAT_ITEM" in *a.in) printf {new_text} > inbox/b.in;; esac"""
    job = engine.job(COPY.replace("steps = [", f"steps = [{{ run = '{rewrite}' }},"), concurrency=1)
    task = engine.run(job)
    assert (task.done, task.skipped) == (done, 2 - done)
    assert set(engine.published().values()) == {"first", new_text}
    engine.receive({"c.in": "second"})  # which no step has seen
    assert engine.run(job).done == 1

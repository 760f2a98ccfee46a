"""The `send` step, with a real worker: what it keeps, what it refuses, and how many messages it makes."""

import json
import os
import time
from dataclasses import replace
from pathlib import Path

import pytest

from scheduler import jobs
from scheduler.executor.io_child.sending import LARGEST_COPY
from scheduler.lifecycle import sending
from scheduler.lifecycle.cancel import cancel
from scheduler.lifecycle.retry import retry
from scheduler.reasons import Refusal
from scheduler.triggers import requests
from scheduler.worker import cleanup
from storage import tasks
from storage.db import database as storage
from storage.jobs import set_cursor
from storage.outbox import attachments, messages
from storage.outbox.attachments import Attachment
from storage.states import Trigger
from tests.scheduler.engine import Engine, items_of, outbox
from tests.world import wait_for

INBOX = 'source = { dir = "inbox", settle = "0" }\noutput = "out"\n'
COPY = '{ run = ["cp", "{item}", "{out}/{name}"] }'
WAIT = """{ run = 'until [ -e go ]; do sleep 0.02; done' }"""


@pytest.fixture
def lite(database, tmp_path):
    """The engine on SQLite alone, for what does not depend on the database."""
    made = Engine(tmp_path / "home")
    yield made
    made.close()


def sent():
    """For each message: its text, and the name and content of each of its files."""
    return [
        (
            message.data.get("text"),
            {each.name: Path(each.path).read_text() for each in attachments.of_message(message.id)},
        )
        for message in outbox("files", "more_files")
    ]


def copies(engine):
    return sorted(path.name for path in engine.home.rglob(".cronbeat-*-send*/*"))


def webhook(engine, job, **request):
    [task_id] = engine.do(requests.start_all, job, Trigger.WEBHOOK, [requests.TaskRequest(**request)])
    return task_id


def failure_of(task):
    return items_of(task)[0].reason["code"]


def test_the_copy_outlasts_the_item_its_work_folder_and_later_changes(engine):
    engine.receive({"a[1].txt": "one", "a1.txt": "other"})
    job = engine.job(
        INBOX.replace('"0"', '"0", glob = "*].txt"')
        + f"""steps = [{COPY}, {{ run = ["cp", "{{item}}", "{{work}}/draft.txt"] }}, {{ run = "echo said" }},
        {{ send = "{{item}}" }}, {{ send = "{{work}}/*.{{txt,png}}", text = "{{stdout}}" }},
        {{ send = "{{out}}/{{stem}}.*", text = "{{name}} {{stdout}}" }},
        {{ run = 'echo changed > "$CRONBEAT_OUT/a[1].txt"; rm "$CRONBEAT_ITEM"' }}]"""
    )
    assert engine.run(job).status == "succeeded"
    assert sent() == [
        ("", {"a[1].txt": "one"}),
        ("said", {"draft.txt": "one"}),
        ("a[1].txt said", {"a[1].txt": "one"}),
    ]
    origins = [each.origin for each in Attachment.select().order_by(Attachment.id)]
    assert origins == [str(engine.home / "inbox/a[1].txt"), "", str(engine.home / "out/a[1].txt")]
    assert len(messages.unrouted(9, time.time())) == len(outbox())


def test_a_large_file_is_linked_and_not_copied(lite):
    lite.receive({"day/a.mp4": ""})
    os.truncate(lite.home / "inbox/day/a.mp4", LARGEST_COPY + 1)
    source = INBOX.replace('"0"', '"0", glob = "**"')
    lite.run(lite.job(source + f'steps = [{COPY}, {{ send = "{{out}}/{{name}}" }}]'))
    [kept] = Attachment.select()
    assert kept.origin == str(lite.home / "out/day/a.mp4")
    assert os.path.samefile(kept.path, kept.origin)


def test_a_large_item_is_sent_across_a_checkpoint_and_still_archived(lite):
    """The hard link gives the item a new change time, which must not count as new content."""
    lite.receive({"a.mp4": ""})
    os.truncate(lite.home / "inbox/a.mp4", LARGEST_COPY + 1)
    steps = """steps = [{ send = "{item}" },
    { run = 'echo cut >> trace; touch "$CRONBEAT_OUT/a"', checkpoint = true },
    { send = "{item}" }, { run = "test -e go || ! touch go" }]"""
    task = lite.run(lite.job(INBOX.replace('"0"', '"0", archive = "originals"') + steps, backoff="0"))
    assert (task.status, lite.lines(), outbox("notice")) == ("succeeded", ["cut"], [])
    assert [os.path.samefile(each.path, lite.home / "originals/a.mp4") for each in Attachment.select()] == [
        True,
        True,
    ]


def test_a_secret_reaches_neither_the_text_nor_the_name(lite):
    lite.declare("""[skills.s]\nenv = { KEY = "${MY_KEY}" }
    steps = [{ run = 'echo x > "$CRONBEAT_WORK/$KEY.txt"; echo "$KEY"' },
    { send = "{work}/*", text = "{stdout}" }]""")
    lite.work(environ={"MY_KEY": "hunter2222"})
    lite.run(lite.add())
    assert sent() == [("***", {"***.txt": "x\n"})]


def test_a_file_is_sent_once_through_failures_and_retry(engine):
    engine.receive({"a.txt": "one"})
    steps = f'steps = [{COPY}, {{ send = "{{out}}/{{name}}" }}, {{ run = "test -e go" }}]'
    task = engine.run(engine.job(INBOX + steps, retries=1, backoff="0"))
    assert (task.failed, items_of(task)[0].attempt) == (1, 2)
    (engine.home / "go").touch()
    engine.do(retry, task)
    assert engine.ended(task).status == "succeeded"
    assert sent() == [("", {"a.txt": "one"})]
    wait_for(lambda: copies(engine) == ["a.txt"])


@pytest.mark.slow
def test_a_hundred_results_make_five_messages_and_one_list(engine):
    engine.receive({f"{n:03}.txt": str(n) for n in range(100)})
    after = '\nafter = [{ send = "out/*.txt", text = "{done} done" }]'
    task = engine.run(
        engine.job(INBOX + f'steps = [{COPY}, {{ send = "{{out}}/{{name}}" }}]' + after, concurrency=2)
    )
    assert task.status == "succeeded"
    assert [(text, len(files)) for text, files in sent()] == [*[("", 1)] * 5, (None, 25), ("100 done", 25)]
    assert [each.more for each in Attachment.select().order_by(Attachment.id) if each.more] == [70, 75]
    assert len(messages.unrouted(9, time.time())) == 7
    wait_for(lambda: len(copies(engine)) == 55)


def test_a_burst_of_tasks_shares_its_messages_but_a_run_by_hand_has_its_own(engine):
    job = engine.job("""steps = [{ run = 'echo x > "$CRONBEAT_WORK/a.txt"' }, { send = "{work}/a.txt" }]""")

    def by_webhook():
        engine.ended(tasks.get(webhook(engine, job)))
        with storage.transaction():
            for message in messages.unrouted(9, time.time()):
                messages.mark_routed(message)

    for _ in range(9):
        by_webhook()
    engine.run(job)
    found = [
        (each.kind, len(attachments.of_message(each.id)), each.routed)
        for each in outbox("files", "more_files")
    ]
    assert found == [
        *[("files", 1, True)] * 5,
        ("more_files", 1, True),
        ("more_files", 3, False),
        ("files", 1, False),
    ]


@pytest.mark.parametrize(
    ("prepare", "path", "code"),
    [
        ("true", "{out}/missing.txt", "step.send_nothing"),
        ("true", "{out}/*.png", "step.send_nothing"),
        ('mkdir "$CRONBEAT_OUT/d"', "{out}/d", "step.send_nothing"),
        ('mkfifo "$CRONBEAT_OUT/pipe"', "{out}/pipe", "step.send_nothing"),
        ('ln -s "$PWD/private" "$CRONBEAT_OUT/z.txt"', "{out}/*.txt", "step.send_outside"),
        ('ln -s "$PWD" "$CRONBEAT_WORK/d"', "{work}/d/private", "step.send_outside"),
        ('ln -s "$PWD" "$CRONBEAT_WORK/d"', "{work}/d/*", "step.send_outside"),
        ("echo ../../private", "{out}/{stdout}", "step.send_outside"),
        ('echo "$PWD/private"', "{stdout}", "step.send_outside"),
        ("cp private out/.hidden", "out/.hidden", "step.send_outside"),
        ('ln -sf ../private "$CRONBEAT_ITEM"', "{item}", "step.send_outside"),
    ],
)
def test_nothing_is_sent_from_elsewhere(lite, prepare, path, code):
    lite.receive({"a.txt": "one"})
    (lite.home / "private").write_text("secret")
    job = lite.job(INBOX + f"""steps = [{COPY}, {{ run = '{prepare}' }}, {{ send = "{path}" }}]""", retries=0)
    assert failure_of(lite.run(job)) == code
    assert (sent(), copies(lite)) == ([], [])


def test_a_path_that_a_trigger_supplies_is_not_sent_but_one_that_the_source_prints_is(lite):
    (lite.home / "private").write_text("secret")
    (lite.home / "report").write_text("public")
    job = lite.job('source = { command = "echo report" }\nsteps = [{ send = "{item}" }]', retries=0)
    supplied = lite.ended(tasks.get(webhook(lite, job, items_json=json.dumps([str(lite.home / "private")]))))
    assert failure_of(supplied) == "step.send_outside"
    lite.run(job)
    assert sent() == [("", {"report": "public"})]


@pytest.mark.parametrize("how", ["cancel", "remove"])
def test_cancel_and_remove_withdraw_the_files(engine, how):
    engine.receive({"a.txt": "one"})
    job = engine.job(INBOX + f'steps = [{COPY}, {{ send = "{{item}}" }}, {WAIT}]')
    task = engine.start(job)
    wait_for(sent)
    assert attachments.unneeded(time.time(), 9) == []
    engine.do(*((cancel, task) if how == "cancel" else (jobs.remove, job)))
    wait_for(lambda: attachments.unneeded(time.time(), 9))
    assert [each.routed for each in outbox("files")] == [True]


def test_a_one_off_job_that_retires_still_sends(lite):
    lite.declare(
        """[skills.s]\nsteps = [{ run = 'echo x > "$CRONBEAT_WORK/a.txt"' }, { send = "{work}/a.txt" }]"""
    )
    job = lite.add(schedule="in 1m", now=time.time() - 120)
    with storage.transaction():
        set_cursor(job, time.time())
    lite.work()
    lite.run(job)
    assert job.reload().is_removed
    assert sent() == [("", {"a.txt": "x\n"})]


def test_an_attempt_that_has_lost_its_claim_sends_nothing(engine, monkeypatch):
    engine.receive({"a.txt": "one"})
    post = sending.post
    monkeypatch.setattr(
        sending,
        "post",
        lambda context, claim, *rest: post(context, replace(claim, token=claim.token - 1), *rest),
    )
    assert engine.run(engine.job(INBOX + f'steps = [{COPY}, {{ send = "{{item}}" }}]')).status == "succeeded"
    assert sent() == []
    wait_for(lambda: not copies(engine))


def test_the_sweep_takes_the_copies_of_a_crash_and_no_others(lite):
    lite.receive({"a.txt": "one"})
    lite.run(lite.job(INBOX + f'steps = [{COPY}, {{ send = "{{item}}" }}]'))
    [kept] = Attachment.select()
    unreported = Path(os.path.dirname(kept.path)[:-8] + "00000000")
    unreported.mkdir()
    (unreported / "b.txt").touch()
    cleanup.sweep(lite.catalog, 0)
    assert copies(lite) == ["a.txt"]
    with storage.transaction():
        tasks.get(kept.task_id).delete_instance()
        items_of(tasks.Task(id=kept.task_id))[0].delete_instance()
    cleanup.sweep(lite.catalog, time.time() + 60)
    assert copies(lite) == ["a.txt"]


@pytest.mark.parametrize(
    ("body", "key", "code"),
    [
        ('steps = [{ send = "/etc/passwd" }]', "steps[1].send", "skill.send_outside"),
        ('output = "out"\nsteps = [{ send = "report.csv" }]', "steps[1].send", "skill.send_outside"),
        ('output = "out"\nsteps = [{ send = "{name}.png" }]', "steps[1].send", "skill.send_outside"),
        ('output = "out"\nsteps = [{ send = "outer/a" }]', "steps[1].send", "skill.send_outside"),
        ('output = "out"\nsteps = [{ send = "{out}/../a" }]', "steps[1].send", "skill.send_outside"),
        ('steps = [{ send = "{item}.srt" }]', "steps[1].send", "skill.send_outside"),
        ('steps = [{ ask = "OK?", show = "/etc/passwd" }]', "steps[1].show", "skill.send_outside"),
        ('steps = [{ say = "a" }]\nafter = [{ send = "{item}" }]', "after[1].send", "skill.send_no_item"),
        ('steps = [{ send = "{out}" }]', "steps[1].send", "skill.send_needs_output"),
        ('output = "out"\nsteps = [{ send = "{out}/" }]', "steps[1].send", "skill.send_folder"),
        ('steps = [{ send = "{work}/a", text = "{nmae}" }]', "steps[1].text", "skill.unknown_placeholder"),
    ],
)
def test_a_mistake_in_the_skill_names_its_key(lite, body, key, code):
    with pytest.raises(Refusal) as refusal:
        lite.declare(f"[skills.s]\n{body}")
    assert key in str(refusal.value.reason)
    assert code in str(refusal.value.reason)

"""`approve` and `reject`, and what `task`, `status`, `why` and `doctor` say of pipelines."""

import pytest

from bot.commands import Caller
from bot.settings import load
from scheduler.reasons import Refusal
from storage import people
from storage.db import database
from tests.bot.commands.client import ADMIN, MEMBER, NEIGHBOUR, READER, STRANGER, commands_of
from tests.world import wait_for

BOB = Caller("feishu:bob", chat="feishu:ops", direct=False)
PUBLISH = """
[skills.publish]
source = { dir = "inbox", settle = "0" }
output = "out"
concurrency = 1
steps = [{ run = ["cp", "{item}", "{out}/{name}"] }, { ask = "Publish {name}?" }]
"""
GPU = """
resources = { gpu = 1 }
[skills.gpu]
source = { command = "seq 2" }
steps = [
  { name = "cut", run = "true", checkpoint = true },
  { name = "subtitles", run = "until [ -e go ]; do sleep 0.02; done", uses = "gpu" },
]
"""


@pytest.fixture
def studio(client):
    with database.transaction():
        for chat in ("feishu:ops", "feishu:sales"):
            people.grant(chat, "member", "test", 0)
        people.remember_names({"feishu:ann": "Ann"})
    client.declare(PUBLISH)
    client.ok("add studio manual publish", ADMIN)
    client.work()
    return client


def asks(client, *names):
    client.receive({name: name for name in names})
    label = client.data("run studio")["id"]
    client.when(client.task(label), lambda task: task.waiting_why == "approval")
    return label


def states(client, label):
    return [(each["state"], each["decided_by"]) for each in client.data(f"task {label}")["approvals"]]


def test_the_first_answer_stands_and_the_second_is_told_who_gave_it(studio):
    asks(studio, "a", "b", "c")
    assert "Ann 驳回了 1 项" in studio.say("驳回T1 2", MEMBER)
    assert "#2 Publish b? · rejected by Ann, 20" in studio.refusal("approve T1 2", BOB)
    both = studio.say("approve t1 1-3", BOB)
    assert "approved 2" in both
    assert "#2 Publish b? · rejected by Ann" in both
    assert studio.ended(studio.task("T1")).counts == {"total": 3, "done": 2, "skipped": 1, "failed": 0}
    assert sorted(studio.published()) == ["a", "c"]
    assert states(studio, "T1") == [
        ("approved", BOB.sender),
        ("rejected", MEMBER.sender),
        ("approved", BOB.sender),
    ]
    assert "approved by feishu:bob" in studio.refusal("reject studio")
    assert "rejected by Ann" in studio.say("task T1")
    trail = [(each.verb, each.sender, each.detail) for each in people.changes_of(studio.task("T1").job_id, 2)]
    assert trail == [("approve", BOB.sender, "T1 1 3"), ("reject", MEMBER.sender, "T1 2")]
    assert "b is skipped: Ann rejected it in T1" in studio.say("why T1")
    studio.finish("run studio")
    assert "b is skipped: Ann rejected it in T1" in studio.say("why studio b")


@pytest.mark.parametrize(("sender", "name"), [("web:token", "the dashboard"), ("http:token", "the API")])
def test_an_answer_by_token_is_shown_by_where_it_was_given(studio, sender, name):
    asks(studio, "a")
    assert f"{name} rejected 1" in studio.say("reject T1", Caller(sender, "admin"))
    studio.ended(studio.task("T1"))
    for text in ("task T1", "why T1", "show studio"):
        assert name in studio.say(text) and sender not in studio.say(text)
    assert states(studio, "T1") == [("rejected", sender)]


def test_the_chinese_word_for_both_deny_and_reject_goes_by_what_follows_it(studio):
    asks(studio, "a", "b")
    assert "Ann 驳回了 1 项" in studio.say("拒绝 T1 1", MEMBER)
    assert "驳回了 1 项" in studio.say("拒绝studio", ADMIN)
    for whom in ("feishu:bob", "@feishu:eve", "本群"):
        studio.ok(f"拒绝 {whom}", ADMIN)
    denied = {each for each, role in studio.data("allow").items() if role == "denied"}
    assert denied == {"feishu:bob", "feishu:eve", "feishu:ops"}


def test_alone_approve_lists_what_the_caller_may_see(studio):
    assert studio.data("approve") == []
    asks(studio, "a", "b")
    listed = studio.ok("approve", MEMBER)
    assert [(each["task"], each["number"], each["text"]) for each in listed.data] == [
        ("T1", 1, "Publish a?"),
        ("T1", 2, "Publish b?"),
    ]
    assert commands_of(listed)[-2:] == ["approve T1 1-2", "reject T1 1-2"]
    assert len(studio.data("approve", READER)) == studio.data("status")["approvals"] == 2
    assert studio.data("approve", NEIGHBOUR) == []
    assert studio.data("status", NEIGHBOUR)["approvals"] == 0
    assert "T1 has 2 questions waiting" in studio.say("why studio")
    for caller in (NEIGHBOUR, READER, STRANGER):
        studio.refusal("approve T1", caller)
    for typed in ("approve T1 3", "approve T1 first", "reject", "approve T9"):
        studio.refusal(typed)
    assert states(studio, "T1") == [("waiting", None)] * 2


def test_who_limits_the_answer_to_those_named_in_any_chat(studio):
    studio.declare(PUBLISH.replace('?" }', '?", who = ["feishu:ann"] }'))
    asks(studio, "a", "b")
    for caller in (BOB, ADMIN):
        assert "someone else: Ann" in studio.refusal("approve T1", caller)
    assert len(studio.data("approve", NEIGHBOUR)) == 2
    studio.ok("approve T1 1", NEIGHBOUR)
    studio.ok("reject T1")  # at the machine
    assert states(studio, "T1") == [("approved", "feishu:ann"), ("rejected", "cli:owner")]


def test_a_jobs_name_answers_all_its_tasks_but_takes_no_numbers(studio):
    asks(studio, "a")
    asks(studio, "b")
    assert "T1, T2" in studio.refusal("approve studio 1")
    assert [task["id"] for task in studio.data("approve studio")] == ["T1", "T2"]
    wait_for(lambda: [task["status"] for task in studio.data("tasks")] == ["succeeded"] * 2)


def test_an_answer_after_expiry_or_cancel_changes_nothing(studio):
    asks(studio, "a")
    studio.now = studio.task("T1").waiting_until + 1
    assert "nobody answered by" in studio.refusal("approve T1")
    studio.now = None
    studio.ok("cancel T1")
    studio.ended(studio.task("T1"))
    assert "withdrawn" in studio.refusal("approve T1 1")
    wait_for(lambda: not list((studio.home / "out").iterdir()))


@pytest.mark.slow
def test_who_holds_a_resource_and_who_waits(studio):
    studio.declare(GPU)
    studio.ok("add first manual gpu concurrency=2", ADMIN)
    studio.ok("add second manual gpu", NEIGHBOUR)
    studio.ok("run first")
    wait_for(lambda: "subtitles" in studio.say("task T1") and "⏸" in studio.say("task T1"))
    studio.ok("run second")
    studio.when(studio.task("T2"), lambda task: task.waiting_why == "resource")

    [gpu] = studio.data("status")["resources"]
    [holder] = gpu["holders"]
    assert (gpu["name"], gpu["slots"], holder["task"], holder["step"], holder["slot"]) == (
        "gpu",
        1,
        "T1",
        "subtitles",
        0,
    )
    assert sorted((each["job"], each["items"]) for each in gpu["waiting"]) == [("first", 1), ("second", 2)]
    for typed in ("status", "why second", "task T2"):
        text = studio.say(typed)
        assert f"gpu: 1 of 1 in use\n  held by T1 first · {holder['item']} · subtitles" in text
        assert "waiting: T2 second, 2 items" in text
        private = studio.ok(typed, NEIGHBOUR)
        assert "held by another job" in private.text
        assert "first" not in private.text + str(private.data)
    for typed in ("status", "why first", "task T1"):
        assert "step subtitles · checkpoint cut reached" in studio.say(typed)
    active = studio.data("task T1")["active_items"]
    assert {(each["status"], each["step"], each["checkpoint"], each["resource"]) for each in active} == {
        ("running", "subtitles", "cut", "gpu"),
        ("pending", None, "cut", "gpu"),
    }


def test_doctor_and_status_name_a_resource_that_nobody_offers(studio):
    studio.declare(GPU.replace("resources = { gpu = 1 }", ""))
    assert "The skill gpu would wait for ever" in studio.say("doctor")
    studio.ok("add first manual gpu")
    studio.ok("run first")
    wait_for(lambda: "Resource gpu: nobody offers it" in studio.say("status"))
    studio.environ["CRONBEAT_RESOURCES"] = "gpu=1"
    studio.declare(GPU.replace("resources = { gpu = 1 }", ""))
    assert "for ever" not in studio.say("doctor")


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("gpu=2", {"gpu": 2}),
        ("GPU = 2, 编码器＝1", {"gpu": 2, "编码器": 1}),
        ("gpu=0 tape=1", {"gpu": 0, "tape": 1}),
        ("none", {}),
        *[(bad, None) for bad in ("gpu", "gpu=two", "gpu=-1", "=2", "gpu=1,GPU=2", "gpu:2", "gpu=")],
    ],
)
def test_a_machines_own_resources(tmp_path, written, read):
    environ = {"CRONBEAT_HOME": str(tmp_path), "CRONBEAT_RESOURCES": written}
    if read is not None:
        assert load(environ).resources == read
        return
    with pytest.raises(Refusal) as refusal:
        load(environ)
    assert "CRONBEAT_RESOURCES" in str(refusal.value.reason)


def test_the_question_about_a_replaced_file_gives_way_to_the_new_one(studio):
    asks(studio, "a", "b")
    studio.receive({"a": "recut"})
    asks(studio)
    assert [(each["task"], each["text"]) for each in studio.data("approve")] == [
        ("T1", "Publish b?"),
        ("T2", "Publish a?"),
    ]
    assert "file was replaced" in studio.refusal("approve T1 1")
    studio.ok("approve studio")
    assert studio.ended(studio.task("T1")).counts == {"total": 2, "done": 1, "skipped": 1, "failed": 0}
    studio.ended(studio.task("T2"))
    wait_for(lambda: len(list((studio.home / "out").iterdir())) == 2)
    assert studio.published() == {"a": "recut", "b": "b"}


def test_questions_in_the_same_words_name_their_items(studio):
    studio.declare(PUBLISH.replace('dir = "inbox"', 'dir = "inbox", glob = "**/*"'))
    for folder in ("ann", "bob"):
        (studio.home / "inbox" / folder).mkdir(parents=True)
    asks(studio, "ann/clip", "bob/clip", "intro")
    lines = studio.say("approve").splitlines()
    questions = {line.partition(" ")[2] for line in lines if line.startswith("#")}
    assert questions == {"Publish clip? (ann/clip)", "Publish clip? (bob/clip)", "Publish intro?"}


def test_a_question_that_leaves_out_its_item_names_it(studio):
    studio.declare(PUBLISH.replace("Publish {name}?", "Publish?"))
    asks(studio, "intro")
    assert "#1 Publish? (intro)" in studio.say("approve")
    assert "#1 Publish? (intro)" in studio.say("reject T1")


def test_retry_does_not_count_the_items_that_wait_for_an_answer(studio):
    studio.declare(PUBLISH.replace('?" }]', '?" }, { run = "false", retries = 0 }]'))
    asks(studio, "a", "b", "c", "d")
    studio.ok("approve T1 1-2")
    studio.when(studio.task("T1"), lambda task: task.failed == 2)
    assert "with 2 items to run" in studio.say("retry T1")


def test_why_does_not_call_the_runs_for_other_days_a_double_run(studio):
    studio.declare('[skills.report]\nsteps = [{ run = "true" }]')
    studio.ok("add report manual report")
    studio.ok("backfill report yesterday")
    studio.ended(studio.task("T1"))
    studio.ok("run report")
    studio.ended(studio.task("T2"))
    assert "twice" not in studio.say("why report")

"""`skip`, `pause … until`, `rename`, filters, changes to several jobs, and jobs that run only once."""

import time

import pytest

from bot.channels import forms
from scheduler.triggers import firings
from storage import jobs
from storage.db import database
from storage.outbox import subscriptions
from tests.bot.commands.client import ADMIN, FRIDAY_NOON, MEMBER, SKILLS
from tests.scheduler.engine import outbox

HOUR = 3600


@pytest.fixture
def friday(client):
    client.now = FRIDAY_NOON
    return client


def let_time_pass(client, seconds):
    """Move the clock on, and account for the due times as a running service does."""
    client.now += seconds
    with database.transaction():
        for job in jobs.live():
            firings.fire_overdue(job, client.catalog, client.now)


def names(client, command):
    return [job["name"] for job in client.data(command)]


def statuses(client, command="tasks"):
    return [(task["status"], task.get("firings", 1)) for task in client.data(command)]


def test_skipped_due_times_are_recorded_and_raise_no_alert(any_client):
    client = any_client
    client.now = FRIDAY_NOON
    client.ok("add j 0 * * * * copy")
    assert client.data("跳过 j 4")["next"] == "2026-03-06T17:00:00+08:00"
    assert "skips its next 4 runs" in client.say("list")
    for _ in range(4):
        let_time_pass(client, HOUR)
    assert statuses(client) == [("skipped", 4)]
    assert outbox() == []
    assert client.data("status")["ailing"] == []
    assert "left out with “skip”" in client.say("why j")

    let_time_pass(client, HOUR)
    assert statuses(client) == [("queued", 1), ("skipped", 4)]


def test_a_skip_is_used_up_by_downtime_and_is_not_caught_up(friday):
    friday.ok("add j 0 * * * * copy catchup=all")
    friday.ok("skip j 2")
    let_time_pass(friday, 3.5 * HOUR)
    assert statuses(friday) == [("queued", 1), ("skipped", 2)]
    assert friday.data("tasks")[0]["scheduled_at"].startswith("2026-03-06T15:00")


@pytest.mark.parametrize("way_back", ["undo", "skip j 0", "跳过 j 取消"])
def test_a_skip_survives_an_edit_and_can_be_taken_back(friday, way_back):
    friday.ok("add j 0 2 * * * copy")
    friday.ok("skip j")
    assert friday.data("edit j 0 3 * * *")["next"] == "2026-03-08T03:00:00+08:00"
    friday.ok("undo")
    assert friday.data(way_back)["next"] == "2026-03-07T02:00:00+08:00"


@pytest.mark.parametrize(
    ("typed", "next_run"),
    [
        ("pause j until monday", "2026-03-09T01:00"),
        ("pause j until 2026-03-08 09:30", "2026-03-08T10:00"),
        ("pause j until 2026-03-08", "2026-03-08T01:00"),
        ("暂停 j 到 明天早上8点半", "2026-03-07T09:00"),
        ("暂停j到下周一", "2026-03-09T01:00"),
        ("pause j till 15:30", "2026-03-06T16:00"),
    ],
)
def test_a_pause_until_a_time(friday, typed, next_run):
    friday.ok("add j 0 * * * * copy")
    assert friday.data(typed)["next"].startswith(next_run)


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ("pause j until 2026-03-01 09:00", "not a time that lies ahead"),
        ("pause j until", "Write it as"),
        ("pause x*", "No job matches"),
        ("skip by-hand", "no due time"),
        ("skip j 1001", "1000"),
        ("rename j by-hand", "exists already"),
        ("rename j T7", "T7"),
        ("edit j by-hand tag=y mode=warp", "fast, slow"),
        ("edit j skill=remind", "text"),
        ("edit j skill=monitor", "monitor"),
        ("cancel j", "no task yet"),
    ],
)
def test_a_refusal_names_the_cause_and_changes_nothing(friday, typed, said):
    before = [friday.data("add j 0 * * * * copy"), friday.data("add by-hand manual copy")]
    assert said in friday.refusal(typed)
    assert [friday.data("show j"), friday.data("show by-hand")] == before


def test_a_bare_time_keeps_the_days(friday):
    friday.ok("add j 每周一凌晨2点 copy")
    assert friday.data("修改 j 三点")["next"] == "2026-03-09T03:00:00+08:00"
    assert "Every Monday at 22:15" in friday.say("edit j 22:15")


@pytest.mark.parametrize(
    "change", ["pause 客户*", "skip 客户甲 客户乙 2", "mute 客户甲、客户乙 1h", "edit *户* 03:00 tag=y"]
)
def test_one_undo_takes_back_a_change_to_several_jobs(friday, change):
    def states():
        return [friday.say(f"show {name}").split("Last changes")[0] for name in ("客户甲", "客户乙", "other")]

    for name in ("客户甲", "客户乙", "other"):
        friday.ok(f"add {name} 0 2 * * * copy")
    friday.ok("edit other tag=kept")
    before = states()
    assert names(friday, change) == ["客户甲", "客户乙"]
    assert [old == new for old, new in zip(before, states(), strict=True)] == [False, False, True]
    friday.ok("undo")
    assert states() == before


def test_undoing_a_pause_catches_nothing_up_and_undoing_a_resume_pauses_again(friday):
    for name in "ab":
        friday.ok(f"add {name} 0 * * * * copy catchup=all")
    friday.ok("pause a b")
    let_time_pass(friday, 2.5 * HOUR)
    friday.ok("resume a b")
    assert [job["paused"] for job in friday.data("undo")] == [True, True]
    assert [job["paused"] for job in friday.data("undo")] == [False, False]
    let_time_pass(friday, 60)
    assert friday.data("tasks") == []


def test_words_that_read_as_a_schedule_or_a_duration_are_never_taken_for_a_name(friday):
    for name in ("j", "daily", "2h"):
        friday.ok(f"add {name} manual copy")
    assert friday.data("edit j daily 9:00")["schedule"] == "daily 9:00"
    assert friday.data("pause j 2h")["name"] == "j"


def test_a_job_takes_another_skill_and_undo_brings_its_parameters_back(friday):
    before = friday.data("add j manual copy tag=a")
    changed = friday.data("edit j skill=remind text=hi")
    assert (changed["skill"], changed["params"]) == ("remind", {"text": "hi"})
    assert friday.data("undo") == before

    friday.ok("add agent manual openclaw skill=one")
    assert friday.data("edit agent skill=remind")["params"] == {"skill": "remind"}


def test_a_renamed_job_keeps_all_that_is_its_own(any_client):
    client = any_client
    client.receive({"a": "one", "b": "two"})
    client.ok("add old manual copy")
    client.ok("add next after old remind text=hi")
    client.ok("alerts here old", ADMIN)
    client.ok("hook old")
    client.finish("run old")

    assert "old webhook address" in client.say("rename old 新的")
    client.receive({"a": "changed"})
    items = client.finish("run 新的")["items"]

    assert (items["done"], items["skipped"]) == (1, 1)
    assert client.published() == {"a": "changed", "b": "two"}
    assert len(client.data("tasks 新的")) == len(client.data("tasks next")) == 2
    assert client.data("show next")["schedule"] == "after 新的"
    assert subscriptions.chats_for(jobs.by_name("新的")) == [ADMIN.chat]
    assert jobs.by_address("old").name == "新的"
    assert "webhook still answers" in client.refusal("add old manual copy")

    assert client.data("undo")["name"] == "old"
    assert client.data("show next")["schedule"] == "after old"
    assert subscriptions.chats_for(jobs.by_name("old")) == [ADMIN.chat]


def test_a_new_job_with_the_old_name_does_not_overwrite_the_renamed_ones_files(client):
    client.receive({"a": "one"})
    client.ok("add old manual copy")
    client.finish("run old")
    client.ok("rename old new")
    client.ok("hook new rotate")
    assert jobs.by_address("old") is None

    client.ok("add old manual copy")
    client.receive({"a": "two"})
    client.finish("run old")
    assert sorted(client.published().values()) == ["one", "two"]


def test_filters(any_client):
    client = any_client
    client.now = FRIDAY_NOON - 24 * HOUR
    client.ok("add client-a 0 14 * * * copy catchup=none")
    client.ok("add client-b 0 23 * * * copy")
    client.ok("add other manual copy")
    client.ok("skip client-b")
    client.ok("pause other")
    let_time_pass(client, 3 * HOUR)  # T1 was missed yesterday afternoon
    let_time_pass(client, 8 * HOUR)  # T2 was skipped last night
    client.now = FRIDAY_NOON
    client.ok("run other")  # T3

    for typed, ids in {
        "failed": ["T1"],
        "last night": ["T2"],
        "yesterday": ["T2", "T1"],
        "今天": ["T3"],
        "昨天失败的": ["T1"],
        "failed last night": [],
        "client": ["T2", "T1"],
        "client-b yesterday": ["T2"],
        "paused": ["T3"],
    }.items():
        assert [task["id"] for task in client.data(f"tasks {typed}")] == ids, typed
    for typed, expected in {
        "CLIENT": ["client-a", "client-b"],
        "暂停": ["other"],
        "failed": ["client-a"],
        "昨晚": ["client-b"],
        "today client": ["client-a", "client-b"],
        "nothing": [],
    }.items():
        assert names(client, f"list {typed}") == expected, typed
    assert "Did you mean other?" in client.refusal("tasks ohter")


def test_a_filtered_list_is_paged_and_its_buttons_name_their_jobs(client):
    for number in range(10):
        client.ok(f"add job{number} manual copy")
    client.ok("add other manual copy")
    first = client.ok("list job", ADMIN)
    assert [button.label for button in first.sections[1].buttons] == ["Show job0", "Run job0", "Pause job0"]
    assert [job["name"] for job in client.data(first.sections[-1].buttons[0].command, ADMIN)] == [
        "job8",
        "job9",
    ]


def test_add_alone_gives_a_form_whose_answers_make_a_job(client):
    client.ok("allow here", ADMIN)
    form = client.ok("添加", MEMBER).form
    fields = {field.key: field for field in form.fields}
    assert sorted(fields["skill"].choices) == ["copy", "digest", "remind"]
    entered = {"name": "站会", "schedule": "工作日9点半", "skill": "remind", "text": "开会"}
    command = forms.command(form.command, forms.layout(form), [entered.get(key, "") for key in fields])
    assert client.data(command, MEMBER)["params"] == {"text": "开会"}
    assert "Write it as" in client.refusal("add")


def fail_a_one_off(client):
    client.receive({"a": "bad"})
    client.now = time.time() - 70
    client.ok("add once in 1 minute copy")
    let_time_pass(client, 70)
    client.now = None
    client.work()
    client.ended(client.task("T1"))


@pytest.mark.parametrize("dealing", ["ignore once", "remove once", "retry once"])
def test_a_failed_one_off_stays_until_someone_deals_with_it(client, dealing):
    fail_a_one_off(client)
    assert "passed without a success" in client.say("list")
    assert "passed without a success" in client.say("why once")
    assert client.data("status")["ailing"] == ["once"]

    client.receive({"a": "mended"})
    client.ok(dealing)
    client.ended(client.task("T1"))
    assert client.data("list") == []


@pytest.mark.parametrize("dealing", ["ignore T1", "retry T1"])
def test_a_missed_one_off_stays_too(client, dealing):
    client.now = time.time() - 2 * HOUR
    client.ok("add once in 1 hour copy catchup=none")
    let_time_pass(client, 2 * HOUR)
    assert statuses(client) == [("missed", 1)]
    assert client.data("status")["ailing"] == names(client, "list failed") == ["once"]
    client.finish(dealing)
    assert client.data("list") == []


def test_resuming_a_one_off_whose_time_has_passed_says_so(client):
    client.now = time.time() - 2 * HOUR
    client.ok("add once in 1 hour copy")
    client.ok("pause once")
    client.now = None
    assert "its time passed during the pause" in client.say("resume once")
    client.finish("run once")
    assert client.data("list") == []


def test_why_on_a_follower_says_that_its_leader_keeps_failing(client):
    client.declare(SKILLS + '[skills.fails]\nretries = 0\nsteps = [{ run = "false" }]')
    client.ok("add lead manual fails")
    client.ok("add next after lead copy")
    client.finish("run lead")
    client.finish("run lead")
    assert "lead keeps failing: its last 2 tasks failed, most recently T2" in client.say("why next")
    client.ok("edit next on=any")
    assert "keeps failing" not in client.say("why next")


async def test_a_chinese_question_gets_its_filter_back_in_chinese(world):
    await world.start()
    answer = await world.say("昨晚哪些失败了")
    assert "失败 昨晚" in answer and "night" not in answer

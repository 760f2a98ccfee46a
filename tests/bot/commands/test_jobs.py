import pytest

from tests.bot.commands.client import ADMIN, FRIDAY_NOON, NEIGHBOUR, SKILLS


@pytest.fixture(autouse=True)
def _on_a_friday(client):
    client.now = FRIDAY_NOON


def test_add_reads_the_schedule_back_with_its_zone_and_next_runs(client):
    reply = client.ok("add nightly 0 9 * * 1 copy tag=a tz=Europe/London")

    assert "Every Monday at 09:00 (Europe/London)" in reply.text
    assert "2026-03-16 09:00 Europe/London = 2026-03-16 17:00 Asia/Shanghai" in reply.text
    assert reply.data == {
        "name": "nightly",
        "schedule": "0 9 * * 1",
        "tz": "Europe/London",
        "skill": "copy",
        "params": {"tag": "a"},
        "paused": False,
        "next": "2026-03-09T09:00:00+00:00",
    }
    assert client.data("list") == [reply.data] == [client.data("show NIGHTLY")]


@pytest.mark.parametrize(
    ("typed", "text"),
    [
        ("/ADD 站会 每天早上9点 Remind TEXT=开 站会", "开 站会"),
        ("添加站会 每天早上９点 remind text＝开站会，别迟到", "开站会，别迟到"),
        ("add 站会 “0 9 * * *” remind text=“a=b c”", "a=b c"),
        ("```\nadd 站会 `0　9　＊　＊　＊` remind text=hi\n```", "hi"),
        ("@cronbeat add 站会 daily at 9am remind\ntext=$(rm -rf x) <b>", "$(rm -rf x) <b>"),
    ],
)
def test_a_command_as_people_type_it(client, typed, text):
    job = client.data(typed)
    assert (job["name"], job["next"], job["params"]) == ("站会", "2026-03-07T09:00:00+08:00", {"text": text})


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ("add other 0 25 * * * copy", "25"),
        ("add other 0 2 * * * cpy", "Did you mean copy?"),
        ("add other 0 2 * * *", "Say which skill"),
        ("add other daily 9:00 remind drink water", "text=drink water"),
        ("add other manual remind", "text"),
        ("add other manual copy tga=1", "Did you mean tag?"),
        ("add other manual copy mode=warp", "fast, slow"),
        ("add other manual copy mark_done=true", "mark_done"),
        ("add other after nightyl copy", "Did you mean nightly?"),
        ("add T7 manual copy", "T7"),
        ("add NIGHTLY manual copy", "exists already"),
        ("edit nightly after nightly", "nightly → nightly"),
        ("edit nightly 0 3 * * * retries=many", "retries"),
        ("edit all retries=1", "only chat=here"),
        ("edit nightly chat=here", "in a chat with the bot"),
        ("pause nightyl", "Did you mean nightly?"),
        ("pause nightly soon", "soon"),
        ("pasue nightly", "Did you mean pause?"),
        ("remove", "remove NAME"),
        ("删除 没有的", "没有“没有的”这个定时任务"),
        ("task T9", "no task"),
        ("undo", "nothing to undo"),
    ],
)
def test_a_refusal_names_the_cause_and_changes_nothing(client, typed, said):
    before = [client.data("add nightly 0 2 * * * copy")]
    assert said in client.refusal(typed)
    assert client.data("list") == before


def test_a_pause_can_end_by_itself_and_resume_all_undoes_only_pause_all(client):
    for name in "abc":
        client.ok(f"add {name} 0 * * * * remind text={name}")
    assert client.data("暂停a")["next"] is None
    assert client.data("pause b for 2h30m")["next"] == "2026-03-06T15:00:00+08:00"
    assert all(job["paused"] for job in client.data("pause all"))

    assert "a, b" in client.say("resume all")
    client.now += 3 * 3600

    assert [job["paused"] for job in client.data("list")] == [True, False, False]


def test_undo_takes_back_edits_and_removals_in_turn_for_a_day(client):
    first = client.data("add nightly tomorrow at 8:00 copy")
    client.now += 13 * 3600
    second = client.data("edit nightly 0 3 * * * tag=y retries=1")
    client.ok("remove nightly")

    assert client.data("undo") == second
    assert client.data("撤销") == first  # "tomorrow" is still the day that it was
    assert "retries" not in client.say("show nightly").split("Last changes")[0]

    client.ok("remove nightly")
    client.now += 86401
    assert "nothing to undo" in client.refusal("undo")


def test_undo_does_not_overwrite_a_later_change_from_elsewhere(client):
    client.ok("add nightly 0 2 * * * copy", ADMIN)
    client.ok("edit nightly tag=chat", ADMIN)
    client.ok("edit nightly tag=terminal")

    assert "undo nightly" in client.refusal("undo", ADMIN)
    assert client.data("undo nightly", ADMIN)["params"] == {"tag": "chat"}


def test_an_option_with_no_value_goes_back_to_its_default(client):
    client.ok("add nightly 0 2 * * * copy tz=UTC")
    assert client.data("edit nightly tz=")["tz"] == "Asia/Shanghai"


def test_show_says_who_changed_what_from_where(client):
    client.ok("add nightly 0 2 * * * copy")
    client.ok("edit nightly tag=y", ADMIN)
    assert "feishu:boss in feishu:ops · edit tag=y" in client.say("show nightly")


def test_a_declared_job_takes_a_chat_and_a_pause_but_no_edit(client):
    client.environ["OPENCLAW_CRON_SCAN_TASK"] = "15 * * * *"
    client.declare(SKILLS + '[jobs.kept]\nschedule = "0 2 * * *"\nskill = "copy"')
    assert "cronbeat.toml" in client.refusal("edit kept tag=y")
    assert "OPENCLAW_CRON_SCAN_TASK" in client.refusal("remove scan_task")

    client.ok("allow feishu:sales")
    assert client.data("list", NEIGHBOUR) == []
    client.ok("edit all chat=feishu:sales")
    assert client.data("pause kept", NEIGHBOUR)["paused"]
    assert len(client.data("list", NEIGHBOUR)) == 2


def test_a_long_list_is_paged_in_a_chat_with_trouble_first(client):
    client.environ["OPENCLAW_CRON_ZZ"] = "0 2 * * *"
    client.declare(SKILLS)
    for number in range(10):
        client.ok(f"add job{number} manual copy")

    first = client.ok("list", ADMIN)
    second = client.ok(first.sections[-1].buttons[-1].command, ADMIN)

    assert [job["name"] for job in first.data + second.data] == ["zz", *(f"job{n}" for n in range(10))]
    assert "list 3" not in second.text


@pytest.mark.parametrize(
    ("second", "warning"),
    [
        ("15 * * * * copy tag=x", "same parameters at overlapping times: first"),
        ("0 2 * * * copy tag=y", "start this one 15 minutes later"),
        ("0 14 * * * copy", None),
        ("0 2 * * * remind text=hi", None),
    ],
)
def test_add_warns_of_the_same_work_twice_and_of_piles(client, second, warning):
    client.ok("add first 0 2 * * * copy")
    text = client.say(f"add second {second}")
    assert warning in text if warning else "⚠️" not in text


@pytest.mark.parametrize(
    ("typed", "warns"),
    [("0 9 * * *", True), ("tomorrow 9:00", True), ("0 9 * * * tz=UTC", False), ("*/5 * * * *", False)],
)
def test_a_server_left_on_utc(client, monkeypatch, typed, warns):
    monkeypatch.setattr("bot.settings.machine_zone", lambda: "UTC")
    del client.environ["TZ"]
    client.declare("")
    assert bool(client.data(f"explain {typed}")["warnings"]) == warns


def test_explain_in_a_second_zone(client):
    reply = client.ok("explain every day at 9:00 tz=Asia/Kolkata also=UTC after=2027-01-01T09:00 count=2")

    assert "As cron in UTC: 30 3 * * *" in reply.text
    assert reply.data == {
        "description": "Every day at 09:00",
        "tz": "Asia/Kolkata",
        "next": ["2027-01-02T09:00:00+05:30", "2027-01-03T09:00:00+05:30"],
        "warnings": [],
    }


def test_plan_at_two_minutes_an_item_three_hours_fit_64(client):
    client.ok("add nightly 0 2 * * * copy concurrency=1 window=3h")
    assert "avg=2m" in client.refusal("plan nightly")

    plan = client.data("plan nightly avg=2m count=100")

    assert (plan["fit"], plan["estimate_seconds"], plan["suggested_window_seconds"]) == (64, 16800, 50400)
    assert client.data("plan nightly avg=10m window=5m concurrency=4")["fit"] == 0


def test_a_reminder_added_and_paused_in_plain_chinese(client):
    assert "text=喝水" in client.refusal("添加 喝水 每小时 提醒 喝水")
    assert client.data("添加 喝水 每小时 提醒 text=喝水")["skill"] == "remind"
    assert "2小时" in client.say("暂停喝水2小时")


def test_a_placeholder_in_a_shell_string_is_warned_of(client):
    client.declare('[skills.s]\nsteps = [{ run = "cp {item} /srv; echo ${item} {other}" }]')
    assert '"$CRONBEAT_ITEM"' in client.say("add j manual s")


def test_a_task_ended_by_its_deadline_says_so_and_promises_no_retry(client):
    client.receive({"a": "bad"})
    client.ok("add j manual copy retries=1 backoff=1h deadline=1500ms")
    client.finish("run j")
    assert "deadline" in (text := client.say("task T1"))
    assert "next attempt" not in text

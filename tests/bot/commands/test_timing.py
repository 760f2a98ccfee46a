"""`backfill`, `try`, `run … date=`, dates in steps, and what people are told of leaders and windows."""

import time
from datetime import datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from bot.alerts.render import Renderer
from bot.commands.parser import from_text
from bot.locales import Translator
from scheduler.config import read_catalog
from scheduler.config.steps import unfilled
from scheduler.reasons import Refusal
from storage import tasks
from storage.models import Task
from storage.outbox import attachments
from storage.outbox.models import Message
from tests.bot.commands.client import ADMIN, MEMBER, NEIGHBOUR, READER, SKILLS, commands_of
from tests.world import wait_for

DATED = """
[skills.dated]
steps = [{ say = "{date} {date-1d} {date:%Y%m%d} {date-1d:%m/%d %H:%M} {date+1w} {{date-1d}} {date: .x}" }]
[skills.own]
params = { date = "none" }
steps = [{ say = "{date} {date:%Y}" }]
[skills.code]
notify = "output"
steps = [
  { run = ["echo", "{date-1d:%Y%m%d}"] },
  { run = ["sh", "-c", "echo '{date:%Y}'"] },
  { run = ["echo", "print(f'{date:%Y}')"] },
]
[skills.gated]
source = { dir = "inbox", settle = "0" }
output = "out"
steps = [
  { run = 'until [ -e go ] || grep -q a "$CRONBEAT_ITEM"; do sleep .05; done' },
  { run = ["cp", "{item}", "{out}"] },
]
[skills.guarded]
admin_only = true
steps = [{ say = "x" }]
"""


@pytest.fixture(autouse=True)
def skills(client):
    client.declare(SKILLS + DATED)


def day(ago):
    return str(datetime.now(ZoneInfo("Asia/Shanghai")).date() - timedelta(ago))


def said(kind="say"):
    return [each.body.text for each in Message.select().where(Message.kind == kind).order_by(Message.id)]


def report(client, kind, lang="en"):
    message = Message.select().where(Message.kind == kind).order_by(Message.id.desc()).get()
    reply = (
        Renderer(client.settings, client.catalog, Translator(lang, "UTC", time.time())).render(message).reply
    )
    return reply.text, commands_of(reply)


def test_run_for_a_day_fills_the_dates_of_it_and_its_follower(client):
    client.ok("add report 0 2 * * * dated")
    client.ok("add next after report dated")
    task = client.finish("run report date=2024年3月1日")
    client.ended(tasks.get(2))
    assert task["scheduled_at"] == "2024-03-01T02:00:00.000+08:00"
    assert said() == ["2024-03-01 2024-02-29 20240301 02/29 02:00 2024-03-08 {date-1d} {date: .x}"] * 2
    assert "backfill NAME" in client.refusal("run report date=上周")


def test_a_skills_own_date_and_a_programs_own_formats_stay(client):
    client.ok("add own manual own")
    client.ok("add code manual code")
    client.finish("run own date=someday")
    label = client.finish("run code date=2024-03-01")["id"]
    assert said() == ["someday {date:%Y}"]
    assert client.say(f"logs {label}").endswith("20240229\n{date:%Y}\nprint(f'{date:%Y}')")


@pytest.mark.parametrize("form", ["date-1", "date-1x", "date-1month", "yesterday"])
def test_a_wrong_offset_is_refused_with_its_key(form, tmp_path):
    with pytest.raises(Refusal) as refusal:
        read_catalog(f'[skills.s]\nsteps = [{{ say = "{{{form}}}" }}]', home=tmp_path, tz="UTC")
    text = Translator("en", "UTC", 0).of(refusal.value.reason)
    assert "skills.s.steps[1].say" in text and "{date-1d}" in text


@pytest.mark.parametrize(
    "step", ['say = "{date:YYYYMMDD}"', 'say = "{date-1d:%Q}"', 'say = "{date - 1d}"', 'run = "x {date:%Y}"']
)
def test_what_loaded_as_text_still_loads_with_a_warning(step, tmp_path):
    catalog = read_catalog(f"[skills.s]\nsteps = [{{ {step} }}]", home=tmp_path, tz="UTC")
    [warning] = unfilled(catalog.skill("s"))
    assert Translator("en", "UTC", 0).of(warning).startswith("skills.s.steps[1]: {date")


def test_backfill_runs_the_days_reports_once_and_offers_redo(client):
    client.ok("添加 日报 每天2点 dated")
    data = client.data("补跑 日报 3天前 昨天")
    assert (data["from"], data["to"]) == (day(3), day(1))
    assert [task["scheduled_at"][:13] for task in data["tasks"]] == [f"{day(n)}T02" for n in (3, 2, 1)]
    client.work()
    client.ended(tasks.get(3))
    assert [text[:10] for text in said()] == [day(3), day(2), day(1)]
    assert "成功 3 个" in report(client, "backfill", "zh")[0]
    again = client.ok("backfill 日报 yesterday")
    assert (again.data["tasks"], again.data["succeeded_before"]) == ([], 1)
    assert len(client.data(again.sections[-1].buttons[0].command)["tasks"]) == 1


def test_a_backfills_report_names_its_failures(client):
    client.receive({"a": "bad"})
    client.ok("add job manual copy")
    client.finish("run job")
    client.ok("backfill job yesterday dedupe=false")
    client.ended(tasks.get(2))
    text, buttons = report(client, "backfill")
    assert f"T2 ({day(1)})" in text and buttons == ["logs T2", "retry T2"]


def test_the_stop_button_cancels_a_backfill(client):
    client.ok("添加 日报 每天2点 dated")
    stop = client.ok("补跑 日报 最近5天").sections[-1].buttons[1].command
    assert [task["status"] for task in client.data(stop)] == ["cancelled"] * 5
    assert "没有正在进行" in client.refusal(stop)


def test_a_members_rights(client):
    client.ok(f"allow {MEMBER.sender}")
    client.ok("add ours 0 2 * * * dated", MEMBER)
    client.ok("add closed 0 2 * * * guarded", ADMIN)
    client.ok("add theirs manual dated", NEIGHBOUR)
    assert "100" in client.refusal("backfill ours last 101 days", MEMBER)
    for line in (
        *("backfill closed yesterday", "run closed date=yesterday", "backfill ours yesterday retries=9"),
        *("backfill theirs yesterday", "try theirs", "backfill theirs stop", "try ours limit=500"),
        *("edit ours avoid=weekends", "add x after ours and theirs dated", "add x ours和theirs之后 dated"),
    ):
        client.refusal(line, MEMBER)
    client.refusal("try ours", READER)
    assert not Task.select().count()
    for line in ("backfill ours last 100 days", "try ours", "run ours date=yesterday"):
        client.ok(line, MEMBER)


def test_try_runs_a_few_reports_the_rest_and_starts_no_follower(client):
    client.receive({f"{n}.txt": str(n) * 1024 for n in range(7)})
    client.ok("add job manual copy")
    client.ok("add next after job dated")
    client.ok("pause job")
    task = client.finish("试跑 job tag='a b'")
    assert (task["items"]["done"], Task.select().count(), tasks.get(1).is_trial) == (3, 1, True)
    assert [each.kind for each in Message.select()] == ["trial"]
    text, [rest] = report(client, "trial")
    attached = attachments.of_message(Message.get().id)
    assert sorted(Path(each.path).read_text()[:2] for each in attached) == ["00", "11", "22"]
    assert Message.get().held_until == 0
    assert "Left to do: 4 items" in text and "4 KB of disk" in text and "2.txt" in text
    assert client.finish(rest)["items"]["done"] == 4 and tasks.get(2).params == {"tag": "a b"}
    client.finish("try job 1 tag='a b'")
    assert report(client, "trial") == ("Trial of job (T4)\nIt found no new items.", [])


@pytest.mark.parametrize("tag", ["'draft'", "a b＝c", "x=”1”", "a,", ""])
def test_the_rest_is_run_with_the_very_parameters_of_the_trial(client, tag):
    client.receive({"a": "a", "b": "b"})
    client.ok("add job manual copy")
    client.finish(f"try job 1 tag=「{tag}」")
    _, [rest] = report(client, "trial")
    assert from_text(f"{rest} limit=1").pairs == {"tag": tag, "limit": "1"}


def test_a_failed_trial_says_why_and_offers_no_rest(client):
    client.receive({"a": "bad", "b": "good"})
    client.ok("add job manual copy retries=5")
    client.finish("try job 1")
    text, buttons = report(client, "trial")
    assert "0 done and 1 failed" in text and "bad" in text and buttons == ["logs T1"]
    assert [each.kind for each in Message.select()] == ["trial"]
    assert "1" in client.refusal("try job 0")


def test_a_cancelled_trial_posts_nothing_and_its_retry_reports(client):
    client.receive({"a": "a", "b": "b"})
    client.ok("add job manual gated")
    client.work()
    client.ok("try job")
    wait_for(lambda: tasks.get(1).done)
    client.finish("cancel T1")
    assert Message.get().routed and attachments.of_message(Message.get().id) == []
    (client.home / "go").touch()
    client.finish("retry T1")
    assert "2 done" in report(client, "trial")[0]


def test_why_says_which_leader_it_waits_for(client):
    for line in ("add 销售 manual dated", "add 库存 manual dated", "add 日报 销售和库存之后 dated"):
        client.ok(line)
    client.finish("run 销售")
    assert "It is waiting for 库存." in client.say("why 日报")
    client.ok("remove 库存")
    assert "ran after 库存," in client.say("why 日报")


def test_a_run_in_a_window_says_when_it_starts(client):
    client.ok('add job manual dated avoid="0:00-12:00; 12:00-23:59:59" tz=UTC')
    assert "window to avoid" in client.say("run job") and "window to avoid" in client.say("why job")
    client.ok("cancel T1")
    assert client.finish("run job avoid=none")["status"] == "succeeded"
    assert "avoid" in client.refusal("edit job avoid=3am")

"""A command about one job takes no more work among many, and `doctor` takes the same for each job."""

import time

import pytest

from bot.commands import warnings
from storage import people
from storage.db import database
from storage.outbox.models import Incident
from tests.bot.commands.client import MEMBER, NEIGHBOUR
from tests.costs import counting


def add_jobs(client, numbers):
    """Each is edited and in trouble, and has its own text."""
    with database.transaction():
        for number in numbers:
            job = client.add(f"job-{number}", f"{number % 60} 9 * * *", "remind", {"text": str(number)})
            Incident.create(job_id=job.id, opened_at=time.time())
            change = {"act": job.name, "sender": "cli:owner", "verb": "edit", "detail": "", "before": {}}
            people.record(at=time.time(), job_id=job.id, **change)


@pytest.mark.slow
@pytest.mark.parametrize(
    "commands",
    [
        ["add fresh 0 9 * * * remind text=new", "remove fresh"],
        ["edit job-1 0 8 * * *", "undo"],
        ["edit job-1 0 8 * * *", "undo job-1"],
        ["ack job-1"],
        ["why job-1"],
    ],
    ids=" then ".join,
)
def test_a_command_about_one_job_costs_the_same_among_more(client, commands):
    steps = []
    for numbers in (range(110), range(110, 440)):
        add_jobs(client, numbers)
        with counting() as count:
            for command in commands:
                client.ok(command)
        steps.append(count.steps)
    assert steps[1] <= 1.1 * steps[0]


def test_doctor_finds_the_one_pair_of_duplicates_among_many_jobs_and_compares_no_others(client, monkeypatch):
    add_jobs(client, range(250))
    client.add("again", "29 9 * * 1-5", "remind", {"text": "209"})
    compared, fires_between = set(), warnings._fires_between

    def note(schedule, after, before):
        compared.add(schedule)
        return fires_between(schedule, after, before)

    monkeypatch.setattr(warnings, "_fires_between", note)
    found = [each["text"] for each in client.data("doctor")["findings"] if each["check"] == "duplicates"]
    assert len(found) == 1 and "job-209" in found[0] and "again" in found[0]
    assert len(compared) == 1


def test_a_members_commands_cost_the_same_among_more_jobs_of_other_chats(client):
    client.ok(f"allow {MEMBER.sender}")
    client.ok("add tea 0 9 * * * remind text=tea", MEMBER)
    steps = []
    for numbers in (range(20), range(20, 200)):
        add_jobs(client, numbers)
        with counting() as count:
            for command in ("list", "status", "tasks", "alerts"):
                client.ok(command, MEMBER)
        steps.append(count.steps)
    assert steps[1] <= 1.25 * steps[0]


def listed_for(client, member):
    return [job["name"] for job in client.data("list", member)]


def test_a_member_finds_a_job_for_as_long_as_it_has_their_chat(any_client):
    client = any_client
    client.ok(f"allow {MEMBER.sender}")
    client.ok("add tea 0 9 * * * remind text=tea", MEMBER)
    assert (listed_for(client, MEMBER), listed_for(client, NEIGHBOUR)) == (["tea"], [])
    client.ok(f"edit tea chat=none,{NEIGHBOUR.chat}")
    assert (listed_for(client, MEMBER), listed_for(client, NEIGHBOUR)) == ([], ["tea"])
    client.ok("undo tea")
    assert (listed_for(client, MEMBER), listed_for(client, NEIGHBOUR)) == (["tea"], [])
    client.ok("remove tea")
    assert listed_for(client, MEMBER) == []
    client.ok("undo")
    assert listed_for(client, MEMBER) == ["tea"]


@pytest.mark.parametrize("table", ["defaults", "skills.s", "jobs.j"])
@pytest.mark.parametrize(
    "written",
    ['"feishu:ops"', '["wecom:a", "feishu:ops"]', *(f'"wecom:a{gap}feishu:ops"' for gap in ", ，、")],
)
def test_a_member_finds_a_job_whose_chat_is_declared(client, table, written):
    toml = '[defaults]\n[skills.s]\nsteps = [{ run = "true" }]\n[jobs.j]\nschedule = "manual"\nskill = "s"\n'
    client.ok(f"allow {MEMBER.sender}")
    client.declare(toml)
    assert listed_for(client, MEMBER) == []
    client.declare(toml.replace(f"[{table}]", f"[{table}]\nchat = {written}"))
    assert (listed_for(client, MEMBER), listed_for(client, NEIGHBOUR)) == (["j"], [])

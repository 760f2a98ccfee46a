"""A command about one job takes no more work among many, and `doctor` takes the same for each job."""

import time

import pytest

from bot.commands import warnings
from storage import people
from storage.db import database
from storage.outbox.models import Incident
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

"""`import` from the real OpenClaw's list of jobs, and the imported jobs run by it."""

import json
import shlex

import pytest

from tests.openclaw.running import run_to_end

pytestmark = [pytest.mark.alone, pytest.mark.timeout(600)]
JOBS = [
    "--name 早报 --cron '30 8 * * 1-5' --tz Asia/Tokyo --message 总结 --session session:morning"
    " --model scripted/deep --thinking high --announce --channel telegram --to -100123",
    "--name plants --every 1d --session main --system-event 'Water the plants' --disabled",
]


def take(service, listed):
    done = service.cli("import", "-", "--yes", "--json", stdin=json.dumps(listed))
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout)


@pytest.fixture(scope="module")
def listed(gateway):
    ids = [gateway.json("cron", "add", *shlex.split(line))["id"] for line in JOBS]
    yield gateway.json("cron", "list", "--all")
    for job_id in ids:
        gateway.json("cron", "rm", job_id)


def test_the_owner_s_jobs_move_in_and_run_as_they_did(openclaw, listed, service):
    service.env["CRONBEAT_BRIDGE_TOKEN"] = "bridge-token-0123456789"
    done = take(service, listed)
    added = {job["name"]: job for job in done["added"]}
    assert sorted(added) == ["plants", "早报"]
    assert done["left"] and all("its own upkeep" in job["why"] for job in done["left"])
    assert (done["warnings"], added["早报"]["warnings"]) == ([], [])
    assert (added["早报"]["options"]["tz"], added["早报"]["chats"]) == (
        "Asia/Tokyo",
        ["bridge:telegram//-100123"],
    )

    assert run_to_end(service, "早报")["status"] == "succeeded"
    call = openclaw.model.calls[-1]
    assert (call.body["model"], call.body["reasoning_effort"]) == ("deep", "high")
    assert "session=agent:main:morning " in call.said("user")

    assert run_to_end(service, "plants")["status"] == "succeeded"
    call = openclaw.model.calls[-1]
    assert "Water the plants" in call.said("user")
    assert "session=agent:main:main " in call.said("user")


def test_a_page_of_the_list_names_the_command_that_gives_the_next(openclaw, listed, service):
    page = openclaw.call("cron.list", includeDisabled=True, limit=1)
    [warning] = take(service, page)["warnings"]
    command = warning.partition("run: openclaw ")[2].partition(" --json |")[0]
    rest = openclaw.json(*shlex.split(command))
    assert sorted(job["id"] for job in page["jobs"] + rest["jobs"]) == sorted(
        job["id"] for job in listed["jobs"]
    )
    assert not take(service, rest)["warnings"]

"""Changes of `.env` while the service runs."""

import pytest

from scheduler.log import log
from tests.world import until, wait_for

SKILL = """
[skills.s]
env = { KEY = "${MY_KEY}" }
backoff = ["100ms"]
retries = 100
steps = [{ run = 'echo $KEY >> seen; cat .env; test $KEY != first-value' }]
[jobs.j]
schedule = "manual"
skill = "s"
"""


def write_env(home, text):
    (home.home / ".env").write_text(text)


def seen(world):
    path = world.home / "seen"
    return path.read_text().split() if path.exists() else []


async def test_a_new_value_reaches_the_next_attempt_of_a_running_task_and_is_masked(world):
    write_env(world, "MY_KEY=first-value\n")
    await world.start(SKILL)
    await world.data("run j")
    await until(lambda: seen(world))

    write_env(world, "MY_KEY=second-value\n")

    assert (await world.ended("T1"))["status"] == "succeeded"
    assert seen(world)[-2:] == ["first-value", "second-value"]
    last = max(await world.data("logs T1"), key=lambda attempt: attempt["attempt"])
    assert last["output"].strip() == "MY_KEY=***"
    log("careless", text="first-value second-value")
    [line] = await until(lambda: [line for line in world.log_lines() if line["event"] == "careless"])
    assert line["text"] == "*** ***"


@pytest.mark.slow
async def test_a_broken_or_emptied_file_keeps_the_last_good_values_and_says_so(world):
    write_env(world, "MY_KEY=good-value\n")
    await world.start(SKILL)

    for text, cause in (("MY_KEY='half\n", "line 1"), ("", "empty or missing")):
        write_env(world, text)

        async def status_says_so(cause=cause):
            return cause in await world.say("status")

        await until(status_says_so)
        await world.ended((await world.data("run j"))["id"])

    assert seen(world) == ["good-value", "good-value"]
    alerts = await world.data("alerts")
    assert ["last good values" in alert["reason"] for alert in alerts] == [True, True]


def test_status_says_which_settings_need_a_restart_and_both_tokens_stay_masked(service):
    write_env(service, "MY_KEY=good-value\nCRONBEAT_READ_TOKEN=old-read-token\n")
    service.start(SKILL.replace("cat .env", "cat .env .env.old"))

    (service.home / ".env.old").write_text((service.home / ".env").read_text())
    write_env(service, "MY_KEY=other-value\nCRONBEAT_READ_TOKEN=new-read-token\nCRONBEAT_WORKERS=2\n")

    service.wait_for_status("restart of the service: CRONBEAT_READ_TOKEN, CRONBEAT_WORKERS")
    service.json("run", "j", "--wait")
    output = service.json("logs", "T1")[0]["output"]
    assert output.count("CRONBEAT_READ_TOKEN=") == 2
    assert "read-token" not in output

    service.kill(15)
    service.start()
    service.wait_for_status(None)


def test_the_log_says_in_which_encoding_a_file_was_read(service):
    (service.home / ".env").write_bytes("# 密钥\nMY_KEY=value\n".encode("gbk"))
    service.start()

    [line] = wait_for(lambda: [line for line in service.log_lines() if line["level"] == "warning"])

    assert ".env" in line["why"]
    assert "GBK" in line["why"]

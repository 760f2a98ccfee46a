"""Answering alerts in a real service, with real tasks."""

import asyncio

import pytest

from tests.world import until

SKILLS = """
[skills.copy]
source = { dir = "inbox", settle = "0" }
retries = 0
hold = "0"
concurrency = 1
notify = "always"
steps = [{ run = 'grep good "$CRONBEAT_ITEM"' }]

[skills.broken]
retries = 0
steps = [{ run = "exit 1" }]

[jobs.nightly]
schedule = "manual"
skill = "copy"
chat = "feishu:oc_ops"
"""


@pytest.mark.parametrize(("alert_after", "kind"), [(3, "failed"), (0, "anomalies")])
async def test_buttons_act_on_the_named_file_and_ignoring_the_last_is_no_recovery(
    service, feishu, alert_after, kind
):
    def run(*words):
        return asyncio.to_thread(service.json, *words)

    (inbox := service.home / "inbox").mkdir()
    for name in ("a.txt", "b.txt"):
        (inbox / name).write_text(f"bad {name}")
    await asyncio.to_thread(service.start, SKILLS, **feishu.env)
    await run("run", "nightly", f"alert_after={alert_after}")
    await until(lambda: len(feishu.posted) == 2)
    alert = feishu.posted[0]
    buttons = dict(alert.buttons)
    assert "Item: a.txt" in alert.text
    assert buttons["Retry"].split()[1:] == buttons["Ignore"].split()[1:]

    await run(*buttons["Ignore"].split())
    card = (await asyncio.to_thread(service.cli, "task", "T1")).stdout
    [ignored] = [line for line in card.splitlines() if "(ignored)" in line]
    assert "a.txt" in ignored
    assert [each["job"] for each in (await run("digest"))["open"]] == ["nightly"]

    await run("ignore", "T1")
    assert (await run("digest"))["open"] == []
    (inbox / "c.txt").write_text("good")
    await run("run", "nightly")
    await until(lambda: len(feishu.posted) == 3)
    assert "1 done, 0 skipped, 0 failed; 2 files set aside" in feishu.posted[2].text
    assert [each["kind"] for each in await run("alerts")] == [kind]
    assert (await run("digest"))["total"]["set_aside"] == 2

    await run("add", "once", "in 1 second", "broken", "chat=feishu:oc_ops")
    await until(lambda: len(feishu.posted) == 4)
    assert "once" in [job["name"] for job in await run("list")]
    assert "Taken off the list" in (await run(*dict(feishu.posted[3].buttons)["Acknowledge"].split()))["text"]
    assert "once" not in [job["name"] for job in await run("list")]


async def test_an_alert_and_status_name_a_file_by_its_path_in_the_source(world):
    (world.home / "inbox/cam-2").mkdir(parents=True)
    (world.home / "inbox/cam-2/a.mp4").write_text("video")
    await world.start("""
        [skills.cut]
        source = { dir = "inbox", glob = "**/*", settle = "0" }
        retries = 0
        heartbeat_interval = "200ms"
        steps = [{ name = "cut", run = "while [ ! -e go ]; do sleep 0.05; done; exit 1" }]
        [jobs.nightly]
        schedule = "manual"
        skill = "cut"
    """)

    async def replies_hold(command, text):
        return text in await world.say(command)

    await world.say("run nightly")
    await until(lambda: replies_hold("status", "▶ cam-2/a.mp4"))
    (world.home / "go").touch()
    await until(lambda: replies_hold("alerts A1", "Item: cam-2/a.mp4"))

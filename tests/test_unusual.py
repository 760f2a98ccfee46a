"""An emptied backup through the real program, which is killed while the output is held."""

import os

import pytest

from tests.fakes.feishu import FakeFeishu
from tests.world import until, wait_for

SKILL = """
[skills.dump]
output = "out"
steps = [{ run = 'cp data "$CRONBEAT_OUT/$CRONBEAT_TASK.sql"' }]
"""


def test_held_output_outlasts_a_crash_and_costs_no_good_result(service):
    def published():
        return {path.name: path.stat().st_size for path in (service.home / "out").glob("*.sql")}

    service.start(SKILL)
    service.json("add", "backup", "manual", "dump", "unusual=hold", "keep=1")
    (service.home / "data").write_text("x" * 100_000)
    for _ in range(7):
        assert service.json("run", "backup", "--wait")["status"] == "succeeded"
    wait_for(lambda: os.listdir(service.home / "out") == ["T7.sql"])  # older ones go after the task's end
    (service.home / "data").write_text("")
    service.json("run", "backup")
    wait_for(lambda: service.json("approve"))

    service.kill()
    service.start()
    assert [each["task"] for each in service.json("approve")] == ["T8"]
    assert published() == {"T7.sql": 100_000}
    service.json("approve", "T8")
    wait_for(lambda: service.json("task", "T8")["status"] == "succeeded")
    assert published() == {"T7.sql": 100_000, "T8.sql": 0}
    assert [each["kind"] for each in service.json("alerts", "backup")] == ["unusual"]


@pytest.mark.slow
@pytest.mark.parametrize(("mode", "word"), [("alert", "正常"), ("hold", "normal")])
async def test_normal_as_a_reply_means_the_quoted_alert(world, mode, word):
    async with FakeFeishu() as chat:
        await world.start(SKILL, **chat.env, CRONBEAT_ADMINS=f"feishu:{chat.admin}")
        await chat.connected()
        await chat.say(f"add backup manual dump unusual={mode}")
        (world.home / "data").write_text("x" * 100_000)
        for number in range(1, 8):
            await world.data("run backup")

            async def has_succeeded(label=f"T{number}"):
                return (await world.data(f"task {label}"))["status"] == "succeeded"

            await until(has_succeeded)
        (world.home / "data").write_text("")
        await world.data("run backup")
        alert = await chat.wait_for("T8", "unusual")

        answer = await chat.say(word, parent_id=alert.id)
        if mode == "hold":
            assert "Shall I" in answer and not (world.home / "out/T8.sql").exists()
            assert "T8 was normal" in await chat.say("yes")
            await until((world.home / "out/T8.sql").exists)
        else:
            assert "called it normal" in await world.say("why T8")

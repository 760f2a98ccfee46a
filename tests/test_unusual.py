"""An emptied backup through the real program, which is killed while the output is held."""

from tests.world import wait_for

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

import asyncio
import json

from tests.fakes.robots import KEY, SECRET
from tests.world import until

BROKEN = """
[skills.broken]
steps = [{ run = "echo 磁盘已满 >&2; exit 1" }]
backoff = ["10ms"]

[jobs.nightly]
schedule = "manual"
skill = "broken"
"""


async def test_an_alert_outlives_its_targets_outage_and_kill_9(service, robots):
    await robots.close()
    urls = {"CRONBEAT_ALERT_URLS": f"{robots.url('hook')} {robots.url('feishu')}"}
    await asyncio.to_thread(service.start, BROKEN, **urls, CRONBEAT_PING_URL=robots.url("ping"))
    await asyncio.to_thread(service.get, "/hooks/nightly", {})
    await until(lambda: any(line["event"] == "not delivered" for line in service.log_lines()))
    service.kill()

    await robots.start()
    await asyncio.to_thread(service.start)
    await until(
        lambda: len(robots.got["hook"]) >= 2 and len(robots.got["feishu"]) >= 2 and robots.got["ping"]
    )
    alert, report = sorted(robots.got["hook"], key=lambda each: each["id"])
    assert [alert[key] for key in ("id", "task_id", "batch", "anomalies")] == ["A1", "T1", 1, 4]
    assert alert["last_heartbeat"]
    assert alert["reason"].endswith("磁盘已满")
    assert "stopped without warning" in report["reason"]
    assert "was down for" in report["reason"]
    assert sum("nightly T1: 4 anomalies" in text for text in robots.got["feishu"]) == 1
    written = service.console + json.dumps(service.log_lines())
    assert not [secret for secret in (KEY, SECRET, f":{robots.port}/", "***") if secret in written]

import asyncio
import shutil

from tests.fakes.feishu import FakeFeishu
from tests.world import wait_for


def findings(data, check):
    return [(each["level"], each["text"]) for each in data["findings"] if each["check"] == check]


def test_each_fault_is_found_with_what_to_do(client, monkeypatch):
    client.environ["OPENCLAW_CRON_LOST"] = "0 2 * * *"
    client.declare("""
        [skills.s]
        source = { dir = "share" }
        env = { KEY = "${NOT_SET}" }
        steps = [
          { run = ["no-such-program"] }, { run = "cd x && sh y" }, { run = "./gone.sh 1" }, { run = "A=1 ls" }
        ]
    """)
    client.home.chmod(0o755)
    client.ok("add one 0 2 * * * s")
    client.ok("add two 30 2 * * * s")
    client.ok("add standup 工作日9点 remind text=hi")
    client.now = 4_000_000_000
    monkeypatch.setattr(shutil, "disk_usage", lambda _: shutil._ntuple_diskusage(100 << 30, 0, 50 << 20))

    data = client.data("doctor")

    expected = {
        "settings": ["chmod go="],
        "skills": ["[skills.lost]", "share", "NOT_SET", "no-such-program", "./gone.sh"],
        "disk": ["only 50 MB"],
        "service": ["cronbeat serve"],
        "duplicates": ["one, two"],
        "calendar": ["2096"],
        "channels": ["cronbeat init"],
        "ping": ["CRONBEAT_PING_URL"],
        "phone": ["4 jobs reach no phone"],
    }
    for check, parts in expected.items():
        for (level, text), part in zip(findings(data, check), parts, strict=True):
            assert level != "ok"
            assert part in text
    assert not data["ok"]


async def test_it_checks_a_running_service_and_its_credentials_without_a_second_connection(service):
    async with FakeFeishu() as chat:
        await asyncio.to_thread(service.start, "", **chat.env, CRONBEAT_ADMINS=f"feishu:{chat.admin}")
        await chat.connected()
        await chat.say("alerts here")

        good = await asyncio.to_thread(service.json, "doctor")
        bad = await asyncio.to_thread(service.json, "doctor", FEISHU_APP_SECRET="wrong")

        assert [findings(good, check)[0][0] for check in ("service", "channels", "phone")] == ["ok"] * 3
        assert "FEISHU_APP_SECRET" in findings(bad, "channels")[0][1]
        assert chat.attempts == 1


def test_a_key_of_env_that_loads_but_is_close_to_a_setting_is_pointed_out(client):
    (client.home / ".env").write_text("CRONBEAT_RESOURCE=gpu=1\n")
    client.declare("[jobs]")
    assert "Did you mean CRONBEAT_RESOURCES?" in client.say("doctor")


def test_a_workers_home_is_not_blamed_for_what_is_set_at_the_service(service, cluster, tmp_path):
    url = cluster.new_database()
    service.start(
        '[jobs.j]\nschedule = "manual"\nskill = "remind"\nparams = { text = "hi" }', CRONBEAT_DATABASE_URL=url
    )
    service.spawn("worker", CRONBEAT_HOME=str(tmp_path / "worker"))
    wait_for(lambda: len(service.json("status")["workers"]) == 2)
    assert "reach no phone" in findings(service.json("doctor"), "phone")[0][1]

    service.kill()
    wait_for(lambda: service.json("status")["service"] == "down")
    data = service.json("doctor", CRONBEAT_HOME=str(tmp_path / "worker"))

    [bad] = [each["text"] for each in data["findings"] if each["level"] == "bad"]
    assert "On its machine, run: cronbeat serve" in bad
    assert findings(data, "ping") == []
    assert [level for level, _ in findings(data, "channels")] == ["ok"]

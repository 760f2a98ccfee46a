"""The real `cronbeat serve`: starting, being killed, and what it writes down."""

import signal
import socket
import stat
import time
from datetime import datetime

import pytest

from tests.scheduler.engine import is_dead
from tests.world import TOKEN, wait_for

SLOW = """
[skills.slow]
source = { command = "seq 3" }
concurrency = 1
heartbeat_interval = "200ms"
after = [{ run = "echo after >> trace" }]
[[skills.slow.steps]]
run = '''
echo $CRONBEAT_ITEM >> trace
if [ $CRONBEAT_ITEM/$CRONBEAT_ATTEMPT = 2/1 ]; then
  setsid sleep 600 & echo $$ $! > pids
  while :; do echo "secret: $CRONBEAT_API_TOKEN"; sleep 0.1; done
fi
'''
[jobs.slow]
schedule = "manual"
skill = "slow"
"""


def in_mid_batch(service):
    service.start(SLOW).get("/hooks/slow", {})
    return wait_for(lambda: (service.home / "pids").exists() and (service.home / "pids").read_text().split())


@pytest.mark.parametrize(("how", "anomalies"), [(signal.SIGKILL, 1), (signal.SIGTERM, 0)])
def test_no_process_outlives_it_and_a_restart_resumes_in_mid_batch(service, how, anomalies):
    pids = in_mid_batch(service)

    service.kill(how)
    wait_for(lambda: all(map(is_dead, pids)))
    task = service.start().ended("T1")

    assert (task["status"], task["anomalies"]) == ("succeeded", anomalies)
    assert (service.home / "trace").read_text().split() == ["1", "2", "2", "3", "after"]
    assert ["stopped without warning" in alert["text"] for alert in service.json("alerts")] == [
        True
    ] * anomalies


def test_with_catchup_all_every_second_of_an_outage_gets_one_task(service):
    service.start("""
        [jobs.tick]
        schedule = "* * * * * *"
        skill = "remind"
        params = { text = "tick" }
        catchup = "all"
        overlap = "queue"
    """)
    wait_for(lambda: service.get("/api/tasks"))
    service.kill()
    time.sleep(2)
    back = time.time()
    service.start()

    def dues():
        done = [task for task in service.get("/api/tasks") if task["status"] == "succeeded"]
        return sorted(datetime.fromisoformat(task["scheduled_at"]).timestamp() for task in done)

    found = wait_for(lambda: (found := dues())[-1:] > [back] and found)
    assert found == [found[0] + second for second in range(len(found))]
    assert len(found) > 3


def test_the_log_ties_a_firing_to_its_heartbeats_and_its_end(service):
    in_mid_batch(service)
    wait_for(lambda: any(line["event"] == "heartbeat" and line["elapsed"] for line in service.log_lines()))
    assert service.json("logs", "T1", "2")[0]["output"].startswith("secret: \n")
    service.json("cancel", "T1")
    assert service.ended("T1")["status"] == "cancelled"
    service.kill(signal.SIGTERM)

    lines = {line["event"]: line for line in service.log_lines()}
    assert lines["serving"]["tz"] == "Asia/Shanghai"
    assert lines["serving"]["timestamp"].endswith("+08:00")
    assert (
        len({lines[event]["dispatch"] for event in ("firing", "task started", "heartbeat", "task ended")})
        == 1
    )
    assert (lines["heartbeat"]["batch"], lines["task ended"]["status"]) == (1, "cancelled")
    assert "task started" in service.console
    assert TOKEN not in service.console


def test_an_empty_home_runs_and_is_private(service):
    del service.env["CRONBEAT_API_TOKEN"]
    home = service.home / "new"
    service.start(CRONBEAT_HOME=str(home))
    wait_for(lambda: list(home.glob("logs/*")))

    assert "CRONBEAT_API_TOKEN=" in (home / ".env").read_text()
    assert not [
        path for path in (home, *home.rglob("*")) if path.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO)
    ]


def test_bad_input_gets_one_clear_message(service):
    def refusal(**env):
        done = service.cli("serve", **{"CRONBEAT_PORT": "0"} | env)
        assert done.returncode == 2 and len((done.stdout + done.stderr).splitlines()) == 1, done.stderr
        return done.stderr

    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "CRONBEAT_PORT" in refusal(CRONBEAT_PORT=str(taken.getsockname()[1]))
    assert "OPENCLAW_CRON_A" in refusal(OPENCLAW_CRON_A="0 25 * * *")
    (service.home / ".env").write_text("# workers\nCRONBEAT_WORKERS=four\n")
    assert "line 2" in refusal()
    (service.home / ".env").unlink()
    service.declare("[skills.a\n")
    assert "cronbeat.toml" in refusal()
    service.start("")
    assert "already running" in refusal()


def test_a_running_service_does_what_the_command_line_asks(service):
    service.start("[skills.s]\nsteps = [{ run = 'echo $PPID > host' }]")
    service.json("add", "j", "* * * * * *", "s")

    wait_for(lambda: service.get("/api/tasks"))
    service.json("pause", "j")

    assert service.json("run", "j", "--wait")["status"] == "succeeded"
    assert [worker["role"] for worker in service.json("status")["workers"]] == ["serve"]
    assert not is_dead((service.home / "host").read_text())

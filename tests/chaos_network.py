"""The chaos run across a network: two `serve` and two `worker`, whose links are cut, delayed and healed."""

import json
import subprocess
import sys
import time
from collections import Counter

from tests.chaos import TICK, Chaos
from tests.postgres import Cluster
from tests.world import PROGRAM, ROOT, wait_for

MACHINES = {"serve1": "serve", "serve2": "serve", "worker1": "worker", "worker2": "worker"}
PATIENCE = 90  # seconds; the machines have the default lease of 15
SKILLS = """
[resources]
gpu = 7  # for 8 workers. A machine keeps the slots that it frees, so with fewer, one might never get any

[skills.churn]
source = { dir = "inbox", settle = "0" }
output = "out"
retries = 50
backoff = ["100ms"]
alert_after = 1000
notify = "never"
after = [{ run = "ls out | wc -l >> after" }]
[[skills.churn.steps]]
checkpoint = true
run = '''
name=${CRONBEAT_ITEM##*/}
echo "$name" >> started
echo "$name first half" > "$CRONBEAT_OUT/$name"
'''
[[skills.churn.steps]]
uses = "gpu"
run = '''
trap '' TERM
name=${CRONBEAT_ITEM##*/} machine=$(hostname)
exec 8> "running-$name" 9> "slot-$CRONBEAT_SLOT"
flock --nonblock 8 || test $? != 1 || echo "$name twice, on $machine" >> clashes
flock --nonblock 9 || test $? != 1 || echo "$name on $machine" >> clashes
while [ -e "hold-$machine" ]; do echo "$name" > "held-$machine"; sleep 0.2; done
if [ -e slow ]; then sleep $PAUSE; fi
echo "$name on $machine end" >> "$CRONBEAT_OUT/$name"
'''

[skills.broken]
retries = 0
steps = [{ run = "false" }]

[jobs.broken]
schedule = "manual"
skill = "broken"
"""


class RemoteCluster(Cluster):
    """PostgreSQL on the host `db`. The test itself reaches it by its socket file, whatever is cut."""

    def __init__(self, network):
        super().__init__()
        self._network = network
        self.address = network.addresses["db"]
        self.remote_url = f"postgresql://cronbeat@{self.address}:{self.port}/postgres"

    def start(self):
        with open(f"{self._folder}/data/pg_hba.conf", "a") as rules:
            rules.write("host all cronbeat samenet trust\n")
        self._options += f" -h {self.address}"
        super().start()

    def new_database(self):
        return f"postgresql://cronbeat@/postgres?host={self._folder}&port={self.port}"

    def _run(self, program, *arguments):
        as_postgres = [*self._network.inside("db"), "runuser", "-u", "postgres", "--"]
        command = [*as_postgres, self._bin / program, "-D", f"{self._folder}/data", *arguments]
        subprocess.run(command, cwd="/", check=True, stdout=subprocess.DEVNULL)


class NetworkChaos(Chaos):
    """The `serve` machines share the home. Each worker has an empty one, and knows only the database."""

    tick = 5
    skills = SKILLS + TICK.replace("* * * * * *", "*/5 * * * * *")

    def __init__(self, home, network, cluster):
        super().__init__(home, seed=0, cluster=cluster)
        self.network, self.roles = network, list(MACHINES.values())
        del self.service.env["CRONBEAT_LEASE"]
        self._received = self.home / "received.jsonl"
        self._received.touch()
        network.start("phone", sys.executable, ROOT / "tests/fakes/receiver.py", "8000", self._received)
        (self.home / "slow").touch()

    def _environ(self, host):
        env = {"CRONBEAT_DATABASE_URL": self.cluster.remote_url, "NO_PROXY": "*", "no_proxy": "*"}
        if MACHINES[host] == "serve":
            env["CRONBEAT_ALERT_URLS"] = f"http://{self.network.addresses['phone']}:8000/"
        else:
            env["CRONBEAT_HOME"] = str(self.home / host)
        return self.service.environ(**env)

    def _spawn(self, index):
        host = list(MACHINES)[index]
        return self.network.start_machine(
            host, [*PROGRAM, MACHINES[host]], self._environ(host), self.home / f"{host}.txt"
        )

    def _make_disruptions(self, count, wanted):
        wait_for(lambda: self._machines_up() == set(MACHINES) and self.published, PATIENCE)
        self._check_doctor()
        for disrupt in (self._cut_a_worker, self._cut_the_leader, self._cut_the_database, self._delay_links):
            disrupt()
            assert len(self.published) < wanted, "the batch ended too soon"
            self.disruptions[disrupt.__name__.strip("_")] += 1
        (self.home / "slow").unlink()

    def _check_doctor(self):
        found = json.loads(self._doctor("worker1").stdout)["findings"]
        complaints = [
            each for each in found if each["level"] != "ok" and each["check"] not in ("boot", "disk")
        ]
        assert complaints == []
        [service] = [each["text"] for each in found if each["check"] == "service"]
        assert "serve1" in service
        assert "serve2" in service

    def _cut_a_worker(self):
        self._cut_while_it_has_a_slot("worker1")
        self._heal()
        assert self._alerts() == {}, self._received.read_text()

    def _cut_the_leader(self):
        """It still reaches the phone, so both it and the standby that takes over have something to say."""
        leader = self._leader()
        self._cut_while_it_has_a_slot(leader, "db")
        self.service.json("run", "broken")
        expected = {"database": 1, "stopped": 1, "failed": 1}
        wait_for(lambda: self._alerts() == expected, PATIENCE)
        assert self._leader() != leader
        self._heal()
        wait_for(lambda: self._alerts() == expected | {"all-clear": 2}, PATIENCE)

    def _cut_the_database(self):
        """It is one alert and one all-clear. No machine may take another for dead afterwards."""
        before = self._alerts()
        self.network.cut("db")
        doctor = self._doctor("worker2")
        assert doctor.returncode != 0
        assert "database" in doctor.stdout + doctor.stderr
        wait_for(lambda: self._alerts() - before, PATIENCE)
        self._heal()
        wait_for(lambda: (self._alerts() - before)["all-clear"], PATIENCE)
        self._wait_for_progress(12)  # which takes longer than a machine is given to come back
        assert self._alerts() - before == {"database": 1, "all-clear": 1}, self._received.read_text()

    def _delay_links(self):
        """Slow links, which also fail for less than a lease, so that old packets arrive late."""
        slow = ("worker2", self._leader())
        for host in slow:
            self.network.delay(host, milliseconds=10, jitter=5)
        for host, seconds in zip(slow, (7, 3), strict=True):
            self._wait_for_progress(3)
            self.network.cut(host)
            time.sleep(seconds)
            self.network.heal()
        self._wait_for_progress(3)
        for host in slow:
            self.network.end_delay(host)
        self._heal()

    def _cut_while_it_has_a_slot(self, host, *others):
        """Cut a machine off during a step that never ends, and wait until another has done that item."""
        hold, held = self.home / f"hold-{host}", self.home / f"held-{host}"
        hold.touch()
        name = wait_for(lambda: held.exists() and held.read_text().strip(), PATIENCE)
        self.network.cut(host, *others)
        wait_for(lambda: name in self.published, PATIENCE)
        assert host not in self.published[name][1]
        assert host not in self._machines_up()
        hold.unlink()

    def _heal(self):
        self.network.heal()
        wait_for(lambda: self._machines_up() == set(MACHINES), PATIENCE)

    def _wait_for_progress(self, items):
        goal = len(self.published) + items
        wait_for(lambda: len(self.published) >= goal, PATIENCE)

    def _doctor(self, host):
        command = [*self.network.on_machine(host), *PROGRAM, "doctor", "--json"]
        return subprocess.run(command, env=self._environ(host), capture_output=True, text=True, timeout=60)

    def _machines_up(self):
        time.sleep(0.2)  # each query starts a server process
        live = self._query("SELECT machine FROM worker WHERE expires_at > extract(epoch FROM now())")
        return {machine.split()[0] for (machine,) in live}

    def _leader(self):
        query = """SELECT host(client_addr) FROM pg_locks JOIN pg_stat_activity USING (pid)
            WHERE locktype = 'advisory' AND granted AND objid = hashtext('sender')::oid"""
        [(address,)] = wait_for(lambda: self._query(query), PATIENCE)
        return next(host for host, its in self.network.addresses.items() if its == address)

    def _alerts(self):
        """Count what the phone has got, by what it says.

        A stored message may come twice with the same ID, if the cut fell before its delivery was recorded.
        """
        words = {"works again": "all-clear", "could not write": "database", "stopped without": "stopped"}
        received = [json.loads(line) for line in self._received.read_text().split("\n")[:-1]]
        alerts = {alert["id"] or place: alert for place, alert in enumerate(received)}
        return Counter(
            next((words[each] for each in words if each in alert["text"]), alert["kind"])
            for alert in alerts.values()
        )

    def _check(self, items, task):
        super()._check(items, task)
        if (clashes := self.home / "clashes").exists():
            self.faults.append(f"these ran twice at once, or in a used slot: {clashes.read_text()}")
        if self._query("SELECT id FROM item WHERE slot IS NOT NULL OR folder IS NOT NULL"):
            self.faults.append("a slot or a folder is still held")
        if {text.split()[-2] for _, text in self.published.values()} != set(MACHINES):
            self.faults.append("a machine did no work")
        for host, process in zip(MACHINES, self.processes, strict=True):
            if process.poll() is not None or "Traceback" in (self.home / f"{host}.txt").read_text():
                self.faults.append(f"{host} ran into a bug")

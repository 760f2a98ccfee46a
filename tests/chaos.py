"""Kills and freezes the service, its supervisors and their steps in mid-batch, and checks the results.

python -m tests.chaos [--items N] [--disruptions N] [--seed N] [--postgres] [--pipeline]
"""

import argparse
import math
import os
import random
import signal
import sqlite3
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import psutil

from tests.postgres import Cluster, free_port
from tests.world import Service, wait_for

LEASE = 2
SPREAD = 0.85  # the part of the batch over which the disruptions are spread
RESERVE = 0.9  # past this part, steps wait until the last disruption is made
SKILLS = """
[skills.churn]
source = { dir = "inbox", settle = "0" }
output = "out"
heartbeat_timeout = "2s"
kill_grace = "200ms"
retries = 50
backoff = ["100ms"]
notify = "never"
after = [{ run = "ls -d out/* collected-*/* 2>/dev/null | wc -l >> after" }]
[[skills.churn.steps]]
run = '''
name=${CRONBEAT_ITEM##*/}
echo "$name" >> started
setsid sleep 600 >/dev/null 2>&1 &
echo "$name first half" > "$CRONBEAT_OUT/$name"
sleep $PAUSE; while [ -e hold ]; do sleep 0.1; done
echo "$name attempt $CRONBEAT_ATTEMPT end" >> "$CRONBEAT_OUT/$name"
'''
"""
TICK = """
[jobs.churn]
schedule = "manual"
skill = "churn"

[jobs.tick]
schedule = "* * * * * *"
skill = "remind"
params = { text = "tick" }
catchup = "all"
overlap = "queue"
"""


class Chaos:
    skills = SKILLS + TICK
    tick = 1  # seconds between the second job's firings
    weight_of_children = 1  # how much likelier a supervisor or a step is hit than anything else
    other_kinds = (("output folder", "move"), ("cronbeat.toml", "empty"))  # of disruption, beside signals

    def __init__(self, home, seed, cluster=None):
        self.service, self.cluster, self.random = Service(home), cluster, random.Random(seed)
        self.home, self.disruptions, self.processes = self.service.home, Counter(), []
        self.service.env |= {"CRONBEAT_LEASE": f"{LEASE}s", "CHAOS_HOME": str(home)}
        if cluster:
            self.service.env |= {"CRONBEAT_DATABASE_URL": cluster.new_database(), "CRONBEAT_WORKERS": "2"}
        self.roles = ["serve", "serve", "worker", "worker", "worker"] if cluster else ["serve"]
        self.ports = [free_port() for role in self.roles if role == "serve"]
        self.published, self.faults, self._watching = {}, [], True
        self.folders, self._folders_lock = [self.home / "out"], threading.Lock()
        self._hit_steps = set()
        self._hold, self._hold_lock = self.home / "hold", threading.Lock()  # steps wait while it exists
        self._hold_from = math.inf  # published files

    def run(self, items, disruptions, pause):
        began = time.monotonic()
        self.service.env["PAUSE"] = str(pause)
        self.service.declare(self.skills)
        for folder in ("inbox", "out"):
            (self.home / folder).mkdir()
        for number in range(items):
            (self.home / f"inbox/{number}").write_text(f"content {number}")
        task = self.service.json("run", "churn")["id"][1:]
        self.processes = [self._spawn(index) for index in range(len(self.roles))]
        threads = [threading.Thread(target=each) for each in self._background_work()]
        for thread in threads:
            thread.start()
        try:
            self._make_disruptions(disruptions, len(self._wanted(items)))
            wait_for(lambda: self._query(f"SELECT finished_at FROM task WHERE id = {task}")[0][0], 600)
            self._check(items, task)
        finally:
            self._watching = False
            # One that read SQLite while the home is deleted would find it without its log, as it was earlier.
            for thread in threads:
                thread.join()
            for process in self.processes:
                process.kill()
            self.service.close()
        with suppress(AssertionError):
            wait_for(lambda: not self._descendants(), 5)
        orphans = self._descendants()
        for orphan in orphans:
            orphan.kill()
        self.faults += [f"orphan {orphan.pid}" for orphan in orphans]
        started = len((self.home / "started").read_text().split())
        return {
            "items": items,
            "disruptions": dict(self.disruptions),
            "steps started again": started - items,
            "seconds": round(time.monotonic() - began),
            "faults": self.faults,
        }

    def _background_work(self):
        """Return the functions that run in threads until `_watching` is false."""
        return [self._watch_output]

    def _make_disruptions(self, count, wanted):
        """Spread them by progress, and keep the batch from ending first, so each meets work in flight."""
        self._hold_from = RESERVE * wanted
        for made in range(count):
            wait_for(lambda: len(self.published) > SPREAD * wanted * made / count, 300)  # noqa: B023
            assert len(self.published) < wanted, f"the batch ended after {made} disruptions"
            self._disrupt()
        with self._hold_lock:
            self._hold_from = math.inf
            self._hold.unlink(missing_ok=True)

    def _wanted(self, items):
        """Return the names that must be published in the end."""
        return {str(number) for number in range(items)}

    def _spawn(self, index):
        port = self.ports[index] if self.roles[index] == "serve" else 0
        return self.service.spawn(self.roles[index], CRONBEAT_PORT=str(port))

    def _disrupt(self):
        kinds = [(target, how) for target in ("service", "supervisor", "step") for how in ("kill", "freeze")]
        kinds += [("service and supervisors", "kill"), *[("postgres", "restart")] * bool(self.cluster)]
        kinds += self.other_kinds
        kinds.reverse()
        done = sum(self.disruptions.values())
        weights = [self.weight_of_children if target in ("supervisor", "step") else 1 for target, _ in kinds]
        target, how = kinds[done] if done < len(kinds) else self.random.choices(kinds, weights)[0]
        index = self.random.randrange(len(self.processes))
        process = self.processes[index]
        self.disruptions[f"{how} {target}"] += 1
        if target == "postgres":
            self.cluster.stop()
            time.sleep(self.random.uniform(0, 1.5 * LEASE))
            self.cluster.start()
        elif target == "output folder":
            self._move_output_away()
        elif target == "cronbeat.toml":
            self.service.declare("")
            time.sleep(self.random.uniform(1, 3))
            self.service.declare(self.skills)
        elif target == "service" and how == "freeze":
            process.send_signal(signal.SIGSTOP)
            time.sleep(self.random.uniform(0.2, 2 * LEASE))
            process.send_signal(signal.SIGCONT)
        elif target.startswith("service"):
            supervisors = psutil.Process(process.pid).children() if "supervisors" in target else []
            for victim in [*supervisors, process]:
                with suppress(psutil.NoSuchProcess):
                    victim.kill()
            process.wait()
            self.processes[index] = self._spawn(index)
        else:
            self._hold.touch()  # on a busy machine, a search of the processes takes longer than a step
            wait_for(lambda: self._hit(target, how), 60)
            if len(self.published) < self._hold_from:
                self._hold.unlink()
        for index, process in enumerate(self.processes):
            # One that starts while PostgreSQL is down gives up, and systemd would start it again.
            if process.poll() is not None:
                self.processes[index] = self._spawn(index)

    def _move_output_away(self):
        """Take the whole folder, staging included, as someone does who collects the results."""
        with self._folders_lock, suppress(FileNotFoundError):
            moved = self.home / f"collected-{len(self.folders)}"
            (self.home / "out").rename(moved)
            self.folders.append(moved)

    def _hit(self, target, how):
        """Signal a running step or its supervisor, and tell whether there was one.

        No attempt is hit twice. What is frozen is never thawed: the service has to notice it.
        """
        with suppress(psutil.NoSuchProcess):
            if steps := [each for each in self._running_steps() if each[0] not in self._hit_steps]:
                step, supervisor = self.random.choice(steps)
                victim = step if target == "step" else supervisor
                victim.send_signal(signal.SIGKILL if how == "kill" else signal.SIGSTOP)
                self._hit_steps.add(step)
                return True
        return False

    def _running_steps(self):
        """Return each running step's shell, with its supervisor."""
        steps = []
        for service in self.processes:
            for process in psutil.Process(service.pid).children(recursive=True):
                with suppress(psutil.NoSuchProcess):
                    is_shell = process.name() in ("sh", "dash") and process.status() != psutil.STATUS_ZOMBIE
                    if is_shell and (parent := psutil.Process(process.ppid())).ppid() == service.pid:
                        steps.append((process, parent))
        return steps

    def _watch_output(self):
        """Looks as a consumer would: a file must be whole when first seen, and never be replaced."""
        while self._watching:
            self._look()
            with self._hold_lock:
                if len(self.published) >= self._hold_from:
                    self._hold.touch()
            time.sleep(0.1)

    def _look(self):
        with self._folders_lock:
            for entry in self._published_files():
                if entry.name not in self.published:
                    self.published[entry.name] = (entry.inode(), Path(entry.path).read_text())
                elif self.published[entry.name][0] != entry.inode():
                    self.faults.append(f"{entry.name} was published twice")
                    del self.published[entry.name]

    def _published_files(self):
        folders = [folder for folder in self.folders if folder.exists()]
        return [entry for folder in folders for entry in os.scandir(folder) if not entry.name.startswith(".")]

    def _check(self, items, task):
        self._look()
        wanted = self._wanted(items)
        self.faults += [f"{name} was lost" for name in wanted - self.published.keys()]
        self.faults += [f"{name} is one too many" for name in self.published.keys() - wanted]
        paths = {entry.name: Path(entry.path) for entry in self._published_files()}
        for name, (_, text) in list(self.published.items()):
            if not (text.startswith(f"{name} first half\n") and text.endswith(" end\n")):
                self.faults.append(f"{name} was half written")
            if text != paths[name].read_text():
                self.faults.append(f"{name} changed after it was published")
        if (ending := self._query(f"SELECT status, done FROM task WHERE id = {task}")[0]) != (
            "succeeded",
            len(wanted),
        ):
            self.faults.append(f"the task ended as {ending}")
        if set((self.home / "after").read_text().split()) != {str(len(wanted))}:
            self.faults.append("after started early")
        ticks = [
            row[0]
            for row in self._query("SELECT scheduled_at FROM task WHERE \"trigger\" != 'run' ORDER BY 1")
        ]
        if ticks != [ticks[0] + self.tick * number for number in range(len(ticks))]:
            self.faults.append("a firing was dropped or doubled")
        with suppress(AssertionError):  # a thread removes them, a moment after the commit
            wait_for(lambda: not list((self.home / "out").glob(".*")), 10)
        self.faults += [f"staging left: {path.name}" for path in (self.home / "out").glob(".*")]
        self.faults += [line["exception"] for line in self.service.log_lines() if line.get("exception")][:3]

    def _query(self, sql):
        if self.cluster:
            import psycopg

            connection = psycopg.connect(self.service.env["CRONBEAT_DATABASE_URL"])
        else:
            connection = sqlite3.connect(self.home / "cronbeat.db")
        with closing(connection):
            return connection.execute(sql).fetchall()

    def _descendants(self):
        """Whatever has this run's environment, or is a supervisor of it."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get("CHAOS_HOME") == str(self.home):
                    found.append(process)
        return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=2000)
    parser.add_argument("--disruptions", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--postgres", action="store_true", help="two services and three workers")
    parser.add_argument("--pipeline", action="store_true", help="with a checkpoint, a resource and approvals")
    given = parser.parse_args()
    from tests.chaos_pipeline import PipelineChaos  # which builds on this module

    kind = PipelineChaos if given.pipeline else Chaos
    with ExitStack() as stack:
        cluster = stack.enter_context(Cluster(durable=True)) if given.postgres else None
        home = stack.enter_context(tempfile.TemporaryDirectory(prefix="cronbeat-chaos-"))
        result = kind(home, given.seed, cluster).run(
            given.items, given.disruptions, pause=0.1 if cluster else 0.02
        )
    for key, value in result.items():
        print(f"{key}: {value}")
    sys.exit(bool(result["faults"]))


if __name__ == "__main__":
    main()

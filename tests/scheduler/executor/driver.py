"""Drives real supervisors the way a worker does."""

import json
import select
import time
from pathlib import Path

from bot.locales import Translator
from scheduler.config.model import Skill, Step, TaskSnapshot
from scheduler.config.options import Options
from scheduler.executor.service.handle import SupervisorHandle
from scheduler.executor.service.specs import build_spec

TIMEOUT = 30


def sh(line, **more):
    return Step("run", line, **more)


def argv(*words, **more):
    return Step("run", words, **more)


def eventually(condition):
    deadline = time.monotonic() + TIMEOUT
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return found


class Driver:
    def __init__(self, home: Path, **supervisor_options):
        self.home = home
        self.worker = f"worker-{home}"
        self.supervisor = SupervisorHandle(self.worker, **{"lease": 120} | supervisor_options)
        self.reports = []
        self._unread = []

    def spec(self, *steps, stage="steps", options=None, params=None, context=None, environ=None, **skill):
        cap = skill.pop("output_cap", 65536)
        inherited = {"PATH": skill.pop("path", "/usr/bin:/bin"), "INHERITED": "yes"}
        if steps:
            skill[stage] = steps
        snapshot = TaskSnapshot(
            Skill("test", **{"cwd": str(self.home)} | skill), params or {}, Options(**options or {})
        )
        usual = {"job": "nightly", "task": "T42", "scheduled_at": "2027-03-01T02:00:00+08:00"}
        context = usual | {"counts": {}, "payload": None, "mounts": {}, "given": None} | (context or {})
        return build_spec(
            snapshot, stage, context, environ=environ or {}, step_environ=inherited, output_cap=cap
        )

    def start(self, spec, **request):
        self.reports = []
        self.supervisor.start(spec, {"item": "", "batch": 1, "attempt": 1, "key": "k1"} | request)

    def until(self, kind, having=None):
        """The next report of this kind."""
        deadline = time.monotonic() + TIMEOUT
        while True:
            while self._unread:
                self.reports.append(report := self._unread.pop(0))
                if report["kind"] == kind and (having is None or having in report):
                    return report
                assert report["kind"] != "end", report
            assert select.select([self.supervisor], [], [], max(0, deadline - time.monotonic()))[0], (
                self.reports
            )
            self._unread = self.supervisor.read()

    def finish(self, spec, **request):
        self.start(spec, **request)
        return self.until("end")

    def run(self, *steps, request=None, **how):
        return self.finish(self.spec(*steps, **how), **request or {})

    def listing(self, source, **how):
        """The last report, and the items with their stamps."""
        spool = self.home / "spool"
        end = self.run(stage="source", source=source, request={"spool": str(spool)}, **how)
        lines = spool.read_text("ascii").splitlines() if end["outcome"] == "done" else []
        return end, dict(map(json.loads, lines))

    def seen(self, kind):
        return [report for report in self.reports if report["kind"] == kind]

    def pids(self, count):
        """Waits until the step has written this many to the file `pids`."""
        file = self.home / "pids"
        eventually(lambda: file.exists() and file.read_text().count("\n") >= count)
        return [int(line) for line in file.read_text().split()]


def reason_text(end):
    """The English words of a failure's reason, which must have Chinese ones too."""
    assert end["outcome"] == "failed", end
    english, chinese = (Translator(lang, "UTC", 0).of(end["reason"]) for lang in ("en", "zh"))
    assert chinese != english
    return english

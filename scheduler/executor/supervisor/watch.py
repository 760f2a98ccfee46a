"""The one place where a busy host waits: it takes output, heeds the worker, and judges the heartbeat."""

import math
import os
import signal
import time
from select import select
from time import monotonic

from scheduler.executor.failure import Failed
from scheduler.executor.output import Output
from scheduler.executor.protocol import Report
from scheduler.executor.spec import ExecutionSpec
from scheduler.executor.supervisor.children import Child, Children
from scheduler.executor.supervisor.link import Link
from scheduler.executor.supervisor.scratch import Scratch
from scheduler.executor.supervisor.tree import Member
from scheduler.executor.wire import CHUNK

_GAP = 0.25  # a look that is this late means that the host itself did not run
_LINGER = 0.1  # for helpers, such as a `tee`, that end just after their step
_MOST_BLOWS = 40  # SIGKILLs, over about five seconds. Counted, not timed, since the host may be frozen


class Halted(Exception):
    """The worker stopped the attempt, or the lease is lost."""


class Watch:
    """Of one attempt. Times are monotonic, but for `heartbeat`."""

    def __init__(
        self, link: Link, children: Children, scratch: Scratch, spec: ExecutionSpec, output: Output
    ) -> None:
        self._link, self._children, self._scratch = link, children, scratch
        self._spec, self._output = spec, output
        self.heartbeat = time.time()
        self.child: Child | None = None  # the one being followed
        self.ending = False  # nothing interrupts any more
        self.label = "cronbeat"
        self.mode = "process"
        self.patience = spec["heartbeat_timeout"]
        self.optional = False
        self.timeout_at = math.inf
        self._in_overtime = False
        self._alive_at = monotonic()
        self._busy_at = -math.inf  # as `_alive_at`, but merely existing does not count
        self._look_at = self._alive_at + spec["tick"]
        self._members: dict[int, Member] | None = None
        self._progress = ""

    def start_clock(self) -> None:
        self._busy_at = -math.inf
        if self._spec["timeout"]:
            self.timeout_at = monotonic() + self._spec["timeout"]
            self._look_at = min(self._look_at, self.timeout_at)

    def alive(self) -> None:
        self._alive_at, self.heartbeat = monotonic(), time.time()

    def follow(self, child: Child, until: float = math.inf) -> None:
        """Until it exits or replies."""
        self.child, self._members = child, None
        if not self.ending:
            self.alive()
        while child.status is None and not child.replies and (until == math.inf or monotonic() < until):
            self.wait(until)
        self._drain(child)

    def wait(self, until: float = math.inf) -> None:
        """One turn, which ends as soon as anything happens."""
        link, child, wakeup = self._link, self.child, self._children.wakeup
        reads = [wakeup] if link.ended else [wakeup, link.reads]
        writes = [link.writes] if link.unsent else []
        wire = child.wire if child else None
        if child:
            reads += child.streams
        if wire and not wire.ended:
            reads.append(wire.reads)
            if wire.unsent:
                writes.append(wire.writes)
        timeout = min(until, self._look_at, link.expires) - monotonic()
        readable, writable, _ = select(reads, writes, (), max(timeout, 0))
        for fd in writable:
            (wire if wire and fd == wire.writes else link).flush()
        for fd in readable:
            if fd == wakeup:
                os.read(wakeup, 4096)
                self._children.reap()
            elif fd == link.reads:
                link.listen()
            elif child and wire and fd == wire.reads:
                child.replies += wire.receive()
            elif child:
                self._take(child, fd)
        self.heed()
        if (now := monotonic()) >= self._look_at:
            self._look(now)

    def heed(self) -> None:
        self._link.check_lease()
        if self._link.halt and not self.ending:
            raise Halted

    def clear(self, grace: float, linger: float = 0) -> int:
        """Ends the whole tree: SIGTERM after `linger`, SIGKILL after `grace`. Gives the number signalled."""
        link, tree, child = self._link, self._children.tree, self.child
        group, began, count, blows = child.pid if child else None, monotonic(), 0, 0
        term_at, kill_at = began + linger, began + linger + grace
        was_ending, self.ending = self.ending, True
        self._output.sink = None
        if child and child.wire:
            child.wire.close()  # on which a runner exits by itself, and runs the user's `atexit` functions
        while members := tree.members(group):
            now, halt = monotonic(), link.halt
            if halt == "lost":
                term_at, kill_at = min(term_at, now + link.hurry / 2), min(kill_at, now + link.hurry)
            if blows == _MOST_BLOWS:
                self._output.note(f"could not end process {', '.join(map(str, members))}")
                tree.spared.update(members)
                break
            if now >= kill_at or (now >= term_at and not count):
                tree.signal(members, group, signal.SIGKILL if now >= kill_at else signal.SIGTERM)
                count, blows = count or len(members), blows + (now >= kill_at)
            pause = min(at for at in (now + min(0.005 + (now - began) / 4, 0.2), kill_at) if at > now)
            self.wait(pause)
            while tree.has_strays(group) and link.halt == halt and monotonic() < pause:
                self.wait(pause)
            self._children.reap()
        if child:
            self._drain(child)
            child.close()
        self.child, self.ending = None, was_ending
        return count

    def finish(self, grace: float, *, suspect: bool = False) -> None:
        """Stops what a step left behind, once its main process is done."""
        if self.child and not suspect and not self._children.tree.has_strays(self.child.pid):
            self.child.close()
            self.child = None
        elif count := self.clear(grace, _LINGER):
            self._output.note(f"stopped {count} process{'es' * (count > 1)} that the step left running")

    def _take(self, child: Child, fd: int) -> None:
        self._output.feed(child.streams[fd], os.read(fd, CHUNK))
        if self.mode != "explicit" and not self.ending:
            self.alive()
            self._busy_at = self._alive_at

    def _drain(self, child: Child) -> None:
        for _ in range(32):  # more than a pipe holds. A leftover may never stop writing
            if not (readable := select(list(child.streams), (), (), 0)[0]):
                break
            for fd in readable:
                self._take(child, fd)

    def _forgive(self, since: float, now: float) -> None:
        if (gap := now - since) > _GAP:
            self._alive_at = min(now, self._alive_at + gap)
            self._busy_at = min(now, self._busy_at + gap)
            self.timeout_at += gap

    def _look(self, now: float) -> None:
        self._forgive(self._look_at, now)
        beat: Report = {"kind": "beat"}
        if not self.ending:
            self._seek_life(beat)
        beat["heartbeat"] = self.heartbeat
        if not self._link.unsent:  # beats for a frozen worker must not pile up
            if self._output.changed:
                beat["output"], self._output.changed = self._output.text(), False
            self._link.send(beat)
        self._forgive(now, after := monotonic())  # a freeze may also begin within the look
        self._look_at = after + self._spec["tick"]
        if self.child and not self.ending and self.child.status is None and not self.child.replies:
            self._judge(now)
            self._look_at = min(self._look_at, self.timeout_at)

    def _seek_life(self, beat: Report) -> None:
        busy = self._scratch.has_beaten()
        if busy and (progress := self._scratch.progress(self._spec["secrets"])) not in ("", self._progress):
            beat["progress"] = self._progress = progress
        if self.child and self.mode != "explicit":
            before, self._members = self._members, self._children.tree.members(self.child.pid)
            if before is None:
                self.alive()  # it has at least started, and we cannot tell when it fell silent
            elif self._members != before or any(member.running for member in before.values()):
                busy = True
        if busy or self.mode == "process" or not self.child:
            self.alive()
        if busy:
            self._busy_at = self._alive_at

    def _judge(self, now: float) -> None:
        spec = self._spec
        if now - self._alive_at >= self.patience:
            if not self.optional:
                self._link.send({"kind": "stuck", "heartbeat": self.heartbeat})
            code = "step.no_beat" if self.mode == "explicit" else "step.stuck"
            raise Failed(code, step=self.label, seconds=self.patience)
        if now >= self.timeout_at:
            busy = now - self._busy_at <= min(self.patience, spec["timeout"] / 2)
            if self._in_overtime or not (busy and spec["overtime"]):
                seconds = spec["timeout"] + spec["overtime"] * self._in_overtime
                raise Failed("step.timeout", step=self.label, seconds=seconds)
            self._in_overtime = True
            self.timeout_at += spec["overtime"]
            self._link.send({"kind": "overtime"})

"""The one place where a busy supervisor waits: it reads output, obeys the worker, and enforces timeouts."""

import math
import os
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from select import select
from time import monotonic

from scheduler.executor.failure import Failed
from scheduler.executor.output import OutputCapture
from scheduler.executor.protocol import HeartbeatReport, OvertimeReport, StuckReport
from scheduler.executor.spec import ExecutionSpec
from scheduler.executor.supervisor.children import Child, Children
from scheduler.executor.supervisor.memory import MemoryLimit
from scheduler.executor.supervisor.scratch import Scratch
from scheduler.executor.supervisor.tree import ProcessState
from scheduler.executor.supervisor.worker_pipe import WorkerPipe
from scheduler.executor.wire import CHUNK

_PAUSE_THRESHOLD = 0.25  # a check that is this late means that the supervisor itself did not run
_LINGER = 0.1  # for helpers, such as a `tee`, that end just after their step
_MAX_KILLS = 40  # SIGKILLs, over about five seconds. Counted, not timed, since we may be frozen


class Stopped(Exception):
    """Raised when the worker has stopped the attempt, or the lease has run out."""


class Watchdog:
    """Waits for the processes of one attempt, and ends them when they are stuck or out of time.

    `heartbeat` is a time of day. All other times are on the monotonic clock.
    """

    def __init__(
        self,
        worker: WorkerPipe,
        children: Children,
        scratch: Scratch,
        spec: ExecutionSpec,
        output: OutputCapture,
    ) -> None:
        self._worker, self._children, self._scratch = worker, children, scratch
        self._spec, self._output = spec, output
        self.heartbeat = time.time()
        self.child: Child | None = None  # the one being followed
        self.ending = False  # nothing interrupts any more
        self.label = "cronbeat"  # names the running step in reasons
        self.mode = "process"  # the option `heartbeat`
        self.heartbeat_timeout = spec["heartbeat_timeout"]
        self.optional = False
        self.step_name: str | None = None  # for the worker to show
        self.timeout_at = math.inf
        self.memory = MemoryLimit(spec["memory"]) if spec["memory"] else None
        self._timeout, self._overtime = spec["timeout"], spec["overtime"]
        self._reported_step: str | None = None
        self._in_overtime = False
        self._alive_at = monotonic()
        self._busy_at = -math.inf  # as `_alive_at`, but merely existing does not count
        self._check_at = self._alive_at + spec["tick"]
        self._processes: dict[int, ProcessState] | None = None
        self._progress = ""

    def start_timeout(self) -> None:
        """Start counting the attempt's timeout from now."""
        self._busy_at = -math.inf
        if self._spec["timeout"]:
            self.timeout_at = monotonic() + self._spec["timeout"]
            self._check_at = min(self._check_at, self.timeout_at)

    @contextmanager
    def step_limits(self, timeout: float | None, heartbeat_timeout: float | None) -> Iterator[None]:
        """Apply a step's own limits. With its own timeout, its time does not count against the attempt's."""
        saved = (self.timeout_at, self._timeout, self._overtime)
        began = monotonic()
        self.heartbeat_timeout = heartbeat_timeout or self._spec["heartbeat_timeout"]
        if timeout is not None:
            self.timeout_at, self._timeout, self._overtime = began + (timeout or math.inf), timeout, 0
            self._check_at = min(self._check_at, self.timeout_at)
        try:
            yield
        finally:
            self.heartbeat_timeout = self._spec["heartbeat_timeout"]
            if timeout is not None:
                self.timeout_at, self._timeout, self._overtime = saved
                self.timeout_at += monotonic() - began

    def record_heartbeat(self) -> None:
        """Count the attempt as alive at this moment."""
        self._alive_at, self.heartbeat = monotonic(), time.time()

    def follow(self, child: Child, until: float = math.inf) -> None:
        """Wait until the child exits or replies, or `until` passes, and collect its output."""
        self.child, self._processes = child, None
        if not self.ending:
            self.record_heartbeat()
        while child.status is None and not child.replies and (until == math.inf or monotonic() < until):
            self.wait(until)
        self._drain(child)

    def wait(self, until: float = math.inf) -> None:
        """Wait for the next event and handle it: output, a message, an exit, or the periodic check.

        Raises `Stopped` or `Failed` when the attempt must end, unless it is already ending.
        """
        worker, child, wakeup = self._worker, self.child, self._children.wakeup
        reads = [wakeup] if worker.ended else [wakeup, worker.reads]
        writes = [worker.writes] if worker.unsent else []
        wire = child.wire if child else None
        if child:
            reads += child.streams
        if wire and not wire.ended:
            reads.append(wire.reads)
            if wire.unsent:
                writes.append(wire.writes)
        timeout = min(until, self._check_at, worker.expires, worker.postponed_until) - monotonic()
        readable, writable, _ = select(reads, writes, (), max(timeout, 0))
        for fd in writable:
            if wire and fd == wire.writes:
                wire.flush()
            else:
                worker.flush()
        for fd in readable:
            if fd == wakeup:
                os.read(wakeup, 4096)
                self._children.reap()
            elif fd == worker.reads:
                worker.read_messages()
            elif child and wire and fd == wire.reads:
                child.replies += wire.receive()
            elif child:
                self._read_output(child, fd)
        self.raise_if_stopped()
        if (now := monotonic()) >= worker.postponed_until:
            worker.send_postponed()
        if now >= self._check_at:
            self._check(now)

    def raise_if_stopped(self) -> None:
        """Raise `Stopped` if the worker has asked for that, or the lease has run out."""
        worker = self._worker
        if monotonic() >= worker.expires:
            worker.check_lease()
        if worker.stop_outcome and not self.ending:
            raise Stopped

    def kill_tree(self, grace: float, linger: float = 0) -> int:
        """End all of the attempt's processes, and return how many had to be signalled.

        They get `linger` seconds to exit by themselves, then SIGTERM, and SIGKILL after `grace` more. A lost
        lease shortens both, because another worker may soon run the same item. Processes that outlive
        repeated SIGKILLs are named in the log and given up.
        """
        worker, tree, child = self._worker, self._children.tree, self.child
        group, began, count, kills_sent = child.pid if child else None, monotonic(), 0, 0
        term_at, kill_at = began + linger, began + linger + grace
        was_ending, self.ending = self.ending, True
        self._output.sink = None
        if child and child.wire:
            child.wire.close()  # a warm child then exits by itself, and runs the user's `atexit` functions
        while processes := tree.processes(group):
            now, stop_outcome = monotonic(), worker.stop_outcome
            if stop_outcome == "lost":
                term_at, kill_at = (
                    min(term_at, now + worker.kill_grace / 2),
                    min(kill_at, now + worker.kill_grace),
                )
            if kills_sent == _MAX_KILLS:
                self._output.note(f"could not end process {', '.join(map(str, processes))}")
                tree.excluded.update(processes)
                break
            if now >= kill_at or (now >= term_at and not count):
                tree.signal(processes, group, signal.SIGKILL if now >= kill_at else signal.SIGTERM)
                count = count or len(processes)
                if now >= kill_at:
                    kills_sent += 1
            pause = min(at for at in (now + min(0.005 + (now - began) / 4, 0.2), kill_at) if at > now)
            self.wait(pause)
            while tree.has_leftovers(group) and worker.stop_outcome == stop_outcome and monotonic() < pause:
                self.wait(pause)
            self._children.reap()
        if child:
            self._drain(child)
            child.close()
        self.child, self.ending = None, was_ending
        return count

    def stop_leftovers(self, grace: float, *, suspect: bool = False) -> None:
        """Stop what a step left running after its main process ended. `suspect` skips the cheap check."""
        if self.child and not suspect and not self._children.tree.has_leftovers(self.child.pid):
            self.child.close()
            self.child = None
        elif count := self.kill_tree(grace, _LINGER):
            noun = "process" if count == 1 else "processes"
            self._output.note(f"stopped {count} {noun} that the step left running")

    def _read_output(self, child: Child, fd: int) -> None:
        """Read one chunk of a child's output, which counts as activity."""
        self._output.feed(child.streams[fd], os.read(fd, CHUNK))
        if self.mode != "explicit" and not self.ending:
            self.record_heartbeat()
            self._busy_at = self._alive_at

    def _drain(self, child: Child) -> None:
        """Read what is left in a child's output pipes."""
        for _ in range(32):  # more than a pipe holds. A leftover may never stop writing
            if not (readable := select(list(child.streams), (), (), 0)[0]):
                break
            for fd in readable:
                self._read_output(child, fd)

    def _discount_pause(self, since: float, now: float) -> None:
        """Move the deadlines on by any time in which this process was frozen or the machine slept."""
        if (gap := now - since) > _PAUSE_THRESHOLD:
            self._alive_at = min(now, self._alive_at + gap)
            self._busy_at = min(now, self._busy_at + gap)
            self.timeout_at += gap

    def _check(self, now: float) -> None:
        """Do the periodic check: look for activity, report a beat to the worker, and enforce the timeouts."""
        self._discount_pause(self._check_at, now)
        self._children.oom_kills.look()
        beat = HeartbeatReport(kind="beat", heartbeat=self.heartbeat)
        if not self.ending:
            self._detect_activity(beat)
            beat["heartbeat"] = self.heartbeat
        if not self._worker.unsent:  # beats for a frozen worker must not pile up
            if self.step_name != self._reported_step:
                beat["step"] = self._reported_step = self.step_name
            if self._output.changed:
                beat["output"], self._output.changed = self._output.text(), False
            self._worker.send(beat)
        self._discount_pause(now, after := monotonic())  # a freeze may also begin within the check
        self._check_at = after + self._spec["tick"]
        if self.child and not self.ending and self.child.status is None and not self.child.replies:
            self._enforce_timeouts(now)
            self._enforce_memory(self.child, now)
            self._check_at = min(self._check_at, self.timeout_at)

    def _enforce_memory(self, child: Child, now: float) -> None:
        if not self.memory:
            return
        if used := self.memory.sustained_excess(self._children.tree.processes(child.pid), now):
            raise Failed("guard.over_memory", step=self.label, used=used, limit=self.memory.limit)

    def _detect_activity(self, beat: HeartbeatReport) -> None:
        """Record a heartbeat if the step showed what its heartbeat mode asks for.

        New progress is added to the report `beat`.
        """
        busy = self._scratch.has_new_beat()
        if busy:
            progress = self._scratch.progress(self._spec["secrets"])
            if progress and progress != self._progress:
                beat["progress"] = self._progress = progress
        if self.child and self.mode != "explicit":
            before, self._processes = self._processes, self._children.tree.processes(self.child.pid)
            if before is None:
                self.record_heartbeat()  # it has at least started, and we cannot tell when it fell silent
            elif self._processes != before or any(process.running for process in before.values()):
                busy = True
        if busy or self.mode == "process" or not self.child:
            self.record_heartbeat()
        if busy:
            self._busy_at = self._alive_at

    def _enforce_timeouts(self, now: float) -> None:
        """Fail an attempt that has been silent or running for too long.

        One that is still busy at its timeout gets overtime instead, once.
        """
        if now - self._alive_at >= self.heartbeat_timeout:
            if not self.optional:
                self._worker.send(StuckReport(kind="stuck", heartbeat=self.heartbeat))
            code = "step.no_beat" if self.mode == "explicit" else "step.stuck"
            raise Failed(code, step=self.label, seconds=self.heartbeat_timeout)
        if now >= self.timeout_at:
            busy = now - self._busy_at <= min(self.heartbeat_timeout, self._timeout / 2)
            if self._in_overtime or not (busy and self._overtime):
                seconds = self._timeout
                if self._in_overtime:
                    seconds += self._overtime
                raise Failed("step.timeout", step=self.label, seconds=seconds)
            self._in_overtime = True
            self.timeout_at += self._overtime
            self._worker.send(OvertimeReport(kind="overtime"))

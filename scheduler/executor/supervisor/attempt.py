"""The state of a running attempt, and the operations that the kinds of step build on."""

import math
import os
import time
from collections.abc import Callable, Hashable
from typing import Any

from scheduler.executor import boot
from scheduler.executor.boot import MARKER
from scheduler.executor.failure import Failed, file_failure
from scheduler.executor.folders import QUICK_OPERATIONS
from scheduler.executor.output import OutputCapture, encode
from scheduler.executor.protocol import AttemptRequest, Question, Report
from scheduler.executor.spec import ExecutionSpec, StepSpec, out_for, values_for
from scheduler.executor.supervisor.children import MAX_WARM_CHILDREN, Child, Children
from scheduler.executor.supervisor.scratch import Scratch
from scheduler.executor.supervisor.watchdog import Watchdog
from scheduler.executor.supervisor.worker_pipe import WorkerPipe

SYNC_TIMEOUT = 60  # seconds. A sync or a copy shows no activity, however well it is going
_OWN_ENV = dict(os.environb)
_MARK = {MARKER.encode(): _OWN_ENV.get(MARKER.encode(), b"")}


class AttemptContext:
    """Everything that a step needs to run as part of one attempt."""

    def __init__(
        self,
        worker: WorkerPipe,
        children: Children,
        scratch: Scratch,
        spec: ExecutionSpec,
        request: AttemptRequest,
    ) -> None:
        self.worker, self.children, self.scratch = worker, children, scratch
        self.spec, self.request = spec, request
        self.output = OutputCapture(spec["output_cap"], spec["secrets"])
        self.watchdog = Watchdog(worker, children, scratch, spec, self.output)
        self.out = out_for(spec, request)
        self.work = (
            os.path.join(request["segment"]["folder"], "work") if "segment" in request else scratch.work
        )
        self.slot = request["segment"].get("slot") if "segment" in request else None
        self.step_index: int | None = None  # of the running step
        self.question: Question | None = None  # from an `ask` step
        self.opened_folders = False  # so the folder of the request may exist
        self.staged = False  # `out` is a staging folder
        self.emptied = ""  # the previous item's staging folder, until it is reused
        self.payload = ""  # the path of the file that holds it
        self.stamp = self.sha256 = ""  # the item's fingerprint, if one was taken
        self.stdout = ""  # the previous step's

    def report(self, report: Report) -> None:
        """Send a report to the worker."""
        self.worker.send(report)

    def values(self) -> dict[str, str]:
        """Return the value of every placeholder for the next step."""
        return values_for(self.spec, self.request, stdout=self.stdout, payload=self.payload, work=self.work)

    def task_env(self) -> dict[bytes, bytes]:
        """Return the CRONBEAT_* variables that are the same for all of the stage's attempts."""
        env = self.spec["task_env"] | _MARK
        env[b"CRONBEAT_HEARTBEAT"] = encode(self.scratch.beat_file)
        if self.payload:
            env[b"CRONBEAT_PAYLOAD"] = encode(self.payload)
        return env

    def env(self) -> dict[bytes, bytes]:
        """Return a step's whole environment."""
        request = self.request
        try:
            item = os.fsencode(request["item"])
        except UnicodeError:
            item = encode(request["item"])
        env = {
            **self.spec["env"],
            **self.task_env(),
            b"CRONBEAT_ITEM": item,
            b"CRONBEAT_OUT": os.fsencode(self.out),
            b"CRONBEAT_WORK": os.fsencode(self.work),
            b"CRONBEAT_BATCH": b"%d" % request["batch"],
            b"CRONBEAT_ATTEMPT": b"%d" % request["attempt"],
            b"CRONBEAT_KEY": request["key"].encode(),
        }
        if self.slot is not None:
            env[b"CRONBEAT_SLOT"] = b"%d" % self.slot
        return env

    def execute(
        self,
        step: StepSpec,
        argv: list[str],
        *,
        stdin: str | None = None,
        sink: Callable[[bytes], None] | None = None,
        defaults: dict[bytes, bytes] | None = None,
    ) -> int:
        """Run a program to its end, and return its exit status.

        `stdin` is the path of a file. `sink` takes the standard output, uncapped, in place of the log.
        `defaults` are variables for the program, unless the step's environment has them.
        """
        redirect = [] if stdin is None else [(os.POSIX_SPAWN_OPEN, 0, stdin, os.O_RDONLY, 0)]
        env = defaults | self.env() if defaults else self.env()
        child = self.children.spawn(argv, env, self.spec["cwd"], redirect, self.spec["nice"])
        self.output.sink = sink
        self.output.transcode_from(step["encoding"])
        self.watchdog.follow(child)
        self.output.sink = None
        self.watchdog.stop_leftovers(step["kill_grace"])
        return child.status or 0

    def take_warm_child(self, key: Hashable) -> Child | None:
        """Return the idle child kept under this key, or else make room for a new one and return None."""
        child = self.children.take(key)
        if child and child.status is None:
            return child
        if not child and len(self.children.warm) >= MAX_WARM_CHILDREN:
            child = self.children.take(next(iter(self.children.warm)))
        if child:
            child.close()  # unread: what it printed while idle is no part of this attempt
            self.shut_down(child)
        return None

    def shut_down(self, child: Child) -> None:
        """End a warm child, giving it a second to exit by itself."""
        self.watchdog.child = child
        self.watchdog.kill_tree(grace=0.5, linger=1)

    def call_child(self, child: Child, request: Any, until: float = math.inf) -> Any:
        """Send a request to a warm child, and return its reply, or None if it died or `until` passed."""
        assert child.wire
        child.wire.send(request)
        self.watchdog.follow(child, until)
        return child.replies.pop() if child.replies else None

    def keep_warm(self, key: Hashable, child: Child) -> None:
        """Keep a child that has replied alive and idle, for a later step with the same key."""
        self.watchdog.child = None
        self.children.keep(key, child)

    def call_io_child(
        self, name: str, *arguments: Any, for_step: bool = False, until: float = math.inf
    ) -> Any:
        """Run one of `io_child.main.OPERATIONS` in a child, which can be killed if a mount or server hangs.

        `for_step` gives the child the skill's environment.
        """
        key = ("io", self.spec["env_key"] if for_step else None, self.spec["nice"])
        child = self.take_warm_child(key)
        if not child:
            env = _OWN_ENV | (self.spec["env"] if for_step else {}) | self.task_env()  # proxies, certificates
            child = self.children.spawn_with_pipes(boot.command("io_child.main"), env, "/", self.spec["nice"])
        reply = self.call_child(child, (name, arguments), until)
        if reply is None:
            raise Failed("step.crashed", step=self.watchdog.label)
        self.keep_warm(key, child)
        result, reason, final = reply
        if reason:
            raise Failed(reason.pop("code"), final=final, **reason)
        return result

    def file_operation(
        self, name: str, *arguments: Any, heartbeat_timeout: float = 0, until: float = math.inf
    ) -> Any:
        """Run an I/O operation of the supervisor's own, such as a scan or a sync.

        It is not part of a step, so only the heartbeat timeout limits it, and not the attempt's timeout.
        """
        if name in QUICK_OPERATIONS and self.has_local_folders():
            try:
                return QUICK_OPERATIONS[name](*arguments)
            except OSError as error:
                raise file_failure(error) from None
        watchdog = self.watchdog
        watchdog.label, watchdog.mode, watchdog.optional = f"cronbeat ({name})", "activity", False
        watchdog.heartbeat_timeout = max(heartbeat_timeout, self.spec["heartbeat_timeout"])
        timeout_at, watchdog.timeout_at = watchdog.timeout_at, math.inf
        memory, watchdog.memory = watchdog.memory, None
        try:
            return self.call_io_child(name, *arguments, until=until)
        finally:
            watchdog.heartbeat_timeout, watchdog.timeout_at = self.spec["heartbeat_timeout"], timeout_at
            watchdog.memory = memory

    def has_local_folders(self) -> bool:
        """Tell whether the items are a folder's files, and neither that nor the output can be on a share.

        A share can hang for good, so only the I/O child may touch one. It is asked once for each spec.
        """
        spec = self.spec
        if not spec["folder"] or spec["stage"] != "steps":
            return False
        if "is_local" not in spec:
            folders = filter(None, (spec["folder"], spec["output"]))
            spec["is_local"] = all(self.file_operation("find disk", folder) for folder in folders)
        return spec["is_local"]

    def wait_until(self, start_at: float) -> None:
        """Wait until this time of day, while still obeying the worker."""
        while (left := start_at - time.time()) > 0:
            self.watchdog.wait(time.monotonic() + left)

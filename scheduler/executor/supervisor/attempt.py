"""What the host and each kind of step may ask of a running attempt."""

import math
import os
import time
from collections.abc import Callable, Hashable
from typing import Any

from scheduler.executor import boot
from scheduler.executor.failure import Failed
from scheduler.executor.output import Output, encode
from scheduler.executor.protocol import AttemptRequest
from scheduler.executor.spec import ExecutionSpec, StepSpec, out_for, values_for
from scheduler.executor.supervisor.children import MOST_RUNNERS, Child, Children
from scheduler.executor.supervisor.link import Link
from scheduler.executor.supervisor.scratch import Scratch
from scheduler.executor.supervisor.tree import MARKER
from scheduler.executor.supervisor.watch import Watch

_OWN_ENV = dict(os.environb)
_MARK = {MARKER.encode(): _OWN_ENV.get(MARKER.encode(), b"")}


class Attempt:
    def __init__(
        self, link: Link, children: Children, scratch: Scratch, spec: ExecutionSpec, order: AttemptRequest
    ) -> None:
        self.link, self.children, self.scratch = link, children, scratch
        self.spec, self.order = spec, order
        self.output = Output(spec["output_cap"], spec["secrets"])
        self.watch = Watch(link, children, scratch, spec, self.output)
        self.out = out_for(spec, order)
        self.staged = False  # `out` is a staging folder, and may exist
        self.payload = ""
        self.stdout = ""  # the previous step's

    def values(self) -> dict[str, str]:
        return values_for(self.spec, self.order, stdout=self.stdout, payload=self.payload)

    def task_env(self) -> dict[bytes, bytes]:
        env = self.spec["task_env"] | _MARK
        env[b"CRONBEAT_HEARTBEAT"] = encode(self.scratch.beat_file)
        if self.payload:
            env[b"CRONBEAT_PAYLOAD"] = encode(self.payload)
        return env

    def env(self) -> dict[bytes, bytes]:
        order = self.order
        try:
            item = os.fsencode(order["item"])
        except UnicodeError:
            item = encode(order["item"])
        return {
            **self.spec["env"],
            **self.task_env(),
            b"CRONBEAT_ITEM": item,
            b"CRONBEAT_OUT": os.fsencode(self.out),
            b"CRONBEAT_BATCH": b"%d" % order["batch"],
            b"CRONBEAT_ATTEMPT": b"%d" % order["attempt"],
            b"CRONBEAT_KEY": order["key"].encode(),
        }

    def execute(
        self,
        step: StepSpec,
        argv: list[str],
        *,
        stdin: str | None = None,
        sink: Callable[[bytes], None] | None = None,
    ) -> int:
        """Runs a program to its end, and gives its status. `sink` takes its standard output, uncapped."""
        redirect = [] if stdin is None else [(os.POSIX_SPAWN_OPEN, 0, stdin, os.O_RDONLY, 0)]
        child = self.children.spawn(argv, self.env(), self.spec["cwd"], redirect)
        self.output.sink = sink
        self.watch.follow(child)
        self.output.sink = None
        self.watch.finish(step["kill_grace"])
        return child.status or 0

    def warm_runner(self, key: Hashable) -> Child | None:
        """If there is none, this makes room for a new one."""
        runner = self.children.take(key)
        if runner and runner.status is None:
            return runner
        if not runner and len(self.children.warm) >= MOST_RUNNERS:
            runner = self.children.take(next(iter(self.children.warm)))
        if runner:
            runner.close()  # unread: what it printed while idle is no part of this attempt
            self.retire(runner)
        return None

    def retire(self, runner: Child) -> None:
        self.watch.child = runner
        self.watch.clear(grace=0.5, linger=1)

    def ask(self, runner: Child, request: Any, until: float = math.inf) -> Any:
        """The runner's reply, or None if it died."""
        assert runner.wire
        runner.wire.send(request)
        self.watch.follow(runner, until)
        return runner.replies.pop() if runner.replies else None

    def rest(self, key: Hashable, runner: Child) -> None:
        self.watch.child = None
        self.children.keep(key, runner)

    def tool(self, name: str, *arguments: Any, for_step: bool = False, until: float = math.inf) -> Any:
        """Calls one of `tools.TOOLS` in a child, which can be killed when a mount or a server hangs."""
        key = ("tools", for_step and self.spec["env_key"])
        runner = self.warm_runner(key)
        if not runner:
            env = _OWN_ENV | (self.spec["env"] if for_step else {}) | self.task_env()  # proxies, certificates
            runner = self.children.spawn_runner(boot.command("io_child.main"), env, "/")
        reply = self.ask(runner, (name, arguments), until)
        if reply is None:
            raise Failed("step.crashed", step=self.watch.label)
        self.rest(key, runner)
        result, reason, final = reply
        if reason:
            raise Failed(reason.pop("code"), final=final, **reason)
        return result

    def on_files(self, name: str, *arguments: Any, patience: float = 0, until: float = math.inf) -> Any:
        """A tool that works for the host, not for a step: only the heartbeat limits it, not the timeout."""
        watch = self.watch
        watch.label, watch.mode, watch.optional = f"cronbeat ({name})", "activity", False
        watch.patience = max(patience, self.spec["heartbeat_timeout"])
        timeout_at, watch.timeout_at = watch.timeout_at, math.inf
        try:
            return self.tool(name, *arguments, until=until)
        finally:
            watch.patience, watch.timeout_at = self.spec["heartbeat_timeout"], timeout_at

    def hold_until(self, start_at: float) -> None:
        while (left := start_at - time.time()) > 0:
            self.watch.wait(time.monotonic() + left)

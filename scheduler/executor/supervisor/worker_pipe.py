"""A host's end of its pipes to the worker, and the lease that comes through them."""

import math
import os
import time
from typing import Literal

from scheduler.executor.protocol import AttemptRequest
from scheduler.executor.spec import ExecutionSpec
from scheduler.executor.wire import Wire


class WorkerPipe(Wire):
    def __init__(self) -> None:
        super().__init__(os.dup(0), os.dup(1))
        nothing = os.open(os.devnull, os.O_RDWR)
        os.dup2(nothing, 0)  # which is every step's standard input
        os.dup2(nothing, 1)
        os.close(nothing)
        self.next: tuple[ExecutionSpec, AttemptRequest] | None = None
        self.stop_outcome: Literal["stopped", "lost"] | None = None  # why the attempt must end
        self.proceed = False
        self.exiting = False  # the host itself must end
        self.expires = math.inf  # when to start killing, on the monotonic clock that both processes share
        self.kill_grace = 0.0  # the most grace that a step gets then
        self._plans: dict[int, ExecutionSpec] = {}

    def read_messages(self) -> None:
        for verb, *rest in self.receive():
            if verb == "start":
                self.next = (self._plans[rest[0]], rest[1])
                self.expires, self.kill_grace = rest[2]
                self.stop_outcome, self.proceed = None, False
            elif verb == "renew":
                self.expires, self.kill_grace = rest[0]
            elif verb == "proceed":
                self.proceed = True
            elif verb == "stop":
                self.stop_outcome = self.stop_outcome or "stopped"
            elif verb == "plan":
                self._plans[rest[0]["id"]] = rest[0]
            elif verb == "forget":
                del self._plans[rest[0]]
        if self.ended or self.exiting:
            self.begin_exit()
        elif self.more_to_read:
            self.send(None)  # wakes the worker, which only waits to read, to write the rest

    def begin_exit(self) -> None:
        self.exiting, self.stop_outcome = True, "lost"

    def check_lease(self) -> None:
        if time.monotonic() >= self.expires:
            self.read_messages()  # if it is we who were frozen, the renewals are waiting in the pipe
            while self.more_to_read and not self.ended and time.monotonic() >= self.expires:
                self.more_to_read = False
                self.read_messages()
            if time.monotonic() >= self.expires:
                self.stop_outcome, self.expires = "lost", math.inf

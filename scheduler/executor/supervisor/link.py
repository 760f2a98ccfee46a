"""A host's end of its pipes to the worker, and the lease that comes through them."""

import math
import os
import time
from typing import Literal

from scheduler.executor.protocol import AttemptRequest
from scheduler.executor.spec import ExecutionSpec
from scheduler.executor.wire import Wire


class Link(Wire):
    def __init__(self) -> None:
        super().__init__(os.dup(0), os.dup(1))
        nothing = os.open(os.devnull, os.O_RDWR)
        os.dup2(nothing, 0)  # which is every step's standard input
        os.dup2(nothing, 1)
        os.close(nothing)
        self.next: tuple[ExecutionSpec, AttemptRequest] | None = None
        self.halt: Literal["stopped", "lost"] | None = None  # why the attempt must end
        self.proceed = False
        self.leaving = False  # the host itself must end
        self.expires = math.inf  # when to start killing, on the monotonic clock that both processes share
        self.hurry = 0.0  # the most grace that a step gets then
        self._plans: dict[int, ExecutionSpec] = {}

    def listen(self) -> None:
        for verb, *rest in self.receive():
            if verb == "start":
                self.next = (self._plans[rest[0]], rest[1])
                self.expires, self.hurry = rest[2]
                self.halt, self.proceed = None, False
            elif verb == "renew":
                self.expires, self.hurry = rest[0]
            elif verb == "proceed":
                self.proceed = True
            elif verb == "stop":
                self.halt = self.halt or "stopped"
            elif verb == "plan":
                self._plans[rest[0]["id"]] = rest[0]
            elif verb == "forget":
                del self._plans[rest[0]]
        if self.ended or self.leaving:
            self.leave()
        elif self.hungry:
            self.send(None)  # wakes the worker, which only waits to read, to write the rest

    def leave(self) -> None:
        self.leaving, self.halt = True, "lost"

    def check_lease(self) -> None:
        if time.monotonic() >= self.expires:
            self.listen()  # if it is we who were frozen, the renewals are waiting in the pipe
            while self.hungry and not self.ended and time.monotonic() >= self.expires:
                self.hungry = False
                self.listen()
            if time.monotonic() >= self.expires:
                self.halt, self.expires = "lost", math.inf

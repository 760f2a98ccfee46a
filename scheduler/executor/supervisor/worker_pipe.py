"""A supervisor's end of its pipes to the worker, and the lease and specs that come through them."""

import math
import os
import time
from typing import Any, Literal

from scheduler.executor.protocol import AttemptRequest, Report
from scheduler.executor.spec import MAX_CACHED_SPECS, ExecutionSpec
from scheduler.executor.wire import RESEND_SPEC, Wire, frame

SMALL_PAYLOAD = 64 * 1024  # bytes. A spec with a larger one is kept only while its attempts keep coming


class WorkerPipe(Wire):
    """Takes over standard input and output, and keeps what the worker has said through them.

    Specs are cached here, so that a batch sends its spec once. We may drop one at any time: if the
    worker then starts an attempt of it, we ask for it again.
    """

    def __init__(self) -> None:
        super().__init__(os.dup(0), os.dup(1))
        nothing = os.open(os.devnull, os.O_RDWR)
        os.dup2(nothing, 0)  # which is every step's standard input
        os.dup2(nothing, 1)
        os.close(nothing)
        self.stop_outcome: Literal["stopped", "lost"] | None = None  # set when the attempt must end
        self.proceed = False  # the worker has accepted the attempt's fingerprint
        self.exiting = False  # the supervisor itself must end
        self.expires = math.inf  # when to start killing, on the monotonic clock that both processes share
        self.kill_grace = 0.0  # the most grace that a step gets then
        self.large_spec_id: int | None = None  # the one cached spec that may have a large payload
        self.postponed_until = math.inf  # on the monotonic clock
        self._postponed: Report | None = None
        self._next: tuple[int, AttemptRequest] | None = None
        self._specs: dict[int, ExecutionSpec] = {}

    def send(self, message: Any) -> None:
        """Queue a message, behind the postponed report if there is one, and write what the pipe takes now."""
        if self._postponed:
            self._queue_postponed()
        super().send(message)

    def postpone(self, report: Report, seconds: float) -> None:
        """Keep a report until the next message, so that the worker wakes once. It may still change.

        Whoever waits must call `send_postponed` once `postponed_until` has passed.
        """
        self._postponed, self.postponed_until = report, time.monotonic() + seconds

    def send_postponed(self) -> None:
        self._queue_postponed()
        self.flush()

    def _queue_postponed(self) -> None:
        self.unsent += frame(self._postponed)
        self._postponed, self.postponed_until = None, math.inf

    def take_request(self) -> tuple[ExecutionSpec, AttemptRequest] | None:
        """Return the attempt to run next, or None if there is none or its spec has yet to arrive."""
        if self._next is None or self._next[0] not in self._specs:
            return None
        (spec_id, request), self._next = self._next, None
        return self._specs[spec_id], request

    def read_messages(self) -> None:
        """Read from the pipe once, and apply the messages that are complete."""
        for verb, *arguments in self.receive():
            if verb == "start":
                spec_id, request, (self.expires, self.kill_grace) = arguments
                self._start(spec_id, request)
            elif verb == "renew":
                self.expires, self.kill_grace = arguments[0]
            elif verb == "proceed":
                self.proceed = True
            elif verb == "stop":
                self.stop_outcome = self.stop_outcome or "stopped"
            elif verb == "spec":
                self._cache(arguments[0])
        if self.ended or self.exiting:
            self.begin_exit()
        elif self.more_to_read:
            self.send(None)  # wakes the worker, which only waits to read, to write the rest

    def drop_large_spec(self) -> None:
        """Free the cached spec that has a large payload, if there is one."""
        if self.large_spec_id is not None:
            self._specs.pop(self.large_spec_id, None)
            self.large_spec_id = None

    def begin_exit(self) -> None:
        """Have the running attempt end as lost, and the supervisor exit after it."""
        self.exiting, self.stop_outcome = True, "lost"

    def check_lease(self) -> None:
        """Mark the attempt as lost, unless its lease has been renewed. Call it once `expires` has passed."""
        self.read_messages()  # if it is we who were frozen, the renewals are waiting in the pipe
        while self.more_to_read and not self.ended and time.monotonic() >= self.expires:
            self.more_to_read = False
            self.read_messages()
        if time.monotonic() >= self.expires:
            self.stop_outcome, self.expires = "lost", math.inf

    def _start(self, spec_id: int, request: AttemptRequest) -> None:
        self._next = (spec_id, request)
        self.stop_outcome, self.proceed = None, False
        if spec_id != self.large_spec_id:
            self.drop_large_spec()
        if spec_id not in self._specs:
            self.send(RESEND_SPEC)

    def _cache(self, spec: ExecutionSpec) -> None:
        self.drop_large_spec()
        if len(self._specs) >= MAX_CACHED_SPECS:
            del self._specs[next(iter(self._specs))]
        self._specs[spec["id"]] = spec
        if len(spec["payload"] or b"") > SMALL_PAYLOAD:
            self.large_spec_id = spec["id"]

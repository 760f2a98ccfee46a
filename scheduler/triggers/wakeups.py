"""Has APScheduler wake the clock at each instant when some timer is due."""

from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime

from apscheduler.executors.debug import DebugExecutor
from apscheduler.jobstores.base import JobLookupError
from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.date import DateTrigger

from scheduler.log import log_bug
from scheduler.triggers.firings import Timer


class Wakeups:
    """Keeps one APScheduler job for each instant, however many timers are due then.

    A job for each timer would make the last of a thousand wait while APScheduler goes through the others.
    `wake` is called with the instant, in APScheduler's thread. Everything else is for one thread only.
    """

    def __init__(self, wake: Callable[[float], None]) -> None:
        self._wake = wake
        self._timers: dict[float, set[Timer]] = {}
        self._scheduler = BackgroundScheduler(
            timezone=UTC,
            executors={"default": DebugExecutor()},  # `wake` only adds to a queue, which needs no thread
            job_defaults={"misfire_grace_time": None},
        )

    def start(self) -> None:
        self._scheduler.start()

    def stop(self) -> None:
        if self._scheduler.running:
            self._scheduler.remove_all_jobs()  # its thread fails if a job runs while it shuts down
            self._scheduler.shutdown()

    def is_alive(self) -> bool:
        thread = getattr(self._scheduler, "_thread", None)
        return thread is not None and bool(thread.is_alive())

    def add(self, timer: Timer, after: float) -> None:
        """Ask to be woken when the timer is first due after this time, which may be at once."""
        try:
            due = timer.next(after + timer.lead)
            if due is None:
                return
            instant = due - timer.lead
            if instant not in self._timers:
                trigger = DateTrigger(datetime.fromtimestamp(instant, UTC), UTC)
                self._scheduler.add_job(
                    self._wake, trigger, (instant,), id=repr(instant), replace_existing=True
                )
                self._timers[instant] = set()
            self._timers[instant].add(timer)
            timer.next(due)  # the firing will ask for this, and the timer remembers it
        except Exception:
            log_bug("a schedule failed")

    def take(self, instant: float) -> set[Timer]:
        """Return the timers that are due at an instant that has come. Each must then be added again."""
        return self._timers.pop(instant, set())

    def keep_only(self, wanted: set[Timer]) -> None:
        """Forget every other timer."""
        for instant, timers in list(self._timers.items()):
            timers &= wanted
            if not timers:
                del self._timers[instant]
                with suppress(JobLookupError):  # it has just run
                    self._scheduler.remove_job(repr(instant))

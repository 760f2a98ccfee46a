"""Schedules that are due in most minutes of the day stay small."""

import tracemalloc

from scheduler.schedules import parse


def test_a_schedule_that_is_due_every_minute_takes_a_few_kilobytes():
    def read(second):
        return parse(f"{second} * * * * *", tz="UTC", anchor=0)

    read(0)
    tracemalloc.start()
    kept = [read(second) for second in range(1, 60)]
    size, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert [schedule.next(0) for schedule in kept] == list(range(1, 60))
    assert size / len(kept) < 5000

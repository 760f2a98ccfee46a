"""How late firings are."""

import shutil
import statistics
import time
from contextlib import closing
from datetime import UTC, datetime

from bench.harness import Line, interleaved, moment, p99, scratch, service
from bench.items import peer
from tests.world import Service, wait_for

JOBS, DUE = 10_000, 1000
IDLE_HOUR = (datetime.now(UTC).hour + 12) % 24  # of the jobs that are not due


def declared_jobs(due, distinct):
    at, toml = datetime.fromtimestamp(due, UTC), []
    for number in range(JOBS):
        schedule = f"{number % 4 // 2} {number % 50} {IDLE_HOUR} * * *"
        if number < DUE:
            # The same instant, and as many different days of the month beside it as it takes.
            days = [day for day in range(1, 29) if day != at.day]
            more = "".join(f",{day}" for bit, day in enumerate(days) if number >> bit & 1)
            schedule = f"{at.second} {at.minute} {at.hour} {f'{at.day}{more}' if distinct else '*'} * *"
        toml.append(
            f'[jobs.j{number}]\nschedule = "{schedule}"\nskill = "remind"\nparams = {{ text = "hi" }}'
        )
    return "\n".join(toml)


def lateness(home, distinct, lead):
    """Return the p99 to each firing's log line, which is made only after the commit.

    The jobs are due in `lead` seconds. If the service has not loaded them by then, it returns None.
    """
    due = int(time.time() + lead)

    def fired():
        return [line for line in running.log_lines() if line["event"] == "firing"]

    with scratch() as copy, closing(Service(shutil.copytree(home, copy / "home"))) as running:
        running.start(declared_jobs(due, distinct), TZ="UTC")
        if time.time() > due - 0.5:
            return None
        time.sleep(due + 0.7 - time.time())
        wait_for(lambda: len(fired()) >= DUE)
        lines = fired()
        running.kill(15)
    assert len({line["job"] for line in lines}) == len(lines) == DUE, "firings were doubled"
    return p99([moment(line["timestamp"]) + 0.001 - due for line in lines])  # stamps are cut to the ms


def burst(runs, distinct=False):
    lead = 7

    def ours():
        nonlocal lead
        while (late := lateness(home, distinct, lead)) is None:
            lead *= 1.5
        return late

    with scratch() as home:  # storing so many jobs is slow, so it is done once, and each run edits its own
        stored = Service(home)
        stored.declare(declared_jobs(time.time() + 3600, distinct))
        stored.json("status", TZ="UTC")
        us, stock = interleaved(runs, ours, lambda: peer("on_apscheduler.py", JOBS, DUE))
    text = f"p99 {us * 1000:.0f} ms, APScheduler {stock * 1000:.0f} ms: {stock / us:.1f}x lower, none dropped"
    goal = 3 if distinct else 10
    yield Line(f"{text} (goal {goal}x)", stock >= goal * us)


def distinct_burst(runs):
    return burst(runs, distinct=True)


def exact(runs):
    def late(option):
        toml = f"""
            [skills.stamp]
            steps = [{{ run = 'echo $(date +%s.%N) $CRONBEAT_SCHEDULED_AT >> stamps' }}]
            [jobs.stamp]
            schedule = "*/2 * * * * *"
            skill = "stamp"
            exact = {option}
        """
        with service(toml) as running:
            stamps = running.home / "stamps"
            wait_for(lambda: stamps.exists() and stamps.read_text().count("\n") > 5)
            pairs = [line.split() for line in stamps.read_text().splitlines()[1:]]
            return statistics.median(float(ran) - moment(due) for ran, due in pairs) * 1000

    on, off = interleaved(runs, lambda: late("true"), lambda: late("false"))
    yield Line(
        f"a shell step reads the clock {on:.1f} ms after its due time with exact, {off:.1f} ms without"
    )

"""How late firings are."""

import statistics
import time
from datetime import UTC, datetime

from bench.harness import Line, interleaved, moment, p99, service
from bench.items import peer
from tests.world import wait_for

JOBS, DUE = 10_000, 1000


def declared_jobs(due, distinct):
    at, toml = datetime.fromtimestamp(due, UTC), []
    for number in range(JOBS):
        schedule = f"{number % 4 // 2} {number % 50} {(at.hour + 12) % 24} * * *"
        if number < DUE:
            # The same instant, and as many different days of the month beside it as it takes.
            days = [day for day in range(1, 29) if day != at.day]
            more = "".join(f",{day}" for bit, day in enumerate(days) if number >> bit & 1)
            schedule = f"{at.second} {at.minute} {at.hour} {f'{at.day}{more}' if distinct else '*'} * *"
        toml.append(
            f'[jobs.j{number}]\nschedule = "{schedule}"\nskill = "remind"\nparams = {{ text = "hi" }}'
        )
    return "\n".join(toml)


def lateness(distinct, lead=8):
    """To each firing's log line, which is made only after the commit. `lead` is the time to load the jobs."""
    due = int(time.time()) + lead

    def fired():
        return [line for line in running.log_lines() if line["event"] == "firing"]

    with service(declared_jobs(due, distinct), TZ="UTC") as running:
        if time.time() < due - 1:
            time.sleep(due + 1 - time.time())
            wait_for(lambda: len(fired()) >= DUE)
            lines = fired()
            assert len({line["job"] for line in lines}) == len(lines) == DUE, "firings were doubled"
            return p99([moment(line["timestamp"]) + 0.001 - due for line in lines])  # cut to the ms
    return lateness(distinct, 2 * lead)


def burst(runs, distinct=False):
    us, stock = interleaved(runs, lambda: lateness(distinct), lambda: peer("on_apscheduler.py", JOBS, DUE))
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

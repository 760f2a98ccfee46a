"""How late firings are."""

import sqlite3
import statistics
import time
from contextlib import closing
from datetime import UTC, datetime
from functools import cache

from bench.harness import Line, interleaved, moment, p99, scratch, service
from bench.items import peer
from scheduler.schedules import fingerprint, parse
from tests.world import Service, wait_for

JOBS, DUE = 10_000, 1000


def schedules(due, distinct):
    """Yield a schedule for each job. The first `DUE` of them are due together."""
    at = datetime.fromtimestamp(due, UTC)
    days = [day for day in range(1, 29) if day != at.day]
    for number in range(DUE):
        # The same instant, and as many different days of the month beside it as it takes.
        more = "".join(f",{day}" for bit, day in enumerate(days) if number >> bit & 1)
        yield f"{at.second} {at.minute} {at.hour} {f'{at.day}{more}' if distinct else '*'} * *"
    for number in range(DUE, JOBS):
        yield f"{number % 4 // 2} {number % 50} {(at.hour + 12) % 24} * * *"


def store_jobs(home, texts):
    """Replace the home's one job by a copy for each schedule. Commands would take most of the run."""
    reading = cache(lambda text: fingerprint(parse(text, tz="UTC", anchor=0)))
    with closing(sqlite3.connect(home / "cronbeat.db")) as stored, stored:
        stored.row_factory = sqlite3.Row
        model = dict(stored.execute("DELETE FROM job RETURNING *").fetchall()[0])
        rows = (
            model | {"id": n, "name": f"j{n}", "key": f"j{n}", "schedule": text, "reading": reading(text)}
            for n, text in enumerate(texts, 1)
        )
        stored.executemany(f"INSERT INTO job VALUES ({', '.join(f':{column}' for column in model)})", rows)


def lateness(distinct, lead):
    """Return the p99 to each firing's log line, which is made only after the commit.

    The jobs are due in `lead` seconds. If the service has not loaded them by then, it returns None.
    """

    def fired():
        return [line for line in running.log_lines() if line["event"] == "firing"]

    with scratch() as home, closing(Service(home)) as running:
        running.env["TZ"] = "UTC"
        running.json("add", "model", "manual", "remind", "text=hi")
        due = int(time.time() + lead)
        store_jobs(home, schedules(due, distinct))
        running.start()
        if time.time() > due - 0.5:
            return None
        time.sleep(due + 0.7 - time.time())
        wait_for(lambda: len(fired()) >= DUE)
        lines = fired()
        running.kill(15)
    assert len({line["job"] for line in lines}) == len(lines) == DUE, "firings were doubled"
    return p99([moment(line["timestamp"]) + 0.001 - due for line in lines])  # stamps are cut to the ms


def burst(runs, distinct=False):
    lead = 6

    def ours():
        nonlocal lead
        while (late := lateness(distinct, lead)) is None:
            lead *= 1.5
        return late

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

"""How long the dashboard's pages take to answer in a large installation."""

import sqlite3
import statistics
import time
import urllib.request
from contextlib import closing

from bench.harness import Line, service
from tests.world import TOKEN, wait_for

GOAL = 300  # milliseconds
SKILLS = '[skills.report]\nparams = { client = "" }\nsteps = [{ run = ["true"] }]\n'
JOB_PAGES = (
    "/",
    "/?q=report-12",
    "/?show=failed",
    "/?page=100",
    "/jobs/report-7",
    "/jobs/report-7/edit",
    "/add",
)


def milliseconds(running, path, runs):
    """The median time for a page, after one request that loads its template."""
    request = urllib.request.Request(running.url + path, headers={"Authorization": f"Bearer {TOKEN}"})
    times = []
    for _ in range(runs + 1):
        began = time.perf_counter()
        with urllib.request.urlopen(request, timeout=60) as response:
            response.read()
        times.append(1000 * (time.perf_counter() - began))
    return statistics.median(times[1:])


def is_healthy(running):
    try:
        return running.get("/healthz")
    except OSError:
        return False


def with_jobs(count, runs):
    """The time for each page, with jobs at different times of day that each have 20 days of history."""
    with service(SKILLS) as running:
        running.kill(15)
        now = time.time()
        jobs = (
            (f"report-{n}", f"{n % 60} {n // 60 % 24} * * *", f'{{"client": "{n}"}}', now)
            for n in range(count)
        )
        tasks = (
            (1 + n, "failed" if (n + day) % 97 == 0 else "succeeded", now - 86400 * (day + n / count) - 60)
            for day in reversed(range(20))
            for n in range(count)
        )
        with closing(sqlite3.connect(running.home / "cronbeat.db")) as stored, stored:
            stored.executemany(
                "INSERT INTO job (name, key, kind, origin, schedule, skill, params, options, chats, mounts,"
                " anchor, cursor, created_at)"
                " VALUES (?1, ?1, 'skill', 'chat', ?2, 'report', ?3, '{}', '[]', '{}', ?4, ?4, ?4)",
                jobs,
            )
            stored.executemany(
                'INSERT INTO task (job_id, status, "trigger", dispatch_id, scheduled_at, created_at,'
                " started_at, finished_at, total, done)"
                " VALUES (?1, ?2, 'clock', 'old', ?3, ?3, ?3, ?3 + 30, 1, 1)",
                tasks,
            )
        running.process = running.spawn("serve")
        wait_for(lambda: is_healthy(running), 300)  # the clock reads every schedule first
        return {path: milliseconds(running, path, runs) for path in JOB_PAGES}


def at_two_sizes(measure, small, large, unit, runs):
    """A line for each page that `measure` times, with its time at the large size against the small."""
    few, many = measure(small, runs), measure(large, runs)
    for path, took in many.items():
        text = f"{path}: {took:.0f} ms with {large:,} {unit}, {took / few[path]:.1f}x that with {small}"
        yield Line(f"{text} (goal {GOAL} ms)", took <= GOAL)


def job_pages(runs):
    return at_two_sizes(with_jobs, 50, 5000, "jobs", runs)

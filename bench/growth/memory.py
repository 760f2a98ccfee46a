"""The memory of the real service, with many schedules that are each due every minute."""

import time

from bench.growth.site import SKILLS, new_site
from bench.harness import Line, megabytes
from storage import jobs
from storage.db import database
from storage.models import Task
from tests.world import Service

JOBS, MOST_MEGABYTES = 5000, 150


def every_minute(seconds=15):
    """No two schedules are equal: they differ in their second, an hour that they skip, or their last year."""
    with new_site() as site:
        soon = time.gmtime(site.now + 6 * 3600).tm_hour
        with database.transaction():
            for number in range(JOBS):
                hours = ",".join(str(hour) for hour in range(24) if hour != (soon + number // 60 % 12) % 24)
                schedule = f"{number % 60} * {hours} * * ? 2000-{2090 + number // 720}"
                jobs.create(
                    f"job-{number}", site.now, schedule=schedule, skill="remind", params={"text": "hi"}
                )
        running = Service(site.home)
        try:
            running.start(SKILLS, TZ="UTC")
            most, end = 0, time.monotonic() + seconds
            while time.monotonic() < end:
                most = max(most, megabytes(running))
                time.sleep(0.5)
        finally:
            running.close()
        fired = Task.select().count()
    assert fired
    text = (
        f"{JOBS:,} every-minute schedules take {most:.0f} MB over {fired:,} firings (goal {MOST_MEGABYTES})"
    )
    return Line(text, most <= MOST_MEGABYTES)

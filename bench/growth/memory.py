"""The memory of the real service, with many schedules that are each due every minute."""

import time

from bench.growth.site import new_site
from bench.harness import Line, megabytes
from storage import jobs
from storage.db import database
from storage.models import Task
from tests.world import Service, wait_for

JOBS, MOST_MEGABYTES = 5000, 150


def every_minute(seconds=60):
    """No two schedules are equal: they differ in their second, an hour that they skip, or their zone."""
    with new_site() as site:
        with database.transaction():
            for number in range(JOBS):
                hours = ",".join(str(hour) for hour in range(24) if hour != number // 60 % 24)
                reminder = {"skill": "remind", "params": {"text": "hello"}}
                options = {"tz": f"Etc/GMT-{1 + number // 1440}"}
                schedule = f"{number % 60} * {hours} * * *"
                jobs.create(f"job-{number}", site.now, schedule=schedule, options=options, **reminder)
        running = Service(site.home)
        try:
            running.process = running.spawn("serve", CRONBEAT_PORT="0")
            wait_for(lambda: Task.select().exists(), timeout=600)
            most, end = 0, time.monotonic() + seconds
            while time.monotonic() < end:
                most = max(most, megabytes(running))
                time.sleep(0.5)
        finally:
            running.close()
        fired = Task.select().count()
    text = (
        f"{JOBS:,} every-minute schedules take {most:.0f} MB over {fired:,} firings (goal {MOST_MEGABYTES})"
    )
    have_fired = fired >= 0.9 * JOBS  # about one in 24 is in the hour that it skips
    return Line(text, most <= MOST_MEGABYTES and have_fired)

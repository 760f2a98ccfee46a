"""Prints stock APScheduler's p99 lateness in seconds, to the start of the job, which stores nothing."""

import asyncio
import sys
import time
from datetime import UTC, datetime

from apscheduler.schedulers.asyncio import AsyncIOScheduler
from apscheduler.triggers.cron import CronTrigger


async def main(jobs, due_together):
    due = int(time.time()) + 8
    at, late = datetime.fromtimestamp(due, UTC), []

    async def body():
        late.append(time.time() - due)

    scheduler = AsyncIOScheduler(timezone=UTC, job_defaults={"misfire_grace_time": None})
    for number in range(jobs):
        times = {"hour": (at.hour + 12) % 24, "minute": number % 50, "second": number % 4 // 2}
        if number < due_together:
            times = {"hour": at.hour, "minute": at.minute, "second": at.second}
        scheduler.add_job(body, CronTrigger(**times, timezone=UTC))
    scheduler.start()
    assert time.time() < due, "loading the jobs took too long"
    while len(late) < due_together:
        await asyncio.sleep(0.5)
    print(sorted(late)[int(len(late) * 0.99) - 1])


asyncio.run(main(int(sys.argv[1]), int(sys.argv[2])))

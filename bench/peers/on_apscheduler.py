"""Prints stock APScheduler's p99 lateness in seconds, to the start of the job, which stores nothing."""

import asyncio
import sys
import time
from datetime import UTC, datetime

from apscheduler.schedulers.asyncio import AsyncIOScheduler
from apscheduler.triggers.cron import CronTrigger


async def main(jobs, due_together):
    late = []

    async def body():
        late.append(time.time() - due)

    scheduler = AsyncIOScheduler(timezone=UTC, job_defaults={"misfire_grace_time": None})
    scheduler.start(paused=True)
    began = time.time()
    for number in range(due_together, jobs):
        times = {"hour": (datetime.now(UTC).hour + 12) % 24, "minute": number % 50, "second": number % 4 // 2}
        scheduler.add_job(body, CronTrigger(**times, timezone=UTC))
    due = int(time.time() + 2 + (time.time() - began) / 2)  # on a slow machine, the rest takes longer too
    at = datetime.fromtimestamp(due, UTC)
    for _ in range(due_together):
        scheduler.add_job(body, CronTrigger(hour=at.hour, minute=at.minute, second=at.second, timezone=UTC))
    scheduler.resume()
    assert time.time() < due, "loading the jobs took too long"
    while len(late) < due_together:
        await asyncio.sleep(0.5)
    print(sorted(late)[int(len(late) * 0.99) - 1])


asyncio.run(main(int(sys.argv[1]), int(sys.argv[2])))

"""Prints procrastinate's no-op jobs a second, from a bulk enqueue to the last result, four at a time."""

import asyncio
import logging
import sys
import time

import procrastinate

logging.disable(logging.WARNING)  # it warns of an app in the main module, which is harmless here
app = procrastinate.App(connector=procrastinate.PsycopgConnector(conninfo=sys.argv[2]))


@app.task(name="noop")
async def noop(item):
    pass


async def main(count):
    async with app.open_async():
        await app.schema_manager.apply_schema_async()
        for size in (100, count):  # the first lot warms the pool
            began = time.perf_counter()
            await noop.batch_defer_async(*({"item": number} for number in range(size)))
            await app.run_worker_async(concurrency=4, wait=False, install_signal_handlers=False)
        seconds = time.perf_counter() - began
        assert len(list(await app.job_manager.list_jobs_async(status="succeeded"))) == count + 100
    print(count / seconds)


asyncio.run(main(int(sys.argv[1])))

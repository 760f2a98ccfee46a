"""Prints huey's no-op tasks a second on SQLite, from the first enqueue to the last stored result."""

import os
import subprocess
import sys
import time

from huey import SqliteHuey

huey = SqliteHuey(filename="huey.db", fsync=True)  # synchronous=FULL, with WAL


@huey.task()
def noop(item):
    return item  # huey stores no result for None


def main(count):
    options = ["-w4", "-kprocess", "-d0.01", "-m0.01", "--no-periodic", "--quiet"]
    command = [sys.executable, "-m", "huey.bin.huey_consumer", "on_huey.huey", *options]
    consumer = subprocess.Popen(command, env=os.environ | {"PYTHONPATH": os.path.dirname(__file__)})
    try:
        for result in [noop(n) for n in range(1, 101)]:
            result.get(blocking=True, timeout=30)
        began = time.perf_counter()
        for number in range(1, count + 1):
            noop(number)
        while huey.result_count() < count:
            time.sleep(0.05)
        print(count / (time.perf_counter() - began))
    finally:
        consumer.send_signal(2)
        consumer.wait()


if __name__ == "__main__":
    import on_huey  # tasks are known by their module's name

    on_huey.main(int(sys.argv[1]))

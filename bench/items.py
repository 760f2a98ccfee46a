"""How many items a second the pipeline finishes."""

import subprocess
import sys
from functools import partial
from pathlib import Path

from bench.harness import PEERS, Line, interleaved, program, run_job, scratch, seconds_of, service
from tests.postgres import Cluster

NOOP = {"noop.py": "def noop(item):\n    pass\n"}


def skill(step):
    return f"""
        [skills.many]
        params = {{ count = 1 }}
        source = {{ command = ["seq", "-f", "%.0f", "{{count}}"] }}
        steps = [{step}]
        [jobs.many]
        schedule = "manual"
        skill = "many"
        hook_params = ["count"]
    """


PYTHON = skill('{ python = "noop:noop" }')


def ours(toml, count, **env):
    with service(toml, NOOP, **env) as running:
        run_job(running, "many", 100, count=100)  # the peers' workers are warm too
        return count / run_job(running, "many", count, count=count)


def peer(script, *arguments):
    with scratch() as folder:
        command = [sys.executable, PEERS / script, *map(str, arguments)]
        return float(subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE).stdout)


def python_items(runs):
    for count, goal in ((4000, 3), (20_000, 2)):  # huey slows down as its queue grows
        us, huey = interleaved(runs, partial(ours, PYTHON, count), partial(peer, "on_huey.py", count))
        text = f"{count:,} items at {us:,.0f}/s, huey {huey:,.0f}: {us / huey:.2f}x (goal {goal}x)"
        yield Line(text, us >= goal * huey)


def commands(runs, count=5000):
    numbers = "".join(f"{n}\n" for n in range(count)).encode()

    def tool(*command):
        with scratch() as folder:
            return count / seconds_of(*command, input=numbers, cwd=folder)

    us, parallel, xargs = interleaved(
        runs,
        lambda: ours(skill('{ run = ["true", "{item}"] }'), count),
        lambda: tool(program("parallel"), "--will-cite", "-j4", "--joblog", "log", "true"),
        lambda: tool("xargs", "-P4", "-n1", "true"),
    )
    yield Line(
        f"{us:,.0f}/s, parallel {parallel:,.0f}: {us / parallel:.2f}x (goal 3.5x)", us >= 3.5 * parallel
    )
    yield Line(f"{us:,.0f}/s, xargs {xargs:,.0f}: {us / xargs:.2f}x (goal 0.55x)", us >= 0.55 * xargs)


def on_postgres(runs, count=10_000):
    with Cluster(durable=True) as cluster:
        us, other = interleaved(
            runs,
            lambda: ours(PYTHON, count, CRONBEAT_DATABASE_URL=cluster.new_database()),
            lambda: peer("on_procrastinate.py", count // 4, cluster.new_database()),
        )
    yield Line(f"{us:,.0f} items/s, procrastinate {other:,.0f}: {us / other:.2f}x (goal 5x)", us >= 5 * other)


def scale(_runs):
    """Once, since it takes minutes. The small size runs before and after the large one."""

    def measure(count):
        with service(PYTHON, NOOP) as running:
            cost = run_job(running, "many", count, count=count) / count
            status = Path(f"/proc/{running.process.pid}/status").read_text()
            return cost * 1e6, int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6

    (before, peak), (large, large_peak), (after, _) = map(measure, (100_000, 1_000_000, 100_000))
    small = (before + after) / 2
    growth = f"{small:.0f} us an item at 100,000, {large:.0f} at 1,000,000: {large / small:.2f}x (goal 1.25x)"
    yield Line(growth, large <= 1.25 * small)
    yield Line(f"peak memory {peak:.0f} MB, then {large_peak:.0f} MB (goal: flat)", large_peak <= 1.1 * peak)

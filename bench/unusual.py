"""How often `unusual` is wrong, on simulated histories. No real job's figures are in them.

The thresholds were chosen on seeds below 1,000, and the benchmark reports on others.
"""

import math
import random
from collections import Counter
from datetime import UTC, datetime

from bench.harness import Line
from scheduler.unusual import rule, silence
from scheduler.unusual.samples import DAY, LEAST_HISTORY, MEMORY, RECENT, Sample, is_kept_longer

START = datetime(2026, 1, 5, 2, tzinfo=UTC).timestamp()
HOLIDAYS = {*range(41, 50), 91, *range(116, 121), 165, *range(269, 276)}  # days after the start
REPORTED_SEEDS = range(5000, 5040)


def is_weekend(at):
    return datetime.fromtimestamp(at, UTC).weekday() >= 5


def is_day_off(at):
    return is_weekend(at) or (at - START) // DAY in HOLIDAYS


def noise(rng, sigma):
    """A factor with heavy tails: its logarithm has Student's t distribution, with 4 degrees of freedom."""
    return math.exp(sigma * rng.gauss(0, 1) / math.sqrt(rng.gammavariate(2, 2) / 4))


def sample(at, seconds, bytes_out, items=None, bytes_in=0):
    return Sample(at, None, is_weekend(at), seconds, items, int(bytes_in), int(bytes_out))


def days(count):
    return [START + day * DAY for day in range(count)]


def backup(rng, count):
    """Steady in size, and growing by up to 3% a day."""
    size, growth = 10 ** rng.uniform(6, 10), rng.uniform(1, 1.03)
    sigma, time_sigma = rng.uniform(0.005, 0.1), rng.uniform(0.05, 0.35)
    for at in days(count):
        size *= growth
        yield at, sample(at, (5 + size / 5e6) * noise(rng, time_sigma), size * noise(rng, sigma))


def weekly_full(rng, count):
    """Small each night, and 10 to 40 times as large on Sundays."""
    size, full, sigma = 10 ** rng.uniform(7, 9), rng.uniform(10, 40), rng.uniform(0.05, 0.2)
    for day, at in enumerate(days(count)):
        today = size * (full if day % 7 == 6 else 1) * noise(rng, sigma)
        yield at, sample(at, (5 + today / 5e6) * noise(rng, 0.2), today)


def report(rng, count):
    """Follows the business: up to 20 times smaller on days off, with slow growth."""
    size, quiet, sigma = 10 ** rng.uniform(6, 8), rng.uniform(1, 20), rng.uniform(0.05, 0.25)
    growth = rng.uniform(1, 1.01)
    for at in days(count):
        size *= growth
        today = size / (quiet if is_day_off(at) else 1) * noise(rng, sigma)
        yield at, sample(at, (20 + today / 1e5) * noise(rng, 0.25), today)


def hourly(rng, count):
    """Runs each hour, and has up to three times as much to do by day as by night."""
    size, swing, sigma = 10 ** rng.uniform(6, 8), rng.uniform(0, 0.55), rng.uniform(0.05, 0.15)
    for hour in range(count):
        at = START + hour * 3600
        now = size * math.exp(swing * math.sin(hour * math.tau / 24)) * noise(rng, sigma)
        yield at, sample(at, (10 + now / 1e6) * noise(rng, 0.3), now)


def batch(rng, count, output_of):
    """Files of very mixed sizes. Up to 30% of nights are empty, and days off have few files or none."""
    rate, empty, rests = rng.uniform(3, 40), rng.uniform(0, 0.3), rng.choice([0, 0.2, 1])
    for at in days(count):
        rate *= 1.002
        items = round(rate * (rests if is_day_off(at) else 1) * noise(rng, 0.3))
        if not items or rng.random() < empty:
            yield at, None
            continue
        sizes = [rng.lognormvariate(18, 1) for _ in range(min(items, 500))]
        seconds = sum(2 + size / 2e6 * noise(rng, 0.2) for size in sizes) * noise(rng, 0.2)
        yield at, sample(at, seconds, sum(map(output_of, sizes)), len(sizes), sum(sizes))


def transcoding(rng, count):
    return batch(rng, count, lambda size: 0.4 * size * noise(rng, 0.2))


def thumbnails(rng, count):
    return batch(rng, count, lambda size: 60_000 * noise(rng, 0.2))


def erratic(rng, count):
    """Its output often doubles or halves from one day to the next. It is outside the goal."""
    for at in days(count):
        yield at, sample(at, 60 * noise(rng, 0.5), 1e7 * noise(rng, 0.5))


KINDS = (backup, weekly_full, report, hourly, transcoding, thumbnails)


def replay(history, rng):
    """Count the alerts of a healthy history. One task in five is also judged with a tenth of its output."""
    counts, recent, older = Counter(), [], []
    has_idled = silence_reported = False
    for at, new in history:
        counts["tasks"] += 1
        if new is None:
            if recent and not silence_reported:
                silence_reported = silence.has_stopped(
                    [each for each, _ in older + recent],
                    recent[-1][0].at,
                    at,
                    is_often_idle=has_idled,
                    is_weekend=is_weekend,
                    is_day_off=is_day_off,
                )
                counts["false"] += silence_reported
            continue
        samples, older_samples = [each for each, _ in recent], [each for each, _ in older]
        if samples and not silence_reported:
            new = new._replace(gap=at - samples[-1].at)
        has_idled = has_idled or counts["tasks"] > counts["worked"] + 1
        counts["worked"] += 1
        silence_reported = False
        if len(samples) >= LEAST_HISTORY and rng.random() < 0.2:
            fallen = new._replace(bytes_out=new.bytes_out // 10)
            counts["falls"] += 1
            counts["caught"] += rule.judge(fallen, samples, older_samples.copy, is_day_off).is_news
        verdict = rule.judge(new, samples, older_samples.copy, is_day_off)
        counts["false"] += verdict.is_news
        recent.append((verdict.sample, is_kept_longer(verdict.sample, samples[-1] if samples else None)))
        older = [(each, keep) for each, keep in older + recent[:-RECENT] if keep and each.at > at - MEMORY]
        recent = recent[-RECENT:]
    return counts


def simulate(kind, seeds, tasks=365):
    counts = Counter()
    for seed in seeds:
        rng = random.Random(f"{kind.__name__}-{seed}")
        counts += replay(list(kind(rng, tasks)), rng)
    return counts


def describe(counts):
    false, caught = 1000 * counts["false"] / counts["tasks"], 100 * counts["caught"] / counts["falls"]
    return (
        f"{false:.2f} false alerts in 1,000 tasks ({counts['false']} in {counts['tasks']:,}),"
        f" {caught:.1f}% of {counts['falls']:,} tenfold falls caught"
    )


def accuracy(runs, seeds=REPORTED_SEEDS):
    total = Counter()
    for kind in KINDS:
        counts = simulate(kind, seeds)
        total += counts
        yield Line(f"simulated, {kind.__name__}: {describe(counts)}", None)
    met = total["false"] < total["tasks"] / 1000 and total["caught"] >= 0.95 * total["falls"]
    yield Line(f"simulated, all of those: {describe(total)} (goals: under 1, and 95%)", met)
    yield Line(f"simulated, erratic: {describe(simulate(erratic, seeds))}", None)

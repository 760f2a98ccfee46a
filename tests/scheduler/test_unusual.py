"""The rule for `unusual`, as a pure function."""

import pytest

from bench import unusual as simulation
from bench.unusual import START, is_weekend
from scheduler.unusual import rule, silence
from scheduler.unusual.samples import DAY, RECENT, Sample

MB, GB = 1 << 20, 1 << 30


class Job:
    """Runs each day from a Monday, and remembers what the scheduler would."""

    def __init__(self, every=DAY):
        self.samples, self.at, self.every = [], START, every

    def run(self, size=GB, seconds=360, items=None, bytes_in=0, is_day_off=None, **more):
        sample = Sample(self.at, self.every, is_weekend(self.at), seconds, items, bytes_in, size, **more)
        older, recent = self.samples[:-RECENT], self.samples[-RECENT:]
        verdict = rule.judge(sample, recent, older.copy, is_day_off)
        self.samples.append(verdict.sample)
        self.at += self.every
        return verdict

    def runs(self, count, **figures):
        """Return how many of them alert."""
        return sum(self.run(**figures).is_news for _ in range(count))

    def call_last_normal(self):
        self.samples[-1] = self.samples[-1]._replace(is_taught=True)


def settled(count=8, **figures):
    job = Job()
    assert job.runs(count, **figures) == 0
    return job


def found(verdict):
    return {(finding.measure, "more" if finding.distance > 0 else "less") for finding in verdict.unusual}


def test_an_emptied_backup_is_news_from_the_eighth_task_on():
    assert not settled(6).run(2048, 4).unusual
    verdict = settled(7).run(2048, 4)
    assert verdict.is_news and found(verdict) == {("output", "less"), ("seconds", "less")}
    assert verdict.usual == pytest.approx({"output": GB, "seconds": 360})


@pytest.mark.parametrize(
    ("usual", "now", "expected"),
    [
        ({}, {"size": GB // 10}, {("output", "less")}),
        ({}, {"size": 0}, {("output", "less")}),
        ({}, {"size": 10 * GB}, {("output", "more")}),
        ({}, {"seconds": 3600}, {("seconds", "more")}),
        ({}, {"size": GB // 2, "seconds": 1000}, set()),
        ({"size": 900, "seconds": 0.1}, {"size": 0, "seconds": 20}, set()),
        ({"size": 100, "seconds": 20}, {"size": 50_000, "seconds": 0.1}, set()),
        ({"size": None}, {"size": None, "seconds": 2}, {("seconds", "less")}),
    ],
)
def test_a_difference_must_pass_a_factor_and_a_floor(usual, now, expected):
    assert found(settled(**usual).run(**now)) == expected


@pytest.mark.parametrize("growth", [0.9, 1.05, 1.3, 2])
def test_steady_growth_is_usual_and_hides_no_fall(growth):
    job = Job()
    assert not any(job.run(int(GB * growth**day)).unusual for day in range(30))
    assert job.run(int(GB * growth**30 / 10)).is_news


def test_a_lasting_change_alerts_once_and_becomes_the_baseline():
    job = settled(21)
    verdicts = [job.run(50 * MB) for _ in range(9)]
    assert [each.is_news for each in verdicts] == [True] + [False] * 8
    assert [bool(each.unusual) for each in verdicts] == [True] * 7 + [False] * 2
    assert job.run(5 * MB).is_news


def test_a_change_that_gets_much_worse_alerts_again():
    job = settled()
    assert [job.run(size).is_news for size in (100 * MB, 100 * MB, 2048, 0)] == [True, False, True, False]


def test_one_bad_task_does_not_excuse_the_next_unless_someone_calls_it_normal():
    job = settled()
    assert job.run(2048).is_news and job.runs(2) == 0 and job.run(2048).is_news
    job.call_last_normal()
    assert job.runs(60) == 0 and not job.run(1000).unusual
    assert job.run(20 * GB).is_news


def test_a_small_first_task_hides_nothing():
    job = Job()
    job.run(100)
    assert job.runs(8) == 0 and job.run(100).is_news


def test_a_retried_task_is_judged_and_stays_out_of_the_baseline():
    job = Job()
    job.runs(10, size=MB, in_baseline=False)
    assert job.runs(7) == 0 and job.run(MB, in_baseline=False).is_news


def test_days_off_are_compared_with_days_off_and_a_holiday_is_one():
    job = Job()
    assert not any(job.run(MB if is_weekend(job.at) else 30 * MB).unusual for _ in range(22))
    assert not job.run(MB, is_day_off=lambda at: True).unusual
    assert job.run(MB, is_day_off=lambda at: False).is_news


def test_a_weekly_full_backup_is_usual_and_one_that_is_not_full_is_not():
    job = Job()
    assert not any(job.run(30 * GB if day % 7 == 2 else GB).unusual for day in range(30))
    assert job.run(GB).is_news


def test_a_monthly_peak_alerts_only_the_first_time():
    job = Job()
    assert [day for day in range(130) if job.run(50 * GB if day % 30 == 15 else GB).is_news] == [15]


def test_a_batch_is_measured_against_its_input():
    job = Job()
    for megabytes in (900, 50, 4000, 300, 120, 2500, 700, 30, 20_000):
        assert not job.run(megabytes * MB // 2, megabytes, 10, megabytes * MB).unusual
    assert found(job.run(50 * MB, 1000, 10, 1000 * MB)) == {("output", "less")}


def test_output_that_does_not_follow_the_input_is_measured_by_the_item():
    job = Job()
    for megabytes in (900, 50, 4000, 300, 120, 2500, 700, 90_000):
        assert not job.run(MB, 100, 10, megabytes * MB).unusual
    assert job.run(MB // 10, 100, 10, 30 * MB).is_news


def test_few_items_are_unusual_unless_they_had_little_time_to_gather():
    figures = {"size": 2 * MB, "seconds": 2, "items": 2}
    usual = {"size": 100 * MB, "seconds": 100, "items": 100}
    assert found(settled(**usual).run(**figures)) == {("items", "less")}
    job = settled(**usual)
    job.at -= 0.95 * DAY
    assert not job.run(**figures).unusual


def first_silent_day(days, *, holidays=(), is_often_idle=True):
    """Return after how many days without files a job alerts that had them on these days."""
    times = [START + day * DAY for day in days]
    arrivals = [
        Sample(at, at - before, is_weekend(at), 1, 5, 0, 0)
        for before, at in zip([times[0], *times], times, strict=False)
    ]

    def is_day_off(at):
        return is_weekend(at) or (at - START) // DAY in holidays

    rules = {"is_often_idle": is_often_idle, "is_weekend": is_weekend, "is_day_off": is_day_off}
    stopped = (n for n in range(60) if silence.has_stopped(arrivals, times[-1], times[-1] + n * DAY, **rules))
    return next(stopped, None)


def test_files_have_stopped_after_a_silence_far_longer_than_any_before():
    workdays = [day for day in range(40) if day % 7 < 5]  # the last is a Friday
    assert first_silent_day(range(40)) == 3
    assert first_silent_day(range(0, 120, 3)) == 9
    assert first_silent_day(workdays) == 5
    assert first_silent_day(workdays, holidays=range(42, 47)) == 12
    assert first_silent_day(range(6)) is None
    assert first_silent_day([minute / 1440 for minute in range(30)]) is None  # one burst is no habit


@pytest.mark.slow
def test_simulated_histories_meet_the_goals():
    """A small form of `python -m bench unusual`, on seeds of its own."""
    counts = [simulation.simulate(kind, range(2000, 2004), tasks=150) for kind in simulation.KINDS]
    total = sum(counts, start=type(counts[0])())
    assert total["tasks"] == 3600 and total["falls"] > 500
    assert total["false"] < total["tasks"] / 1000
    assert total["caught"] >= 0.95 * total["falls"]

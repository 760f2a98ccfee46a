"""The forecast as a pure function."""

import random

import pytest

from scheduler.lifecycle.forecast import (
    Dropping,
    OpenItem,
    Room,
    Sample,
    Speed,
    Work,
    forecast,
    learn,
    least_dropping,
)

MINUTE = Speed.given(60)


def files(*sizes):
    return Work([OpenItem(number, size) for number, size in enumerate(sizes, 1)])


def seconds(speed, work, at_once=1, **room):
    return forecast(speed, work, Room(at_once, **room)).seconds


def test_there_is_no_forecast_without_data():
    assert learn([], []) is None
    assert learn([Sample(0)]) is None


@pytest.mark.parametrize(
    ("samples", "expected"),
    [
        ([(10, 100), (20, 200)], 100),  # in proportion
        ([(15, 100), (25, 200), (45, 400)], 105),  # and with a fixed part
        ([(10, 100), (11, 900), (9, 400), (10, 50)], 10),  # size says nothing
        ([(10, 100), (30, None)], 20),
        ([(10, 0), (30, 0)], 20),
    ],
)
def test_size_is_used_only_where_it_predicts_better(samples, expected):
    assert seconds(learn([Sample(*each) for each in samples]), files(1000)) == pytest.approx(expected)


def test_a_tasks_own_items_take_over_from_its_history():
    history = [Sample(size / 10, size) for size in (100, 200, 300)]
    found = [seconds(learn([Sample(20, 100)] * count, history), files(100)) for count in (0, 1, 3, 5)]
    assert found == pytest.approx([10, 15, 17.5, 20])


@pytest.mark.parametrize(
    ("count", "at_once", "minutes"), [(8, 4, 2), (9, 4, 3), (2, 4, 1), (10**6, 4, 250_000)]
)
def test_items_share_the_slots_but_one_item_cannot_be_split(count, at_once, minutes):
    assert seconds(MINUTE, Work(more=count), at_once) == minutes * 60


def test_running_items_and_backoffs_count_for_what_they_have_left():
    assert seconds(MINUTE, Work([OpenItem(1, spent=40, is_running=True), OpenItem(2)])) == 80
    assert seconds(MINUTE, Work([OpenItem(1, spent=600, is_running=True)])) == 60
    assert seconds(MINUTE, Work([OpenItem(1), OpenItem(2, wait=900)], other_stages=5)) == 965


def test_a_resource_sets_the_pace_only_for_the_time_that_it_is_held():
    def with_gpu_for(held):
        return forecast(learn([Sample(60, held={"gpu": held})]), Work(more=40), Room(4, {"gpu": 1}))

    assert (with_gpu_for(30).seconds, with_gpu_for(30).limited_by) == (40 * 30 + 30, "gpu")
    assert (with_gpu_for(6).seconds, with_gpu_for(6).limited_by) == (600, None)


def test_other_jobs_cost_no_more_than_their_own_work():
    assert seconds(MINUTE, Work(more=40), 4, beside_others=2, delay_by_others=10**6) == 1200
    assert seconds(MINUTE, Work(more=40), 4, beside_others=2, delay_by_others=30) == 630


def test_the_range_holds_the_truth_nine_times_in_ten():
    rng, inside = random.Random(1), 0
    for _ in range(200):
        sizes = [int(rng.lognormvariate(15, 0.8)) for _ in range(50)]
        times = [(5 + size / 1e5) * rng.lognormvariate(0, 0.3) for size in sizes]
        found = forecast(learn(list(map(Sample, times[:10], sizes))), files(*sizes[10:]), Room(1))
        inside += found.low <= sum(times[10:]) <= found.high
        assert found.high < 3 * found.seconds
    assert inside >= 180


@pytest.mark.parametrize(("allowed", "least", "most"), [(9000, 0, 0), (5000, 30, 50), (100, 100, 100)])
def test_no_more_items_lose_their_optional_steps_than_must(allowed, least, most):
    speed = learn([Sample(60)] * 20 + [Sample(20, degraded=True)])
    dropping = least_dropping(speed, files(*[None] * 100), Room(1), allowed, first=1)
    assert least <= sum(map(dropping.includes, range(1, 101))) <= most


def test_dropping_begins_at_once_and_is_spread_evenly():
    dropped = [number for number in range(7, 107) if Dropping(0.25, 7).includes(number)]
    assert dropped[0] == 7
    assert [
        sum(start <= each < start + 20 for each in dropped) for start in range(7, 107, 20)
    ] == pytest.approx([5] * 5, abs=1)

from datetime import UTC, datetime

from bot.web.dashboard import charts
from scheduler import jobs as lifecycle
from scheduler.config import read_catalog
from storage.db import database as storage
from storage.db.table import update_row
from storage.models import Task

NOON, HOUR = datetime(2027, 3, 1, 12, tzinfo=UTC).timestamp(), 3600


def test_the_timeline_shows_overruns_behind_and_pile_ups_ahead(database, tmp_path):
    catalog = read_catalog("", home=tmp_path, tz="UTC")

    def add(name, schedule, **options):
        return lifecycle.add(catalog, NOON - 48 * HOUR, name, schedule, "digest", {}, options)

    with storage.transaction():
        jobs = [add("light", "0 2 * * *"), add("long", "0 0 * * *", window="2h"), add("off", "0 2 * * *")]
        update_row(jobs[2], paused_until=NOON + 48 * HOUR)
        times = dict.fromkeys(("scheduled_at", "created_at", "started_at"), NOON - 12 * HOUR)
        Task.create(
            job_id=jobs[1].id,
            status="succeeded",
            trigger="clock",
            dispatch_id="",
            finished_at=NOON - 9 * HOUR,
            **times,
        )
    chart = charts.timeline(jobs, catalog, NOON)
    assert [job.name for job, _ in chart.lanes] == ["long", "light"]
    hours = [(mark.status, (mark.at - NOON) / HOUR, mark.size / HOUR) for mark in chart.lanes[0][1]]
    assert hours == [("planned", 12, 3), ("succeeded", -12, 3), ("overrun", -10, 1)]
    assert [(mark.at - NOON) / HOUR for mark in chart.load if mark.size > 1] == [14]
    assert (chart.lanes[0][1][1].x, chart.lanes[0][1][1].width) == (25, 6.25)


def test_windows_to_avoid_are_drawn_and_a_run_inside_one_moves_to_its_end(database, tmp_path):
    catalog = read_catalog("", home=tmp_path, tz="UTC")
    with storage.transaction():
        job = lifecycle.add(catalog, NOON, "n", "0,30 3 * * *", "digest", {}, {"avoid": "2am to 5am"})
    [(_, marks)] = charts.timeline([job], catalog, NOON).lanes
    hours = [(mark.status, (mark.at - NOON) / HOUR, mark.size / HOUR) for mark in marks]
    assert hours == [("avoided", -10, 3), ("avoided", 14, 3), ("planned", 17, 0)]

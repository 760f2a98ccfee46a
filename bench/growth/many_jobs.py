"""The ways in which many jobs come and go at once."""

import io
import os
import shutil
import sqlite3
from contextlib import closing, contextmanager, redirect_stdout
from pathlib import Path
from unittest.mock import patch

from bench.growth.features import feature
from bench.growth.meter import Meter
from bench.growth.site import DAY, SKILLS
from bot.cli.transfer import import_
from scheduler import jobs
from scheduler.triggers.clock import Clock
from storage import outbox, pruning
from storage.db import database
from storage.messages import Said
from storage.migrations import open_database
from storage.models import Job, Task

FORMAT_1 = Path(__file__).parents[2] / "tests/storage/released/format-1.db"


def _schedule(number):
    """Return a cron line or a phrase. No two numbers below 5,760 get the same."""
    minute, hour = number % 60, number // 60 % 24
    forms = ("{m} {h} * * *", "weekdays at {h}:{m:02}", "{m} {h} 1 * *", "每周一{h}点{m}分")
    return forms[(number + number // 1440) % 4].format(m=minute, h=hour)


def _import(site, count, *, yes):
    lines = (f"{number % 60} {number // 60} * * * /srv/backup.sh {number}\n" for number in range(count))
    (site.home / "crontab").write_text("".join(lines))
    with patch.dict(os.environ, site.environ), redirect_stdout(io.TextIOWrapper(io.BytesIO())):
        import_(str(site.home / "crontab"), yes=yes, as_json=True)


@feature("an import's preview, while another writes", "line", 70)
def previewing(site, count):
    """Another connection holds the write lock throughout, so a preview that asked for it would fail."""
    with closing(sqlite3.connect(site.settings.database)) as other:
        other.execute("BEGIN IMMEDIATE")
        with Meter(count) as meter:
            _import(site, count, yes=False)
    return meter.cost


@feature("import --yes", "line", 70)
def importing(site, count):
    with Meter(count) as meter:
        _import(site, count, yes=True)
    assert Job.select().count() == count
    return meter.cost


@feature("import --yes, under the write lock", "line", 70)
def importing_under_the_lock(site, count):
    """The cost is that of the import's longest transaction on the site's own database."""
    transaction, costs = database.transaction, []

    @contextmanager
    def metered(*arguments, **options):
        with Meter(count) as meter, transaction(*arguments, **options):
            yield
        if str(database.dialect().path) == site.settings.database:
            costs.append(meter.cost)

    with patch.object(database, "transaction", metered):
        _import(site, count, yes=True)
    assert Job.select().count() == count
    return max(costs)


@feature("declaring jobs in cronbeat.toml", "job", 200)
def declaring(site, count):
    tables = (f'[jobs.job-{n}]\nschedule = "{_schedule(n)}"\nskill = "report"\n' for n in range(count))
    (site.home / "cronbeat.toml").write_text(SKILLS + "".join(tables), encoding="utf-8")
    with Meter(count) as meter:
        site.declarations.refresh(site.now, serving=True)
    assert Job.select().count() == count
    return meter.cost


@feature("the first start after an upgrade", "job", 200)
def upgrading(site, count):
    """Migrate the kept database of format 1, with so many more jobs, and have the clock take them in."""
    path = shutil.copyfile(FORMAT_1, site.home / "format-1.db")
    with closing(sqlite3.connect(path)) as old, old:
        old.row_factory = sqlite3.Row
        model = dict(old.execute("SELECT * FROM job WHERE origin = 'chat' AND skill = 'copy'").fetchone())
        model |= {"id": None, "ping_key": None, "anchor": site.now, "cursor": site.now + 3600}
        for number in range(count):
            row = model | {"name": f"job-{number}", "key": f"job-{number}", "schedule": _schedule(number)}
            old.execute(f"INSERT INTO job VALUES ({database.marks(row)})", list(row.values()))
    database.disconnect()
    clock = Clock(lambda: site.catalog)
    try:
        with Meter(count) as meter:
            open_database(str(path), backups=site.home / "backups")
            clock.start()
    finally:
        clock.stop()
    assert Job.select().where(Job.name.startswith("job-") & Job.reading.is_null(False)).count() == count
    return meter.cost


@feature("forgetting removed jobs", "job", 100)
def pruning_removed_jobs(site, count):
    with database.transaction():
        added = [site.add(f"job-{number}", skill="report") for number in range(count)]
        for job in added:
            outbox.post(Said("hello"), site.now, job.id, site.start(job).id)
    site.work()
    for job in added:
        site.do(jobs.remove, job)
    with Meter(count) as meter:
        pruning.prune(site.now + 100 * DAY, 90 * DAY, 10**9, 10**9)
    assert not Task.select().exists() and not Job.select().exists()
    return meter.cost

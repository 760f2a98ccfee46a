"""The features that read, publish, send and forget files."""

import os
import time

from bench.growth.features import feature
from bench.growth.meter import Meter
from bench.growth.site import CHAT, DAY
from scheduler.executor.source_files import SourceFiles
from scheduler.triggers.new_files import offers
from scheduler.worker import forgetting
from scheduler.worker import retention as removals
from scheduler.worker.loop import WorkerLoop, WorkerSettings
from storage import retention
from storage.db import database
from storage.models import FileFingerprint, OutputName
from storage.output_names import identity_text


@feature("new files", "file", 500)
def new_files(site, count):
    job, skill = site.add(schedule="on new files", skill="copy"), site.catalog.skill("copy")
    settled = {str(path): path.stat() for path in site.receive(count)}
    with Meter(count) as meter:
        offers.record(job.id, settled)
        offer = offers.Offer(job, site.catalog, SourceFiles.of(skill.source, skill.output), lambda: None)
        assert offer.choose() and offer.admit(site.catalog, site.now)
    return meter.cost


@feature("keep", "old result", 100)
def keep(site, count):
    task = site.start(site.add(skill="copy"))
    site.say(f"cancel {task.label}")
    with database.transaction():
        for age, path in enumerate(site.receive(count + 1)):
            found = path.stat()
            identity = identity_text([found.st_ino, found.st_size, found.st_mtime_ns])
            result = {"job_id": task.job_id, "task_id": task.id, "due_at": task.scheduled_at - age * DAY}
            OutputName.create(path=str(path), owner="job", identity=identity, **result)
        retention.request(task, 1, str(site.home / "inbox"))
    with Meter(count) as meter:
        removals.remove_old_results()
    assert len(os.listdir(site.home / "inbox")) == 1
    return meter.cost


def _run_on_real_worker(site, skill, count):
    """Run a batch of files with real processes. The cost is the service's own, without theirs."""
    site.receive(count)
    job = site.add(skill=skill, chats=[CHAT])
    worker = WorkerLoop(WorkerSettings(step_environ=dict(os.environ)), lambda: site.catalog)
    worker.start()
    site.now = time.time()
    try:
        with Meter(count) as meter:
            task = site.start(job)
            while not task.reload().has_ended:
                time.sleep(0.1)
    finally:
        worker.stop(0)
    assert task.reload().done == count, task.reload().reason
    return meter.cost


@feature("items that share an output name", "item", 200)
def shared_output_name(site, count):
    cost = _run_on_real_worker(site, "result", count)
    assert len(os.listdir(site.home / "out")) == count
    return cost


@feature("send", "item", 100)
def send(site, count):
    return _run_on_real_worker(site, "post", count)


@feature("forgetting deleted files", "file", 500)
def forgetting_deleted_files(site, count):
    with database.transaction():
        for number in range(count):
            FileFingerprint.create(path=f"{site.home}/inbox/{number}.txt", stamp="", fingerprint=str(number))
            OutputName.create(path=f"{site.home}/out/{number}.txt", owner=str(number))
    with Meter(count) as meter:
        for now in (site.now, site.now + forgetting.GRACE + 1):
            forgetting.forget_what_is_gone(site.catalog, now)
    assert not FileFingerprint.select().exists() and not OutputName.select().exists()
    return meter.cost

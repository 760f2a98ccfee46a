"""A background part that fails comes back, and everything that reports health says so meanwhile."""

import asyncio
import errno
import threading

import pytest

from bot.app import parts
from bot.app.parts import Parts
from bot.runtime import PARTS
from scheduler.declared.watcher import ConfigWatcher
from scheduler.triggers.clock import Clock
from scheduler.worker.loop import WorkerLoop
from storage import key_values, pruning
from storage.db import database, signals
from storage.db.errors import Unavailable
from storage.db.locks import LockName
from tests.world import until

JOB = '[jobs.j]\nschedule = "manual"\nskill = "remind"\nparams = { text = "hello" }\n'


@pytest.fixture(autouse=True)
def _quick_restarts(monkeypatch):
    monkeypatch.setattr(parts, "RECOVERED_AFTER", 0.3)
    monkeypatch.setattr(parts, "_POLL_THREADS", 0.02)
    monkeypatch.setattr(parts, "FIRST_BACKOFF", 0.2)


async def failing(world):
    """The parts that /healthz reports as failing."""
    async with world.http.get("/healthz") as response:
        health = await response.json()
    names = {part for part in PARTS if not health[part]}
    assert (response.status, health["ok"]) == ((503, False) if names else (200, True))
    return names


async def until_failing(world, *names):
    async def only_those_fail():
        return await failing(world) == set(names)

    await until(only_those_fail)


def fail_once(monkeypatch, owner, name, error, thread=None):
    """Make the next call raise, or with `thread` the next one from the thread of that name."""
    original = getattr(owner, name)

    def fail(*arguments, **options):
        if thread and threading.current_thread().name != thread:
            return original(*arguments, **options)
        monkeypatch.setattr(owner, name, original)
        raise error

    monkeypatch.setattr(owner, name, fail)


@pytest.mark.slow
async def test_the_sender_comes_back_after_one_error_on_its_lock_file(world, monkeypatch):
    monkeypatch.setattr(parts, "RECOVERED_AFTER", 2)
    try_lock, errors = database.try_lock, [OSError(errno.EMFILE, "Too many open files")]

    def flaky(name, **options):
        if name is LockName.LEADER and errors:
            raise errors.pop()
        return try_lock(name, **options)

    monkeypatch.setattr(database, "try_lock", flaky)
    await world.start(JOB)

    await until_failing(world, "sender")
    assert "alert sender is not working" in await world.say("status")
    await until_failing(world)
    await world.data("run j")
    await until(lambda: any(line["event"] == "notice" for line in world.log_lines()))
    [failure] = [line for line in world.log_lines() if line["level"] == "error"]
    assert failure["part"] == "sender"
    assert "Too many open files" in failure["exception"]


def test_status_and_doctor_in_another_process_name_the_failing_part(service):
    obstacle = service.home / "cronbeat.db.sender.lock"
    obstacle.mkdir()
    service.start(JOB, healthy=False)

    service.wait_for_status("alert sender is not working")
    assert "alert sender is not working" in service.cli("doctor").stdout

    obstacle.rmdir()
    service.wait_for_status(None)
    assert service.get("/healthz")["sender"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("part", "owner", "name", "thread"),
    [
        ("clock", Clock, "_tick", "clock"),
        ("watchdog", WorkerLoop, "_loop_once", "worker"),
        ("signals", signals, "counts", "signals"),
        ("config", ConfigWatcher, "refresh", "config"),
    ],
)
async def test_a_part_whose_thread_ends_is_started_again(world, monkeypatch, part, owner, name, thread):
    await world.start(JOB)

    fail_once(monkeypatch, owner, name, SystemExit(), thread)
    await until_failing(world, part)
    await until_failing(world)

    world.declare(JOB.replace("manual", "* * * * * *"))

    async def fired_and_ran():
        return any(task["status"] == "succeeded" for task in await world.data("tasks j"))

    await until(fired_and_ran)


async def test_writes_go_on_after_the_writer_s_thread_has_ended(world):
    await world.start(JOB)
    store = world.runtime.store

    def end_the_thread():
        raise SystemExit

    with pytest.raises(Unavailable):
        await store.write(end_the_thread)
    waiting = store.write(lambda: key_values.put("later", 1))

    await until_failing(world, "writer")
    await waiting
    assert await store.read(lambda: key_values.get("later")) == 1


@pytest.mark.slow
async def test_a_clean_up_that_fails_is_not_left_for_an_hour(world, monkeypatch):
    monkeypatch.setattr(parts, "RECOVERED_AFTER", 1)
    calls = []

    def prune(*_):
        calls.append(True)
        if len(calls) == 1:
            raise OSError(errno.EIO, "Input/output error")

    monkeypatch.setattr(pruning, "prune", prune)
    await world.start(JOB)

    await until_failing(world, "cleanup")
    await until_failing(world)
    assert len(calls) == 2


async def test_a_thread_that_has_failed_before_the_first_look_is_reported_too():
    checks, made = {}, []

    def make():
        made.append(True)
        is_first = len(made) == 1
        return parts.Callbacks(start=lambda: None, stop=lambda: None, has_ended=lambda: is_first)

    async with parts.Parts(checks).running_thread("part", make):
        assert (checks["part"](), len(made)) == (False, 1)
        await until(checks["part"])
        assert len(made) == 2


async def test_the_backoff_doubles_up_to_a_limit_and_another_part_of_that_name_goes_on(monkeypatch):
    waits, checks, sleep = [], {}, asyncio.sleep
    other_ran, enough = [], asyncio.Event()

    async def record(seconds):
        if seconds:
            waits.append(seconds)
        if len(waits) == 12:
            enough.set()
            await asyncio.Future()
        await sleep(0)

    async def broken():
        raise OSError

    async def sound():
        other_ran.append(True)
        await asyncio.Future()

    monkeypatch.setattr(asyncio, "sleep", record)
    running = Parts(checks)
    async with running.running("links", sound), running.running("links", broken):
        await enough.wait()
        assert not checks["links"]()

    assert waits[:3] == [0.2, 0.4, 0.8]
    assert waits[-2:] == [60, 60]
    assert other_ran == [True]

"""The log never holds up the work, and its files stay within their room."""

import logging
import os
import pty
import subprocess
import threading
from pathlib import Path

import pytest
import structlog

from bot import settings
from bot.logs import logging_to
from bot.logs.files import LogFiles
from bot.logs.queues import BatchQueue
from scheduler.log import log, log_each
from scheduler.reasons import make_reason
from storage.db import database as storage
from tests.postgres import free_port
from tests.world import PROGRAM, TOKEN, Home, wait_for

LOUD = (
    f'[jobs.j]\nschedule = "manual"\nskill = "remind"\noverlap = "queue"\nparams.text = "{"loud " * 300}"\n'
)


@pytest.fixture
def home(tmp_path):
    return Home(tmp_path / "home")


def test_the_service_goes_on_and_stops_while_nobody_reads_its_output(service):
    service.declare(LOUD)
    service.env["CRONBEAT_PORT"] = str(free_port())
    service.url = f"http://127.0.0.1:{service.env['CRONBEAT_PORT']}"
    unread, full = os.pipe()
    os.set_blocking(full, False)
    with pytest.raises(BlockingIOError):
        while True:
            os.write(full, b"x" * 4096)
    os.set_blocking(full, True)
    streams = {"stdin": subprocess.DEVNULL, "stdout": full, "stderr": full}
    process = subprocess.Popen([*PROGRAM, "serve"], env=service.environ(), **streams)
    try:
        wait_for(service.log_lines)
        tasks = [service.get("/hooks/j", {})["id"] for _ in range(20)]

        assert service.ended(tasks[-1])["status"] == "succeeded"
        wait_for(lambda: sum(line["event"] == "notice" for line in service.log_lines()) == 20)
        assert service.get("/healthz")["ok"]
        process.terminate()
        assert process.wait(30) == 0
    finally:
        process.kill()
        os.close(unread)
        os.close(full)


def test_a_conversation_in_the_terminal_has_no_log_lines(service):
    service.declare("[skills.s]\nretries = 0\nsteps = [{ run = 'false' }]")
    service.json("add", "j", "manual", "s")
    ours, theirs = pty.openpty()
    serving, shown = service.spawn("serve", terminal=theirs, CRONBEAT_PORT="0"), bytearray()

    def shows(text):
        if text.encode() not in shown:
            shown.extend(os.read(ours, 65536))
        return text.encode() in shown

    wait_for(lambda: shows("> "))
    os.write(ours, b"run j\n")
    wait_for(lambda: any(line["level"] == "warning" for line in service.log_lines()))
    os.write(ours, b"\x04")
    assert serving.wait(30) == 0

    wait_for(lambda: shows("Stopping"))
    assert "T1" in shown.decode()
    assert not any(line["timestamp"] in shown.decode() for line in service.log_lines())


def test_a_blocked_disk_holds_up_neither_the_caller_nor_the_console(home, monkeypatch, capfd):
    disk_answers, shown = threading.Event(), []
    monkeypatch.setattr(LogFiles, "append", lambda *_: disk_answers.wait())

    with logging_to(settings.load(home.env)):
        for event in ("first", "second"):
            log(event)
            wait_for(lambda event=event: shown.append(capfd.readouterr().err) or event in "".join(shown))
        disk_answers.set()


def test_a_blocked_consumer_loses_the_oldest_entries_and_the_log_says_how_many(home):
    unblocked, taken = threading.Event(), []

    def consume(batch):
        taken.extend(batch)
        unblocked.wait()

    with logging_to(settings.load(home.env), console=None):
        queue = BatchQueue("slow", consume, limit=3)
        queue.put([0])
        wait_for(lambda: taken)
        queue.put([1, 2, 3, 4, 5])
        unblocked.set()
        queue.close(30)

    assert taken == [0, 3, 4, 5]
    assert [(line["event"], line["count"]) for line in home.log_lines()] == [("log lines were dropped", 2)]


def test_all_sources_give_the_same_fields_masked_and_only_what_was_committed(home, database):
    def lazy_lines():
        yield {"built_in": threading.current_thread().name}

    with logging_to(settings.load(home.env), console=None):
        with pytest.raises(ZeroDivisionError), storage.transaction():
            log("undone")
            raise ZeroDivisionError
        log("ours", started_at=0.25, nothing=None, why=make_reason("common.text", text=TOKEN))
        log_each("lazy", lazy_lines())
        structlog.get_logger().debug("too fine")
        structlog.get_logger().warning("channel", chat="a")
        logging.getLogger("library").error("token %s", TOKEN)

    lines = home.log_lines()
    assert all(line.pop("timestamp").endswith("+08:00") for line in lines)
    assert lines == [
        {"level": "info", "event": "ours", "started_at": "1970-01-01T08:00:00.250+08:00", "why": "***"},
        {"level": "info", "event": "lazy", "built_in": "logs"},
        {"level": "warning", "event": "channel", "chat": "a"},
        {"level": "error", "event": "token ***", "logger": "library"},
    ]


def test_the_oldest_files_go_when_the_room_is_used_up(home):
    files = LogFiles(settings.load(home.env | {"CRONBEAT_KEEP_LOGS": "10KB"}))
    for day in range(1, 6):
        (home.home / f"logs/cronbeat-2020-01-0{day}T000000.jsonl").write_text("x" * 4000)

    files.append("{}\n")

    *older, newest = sorted((home.home / "logs").iterdir())
    assert [path.name[9:19] for path in older] == ["2020-01-04", "2020-01-05"]
    assert newest.read_text() == "{}\n"


def test_lines_are_kept_when_another_process_deletes_an_old_file_first(home, monkeypatch):
    files = LogFiles(settings.load(home.env))
    already_deleted = home.home / "logs/cronbeat-2020-01-01T000000.jsonl"
    with monkeypatch.context() as patched:
        patched.setattr(Path, "glob", lambda *_: [already_deleted])
        files.append('{"event": "after midnight"}\n')

    assert home.log_lines() == [{"event": "after midnight"}]

"""An import's preview tells what the import would do, and needs no write lock for that."""

import io
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from bot.cli import transfer
from storage import jobs
from storage.db import database
from storage.db.dialects import dialect_for


@contextmanager
def holding_the_write_lock(url):
    """As another process does. A thread has the connection, since each has its own."""
    other = dialect_for(url, lease=600)
    with ThreadPoolExecutor(1) as thread:
        thread.submit(other.begin, 1, shared=False, durable=True).result()
        try:
            yield
        finally:
            thread.submit(lambda: other.database.connection().close()).result()


def test_a_preview_works_while_another_process_writes(database_url, tmp_path, capsys, monkeypatch):
    def take(lines, *, yes):
        (tmp_path / "crontab").write_text(lines)
        transfer.import_(str(tmp_path / "crontab"), yes=yes, as_json=True)
        return json.loads(capsys.readouterr().out)["added"]

    if database_url:
        monkeypatch.setenv("CRONBEAT_DATABASE_URL", database_url)
    first, second = "0 1 * * * /srv/backup.sh a\n", "0 2 * * * /srv/backup.sh b\n"
    take(first, yes=True)
    with holding_the_write_lock(database_url or str(tmp_path / "home/cronbeat.db")):
        previewed = take(first + second, yes=False)
    assert [job["name"] for job in previewed] == ["backup-2"]
    assert jobs.names() == ["backup"]
    take(first + second, yes=True)
    assert sorted(jobs.names()) == ["backup", "backup-2"]
    database.disconnect()


def test_the_question_after_a_preview_takes_a_chinese_answer(tmp_path, monkeypatch):
    (tmp_path / "crontab").write_text("0 1 * * * /srv/backup.sh\n")
    for answer, imported in (("否", []), ("是", ["backup"])):
        typed = io.StringIO(f"{answer}\n")
        typed.isatty = lambda: True
        monkeypatch.setattr("sys.stdin", typed)
        transfer.import_(str(tmp_path / "crontab"))
        assert jobs.names() == imported
    database.disconnect()

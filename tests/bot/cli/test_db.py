import sqlite3
from contextlib import closing

JOB = '[jobs.j]\nschedule = "manual"\nskill = "remind"\nparams = { text = "你好" }'


def test_a_backup_made_while_running_is_restored_whole(service, database_url):
    service.start(JOB, CRONBEAT_DATABASE_URL=database_url)
    task = service.ended(service.get("/hooks/j", {})["id"])
    backup = service.json("db", "backup")["file"]
    service.ended(service.get("/hooks/j", {})["id"])
    assert "Stop it first" in service.cli("db", "restore", backup).stderr
    service.kill(15)

    assert service.json("db", "restore", backup)["counts"]["task"] == 1
    assert service.json("tasks") == [task]
    assert service.json("run", "j")["id"] == "T3"


def test_a_file_that_is_no_backup_changes_nothing_and_a_broken_database_can_be_replaced(service):
    service.declare(JOB)
    jobs, backup = service.json("list"), service.json("db", "backup")["file"]
    refused = service.cli("db", "restore", str(service.home / "cronbeat.toml"))
    assert refused.returncode == 2
    assert "cronbeat.toml is not a whole" in refused.stderr
    (service.home / "cronbeat.db").write_bytes(b"scribbled over" * 500)
    assert "db restore" in service.cli("list").stderr

    service.json("db", "restore", backup)

    assert service.json("list") == jobs


def test_copy_moves_everything_to_postgres_and_ids_go_on(service, cluster):
    service.declare(JOB)
    task, url = service.json("run", "j", "--wait"), cluster.new_database()

    assert service.json("db", "copy", url)["counts"]["task"] == 1

    assert "already has tables" in service.cli("db", "copy", url).stderr
    assert service.json("task", "T1", CRONBEAT_DATABASE_URL=url) == task
    assert service.json("run", "j", "--wait", CRONBEAT_DATABASE_URL=url)["id"] == "T2"


def test_a_database_from_a_newer_release_is_refused_untouched(service):
    service.json("list")
    with closing(sqlite3.connect(service.home / "cronbeat.db")) as stored, stored:
        stored.execute("UPDATE fact SET value = '99' WHERE key = 'format'")
    before = (service.home / "cronbeat.db").read_bytes()

    refused = service.cli("serve", CRONBEAT_PORT="0")

    assert refused.returncode == 2
    assert "newer cronbeat" in refused.stderr
    assert (service.home / "cronbeat.db").read_bytes() == before

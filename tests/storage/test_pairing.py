import hashlib
import json
import shutil
import sqlite3
from contextlib import closing

from storage import key_values, people
from storage.db import database
from storage.migrations import open_database
from tests.storage.make_released import FOLDER


def test_a_pairing_code_and_its_wrong_guesses_survive_the_upgrade(tmp_path):
    path = shutil.copy(FOLDER / "format-1.db", tmp_path)
    misses = {"feishu:guesser": people.GUESSES_EACH}
    pairing = {"digest": hashlib.sha256(b"ABCDE23456").hexdigest(), "until": 2000, "misses": misses}
    with closing(sqlite3.connect(path)) as stored, stored:
        stored.execute("INSERT INTO fact (key, value) VALUES ('pairing', ?)", (json.dumps(pairing),))
    open_database(path, backups=tmp_path)
    try:
        assert key_values.get("pairing") is None
        assert not people.pair("abcde-23456", "feishu:guesser", 1000)
        assert people.pair("abcde-23456", "feishu:owner", 1000)
        assert people.role_of("feishu:owner", None) == "admin"
    finally:
        database.disconnect()


def test_codes_that_live_side_by_side_share_their_wrong_guesses_and_their_one_use(tmp_path):
    open_database(str(tmp_path / "cronbeat.db"), backups=tmp_path)
    try:
        ended = people.new_pairing_code(1000)
        codes = [people.new_pairing_code(1000), people.new_pairing_code(1001, keep_earlier=True)]
        for _ in range(people.GUESSES_EACH):
            assert not people.pair(ended, "wecom:guesser", 1002)
        assert not any(people.pair(code, "wecom:guesser", 1002) for code in codes)
        assert not people.pair(codes[0], "wecom:late", 1000 + people.CODE_LIFE)
        assert people.pair(codes[0], "wecom:owner", 1002)
        assert not people.pair(codes[1], "wecom:second", 1002)
    finally:
        database.disconnect()

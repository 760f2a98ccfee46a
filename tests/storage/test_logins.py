import hashlib
import json
import shutil
import sqlite3
from contextlib import closing

from storage import key_values, logins
from storage.db import database
from storage.logins import LoginKind
from storage.migrations import open_database
from tests.storage.make_released import FOLDER


def test_sessions_and_links_of_format_1_stay_valid(tmp_path):
    path = shutil.copy(FOLDER / "format-1.db", tmp_path)
    with closing(sqlite3.connect(path)) as old, old:
        for kind, code, person in [("session", "cookie", ""), ("login", "link", "feishu:ou_1")]:
            key = f"pass.{kind}.{hashlib.sha256(code.encode()).hexdigest()}"
            value = {"until": 2000, "holder": {"token": "abc", "person": person}}
            old.execute("INSERT INTO fact (key, value) VALUES (?, ?)", (key, json.dumps(value)))

    open_database(path, backups=tmp_path)
    try:
        session = logins.find(LoginKind.SESSION, "cookie", now=1999)
        assert (session.token_digest, session.person) == ("abc", None)
        assert logins.find(LoginKind.LINK, "link", now=1999).person == "feishu:ou_1"
        assert logins.find(LoginKind.SESSION, "link", now=1999) is None
        assert logins.find(LoginKind.SESSION, "cookie", now=2000) is None
        assert key_values.with_prefix("pass.") == {}
    finally:
        database.disconnect()

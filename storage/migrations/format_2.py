"""The migration from format 1. It is plain SQL, so that it stays right when the models change."""

import json

from storage import job_chats
from storage.db.database import execute
from storage.db.table import encode
from storage.states import NEVER

RENAMED_COLUMNS = {
    ("job", "unrun"): "consecutive_skips",
    ("task", "dispatch"): "dispatch_id",
    ("task", "stop"): "cancel_reason",
    ("task", "places"): "last_failure_number",
    ("task", "streak"): "consecutive_failures",
    ("task", "held_at"): "outage_since",
    ("item", "place"): "failure_number",
    ("input", "recipe"): "snapshot",
    ("content", "recipe"): "skill_digest",
    ("incident", "held_id"): "deferred_id",
    ("incident", "ladder_id"): "escalating_id",
    ("incident", "rung"): "escalation_step",
}


def reshape() -> None:
    for (table, old), new in RENAMED_COLUMNS.items():
        execute(f'ALTER TABLE "{table}" RENAME COLUMN "{old}" TO "{new}"')


def move_data() -> None:
    execute("UPDATE job SET kind = 'monitor' WHERE skill = 'monitor'")
    _move_dependencies()
    _note_removed_names()
    _index_chats()
    _spell_out_states()
    _note_publishing_items()
    _move_logins()
    _move_pairing()
    _move_subscriptions()


def _move_dependencies() -> None:
    """Tie each follower, which knew its leader only by name, to the job that had that name last."""
    by_age = "SELECT id, name FROM job ORDER BY key IS NOT NULL, removed_at"
    leaders = {name.casefold(): job_id for job_id, name in execute(by_age).fetchall()}
    for job_id, key in execute("SELECT id, follows FROM job WHERE follows IS NOT NULL").fetchall():
        insert = "INSERT INTO dependency (follower_id, leader_key, leader_id) VALUES (?, ?, ?)"
        execute(insert, (job_id, key, leaders.get(key)))
    execute("DROP INDEX job_follows")
    execute("ALTER TABLE job DROP COLUMN follows")


def _note_removed_names() -> None:
    for job_id, name in execute("SELECT id, name FROM job WHERE key IS NULL").fetchall():
        execute("UPDATE job SET removed_key = ? WHERE id = ?", (name.casefold(), job_id))


def _index_chats() -> None:
    for job_id, chats, options in execute("SELECT id, chats, options FROM job").fetchall():
        job_chats.add(job_id, json.loads(chats), json.loads(options))


def _spell_out_states() -> None:
    """Fill the columns for what format 1 told from other columns."""
    execute(
        "UPDATE task SET listed = TRUE WHERE stage IN ('steps', 'after') OR stage = 'source'"
        " AND EXISTS (SELECT 1 FROM item WHERE item.id = task.stage_item AND item.status = 'done')"
    )
    execute("UPDATE task SET times_retried = 1 WHERE opened_at > started_at")
    execute(
        "UPDATE item SET waiting_why = CASE WHEN not_before = ? THEN 'twin' ELSE 'backoff' END"
        " WHERE status = 'pending' AND not_before > 0",
        (NEVER,),
    )
    execute("UPDATE item SET ignored = TRUE WHERE status = 'failed' AND reason LIKE ?", ('%"ignored":true%',))


def _note_publishing_items() -> None:
    """Tie each output name to the item that is still publishing it, so that the name does not look free."""
    for item_id, publish in execute("SELECT id, publish FROM item WHERE publish IS NOT NULL").fetchall():
        for path in json.loads(publish)["moves"].values():
            execute("UPDATE output SET item_id = ? WHERE path = ?", (item_id, encode(path)))


def _move_logins() -> None:
    """Login links and sessions were values with the key `pass.KIND.DIGEST`."""
    insert = "INSERT INTO login (code_digest, kind, token_digest, person, expires_at) VALUES (?, ?, ?, ?, ?)"
    for key, text in execute("SELECT key, value FROM fact WHERE key LIKE ?", ("pass.%",)).fetchall():
        _, kind, code_digest = key.split(".")
        value = json.loads(text)
        holder = value["holder"]
        execute(insert, (code_digest, kind, holder["token"], holder["person"] or None, value["until"]))
        execute("DELETE FROM fact WHERE key = ?", (key,))


def _move_pairing() -> None:
    """Move the pairing code from the key-value table to its own."""
    for (value,) in execute("SELECT value FROM fact WHERE key = 'pairing'").fetchall():
        old = json.loads(value)
        insert = "INSERT INTO pairing (code_digest, expires_at, wrong_guesses) VALUES (?, ?, ?)"
        execute(insert, (old["digest"], old["until"], json.dumps(old["misses"])))
    execute("DELETE FROM fact WHERE key = 'pairing'")


def _move_subscriptions() -> None:
    """Subscriptions were values with the key `alerts.CHAT`, and digests' scopes with `digest.JOB_ID`."""
    for key, job_keys in execute("SELECT key, value FROM fact WHERE key LIKE ?", ("alerts.%",)).fetchall():
        execute("INSERT INTO subscription (chat, job_keys) VALUES (?, ?)", (key.partition(".")[2], job_keys))
    for key, chats in execute("SELECT key, value FROM fact WHERE key LIKE ?", ("digest.%",)).fetchall():
        chat = next(iter(json.loads(chats)), None)
        execute("INSERT INTO digest_scope (job_id, chat) VALUES (?, ?)", (int(key.partition(".")[2]), chat))
    execute("DELETE FROM fact WHERE key LIKE ? OR key LIKE ?", ("alerts.%", "digest.%"))

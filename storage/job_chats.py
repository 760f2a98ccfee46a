"""The index from chats to their jobs. `jobs.py` keeps it level with the jobs' own columns."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from storage.db.database import execute
from storage.db.table import decode, encode
from storage.models import Job, JobChat


def add(job_id: int, chats: Sequence[str], options: Mapping[str, Any]) -> None:
    """Enter a job under its chats, and under those of its `chat` option: a list, or one text with several."""
    written = options.get("chat", [])
    if not isinstance(written, list | tuple):
        written = re.findall(r"[^\s,，、]+", str(written))
    for chat in {encode(str(each)) for each in (*chats, *written)}:
        execute("INSERT INTO job_chat (chat, job_id) VALUES (?, ?)", (chat, job_id))


def update(job: Job) -> None:
    execute("DELETE FROM job_chat WHERE job_id = ?", (job.id,))
    add(job.id, job.chats, job.options)


def of_channel(channel: str, most: int) -> list[str]:
    """Return some of a channel's chats that have a live job. It takes one index look-up for each."""
    query = (
        "SELECT chat FROM job_chat JOIN job ON id = job_id WHERE chat > ? AND chat < ? AND removed_at IS NULL"
        " ORDER BY chat LIMIT 1"
    )
    found, end = [encode(f"{channel}:")], encode(f"{channel};")  # `;` is the character after `:`
    while len(found) <= most and (row := execute(query, (found[-1], end)).fetchone()):
        found.append(row[0])
    return [decode(chat) for chat in found[1:]]


def first_jobs(chat: str, most: int) -> list[str]:
    """Return the names of a chat's oldest live jobs."""
    query = (
        "SELECT name FROM job_chat JOIN job ON id = job_id WHERE chat = ? AND removed_at IS NULL"
        " ORDER BY job_id LIMIT ?"
    )
    return [row[0] for row in execute(query, (encode(chat), most))]


def prune() -> None:
    JobChat.delete().where(JobChat.job_id.not_in(Job.select(Job.id))).execute()

"""Reads an ordinary sentence, in Chinese or English, as exact commands. Pure: it only proposes them.

    scene = Scene(JobNames(visible_job_names), now, "Asia/Shanghai", schedule_of=look_up)
    reading = read("把备份停一下", scene)      # Outcome.ACT, with the command `暂停 备份`

Act on `reading.outcome`. After `Outcome.ASK`, store `reading.question.to_json()` and offer the person's next
message to `answer`. Keep the `JobNames` for as long as the visible jobs stay the same.

`tokens` splits a message by the table in `words`. It is then read as a reminder (`reminders`), a change
(`changes`, `slots`) or a request for information (`queries`). Only a change whose every word is accounted
for is made without asking.
"""

from bot.sentences.job_names import JobNames
from bot.sentences.model import (
    ApprovalCard,
    Cause,
    MissingDetail,
    Outcome,
    ProposedCommand,
    Reading,
    Scene,
    Slot,
)
from bot.sentences.reader import answer, jobs_named_in, knows_every_word, read

__all__ = [
    "ApprovalCard",
    "Cause",
    "JobNames",
    "MissingDetail",
    "Outcome",
    "ProposedCommand",
    "Reading",
    "Scene",
    "Slot",
    "answer",
    "jobs_named_in",
    "knows_every_word",
    "read",
]

"""Answers a message from a chat, the terminal or `POST /chat`, and remembers what the next one may need.

A message is first read as exact commands. If they cannot be read, it is an answer to the bot's question, or
a sentence. Both give exact commands, which meet the same permissions and audit trail as typed ones.

    responding.py         carries out a plan, on the event loop; the only module here that writes
    planning.py           decides in a reader thread what a message comes to
    refusals.py           when a refused command is read as a sentence, and when its refusal is kept
    scenes.py             the jobs that a sentence may name, and what "it" means
    cards.py              the questions of `ask` steps that a reply answers
    doubts.py             commands that could run, but are likely not what was meant
    planned_commands.py   one exact command of a plan, with its job and its task
    wording.py            questions, and the exact command and its reverse that follow a sentence's reply
    model.py              a plan, a question and an answer
"""

from bot.conversation.model import Answer, UnderstoodCommand
from bot.conversation.responding import respond, welcome

__all__ = ["Answer", "UnderstoodCommand", "respond", "welcome"]

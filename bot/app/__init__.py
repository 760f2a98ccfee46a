"""Wires the parts into a process, and keeps them running.

processes.py    which parts `serve`, `worker` and `run --wait` have, and the order in which they start
parts.py        restarts a background part that fails, and reports its health
leadership.py   what only one process may do at a time: send the outbox, keep the chat links, clean up
presence.py     the locks by which other processes know of this one
chats.py        makes the chat channels, and makes them anew when their settings change
env_watcher.py  takes in changes of `.env`
"""

from bot.app.processes import serving, working, working_on

__all__ = ["serving", "working", "working_on"]

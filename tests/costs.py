"""Counts the work that SQLite does. Unlike time, that count is the same on every run and every machine."""

from contextlib import contextmanager
from types import SimpleNamespace

from storage.db import database


@contextmanager
def counting():
    """Count this thread's `statements` during the block, and the `steps` of SQLite's virtual machine."""
    count, connection = SimpleNamespace(statements=0, steps=0), database.db.connection()

    def on_statement(_):
        count.statements += 1

    def on_step():
        count.steps += 1

    connection.set_trace_callback(on_statement)
    connection.set_progress_handler(on_step, 1)
    try:
        yield count
    finally:
        connection.set_trace_callback(None)
        connection.set_progress_handler(None, 1)

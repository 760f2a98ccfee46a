"""Tells the parts of every process that something changed: at once in this one, soon in the others."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Literal, get_args

from storage.db import database
from storage.db.errors import Unavailable

Topic = Literal["jobs", "work", "outbox", "folders"]
TOPICS: tuple[Topic, ...] = get_args(Topic)

_listeners: dict[str, list[Callable[[], object]]] = {topic: [] for topic in TOPICS}


def announce(topic: Topic) -> None:
    """Tell the topic's listeners of a change, once the open transaction is committed."""
    database.before_commit(topic, partial(_count, topic))


def _count(topic: Topic) -> None:
    database.execute("UPDATE signal SET count = count + 1 WHERE topic = ?", (topic,))
    database.dialect().notify()
    database.on_commit(partial(_tell, topic))


def _tell(topic: str) -> None:
    for listener in tuple(_listeners[topic]):
        listener()


def counts() -> dict[str, int]:
    """Return how often each topic has been announced."""
    return dict(database.execute("SELECT topic, count FROM signal").fetchall())


@contextmanager
def listening(topic: Topic, listener: Callable[[], object]) -> Iterator[None]:
    """Call the listener at each change, while the block lasts.

    It is called from any thread, and maybe twice for one change, so it must only set a flag.
    """
    _listeners[topic].append(listener)
    try:
        yield
    finally:
        _listeners[topic].remove(listener)


class Watcher:
    """A thread that passes other processes' changes on to the listeners of this one."""

    def __init__(self) -> None:
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, name="signals", daemon=True)
        self._seen: dict[str, int] = {}

    def start(self) -> None:
        self._seen = database.read(counts)
        self._thread.start()
        for topic in TOPICS:  # after a restart, changes may have been missed
            _tell(topic)

    def stop(self) -> None:
        self._stop.set()

    def has_ended(self) -> bool:
        return not self._thread.is_alive()

    def _run(self) -> None:
        dialect = database.dialect()
        try:
            while not self._stop.is_set():
                try:
                    with database.guarded():
                        dialect.wait_for_signal(self._stop)
                        if not self._stop.is_set():
                            self._tell_changes()
                except Unavailable:
                    self._stop.wait(0.5)
        finally:
            dialect.database.close()

    def _tell_changes(self) -> None:
        before, self._seen = self._seen, counts()
        for topic, count in self._seen.items():
            if count != before[topic]:
                _tell(topic)

"""Tells the parts of every process that something changed: at once in this one, soon in the others."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Literal, get_args

from storage.db import database
from storage.db.errors import Unavailable

Topic = Literal["jobs", "work", "outbox"]
TOPICS: tuple[Topic, ...] = get_args(Topic)

_listeners: dict[str, list[Callable[[], object]]] = {topic: [] for topic in TOPICS}


def announce(topic: Topic) -> None:
    """Call it in the transaction that makes the change."""
    database.before_commit(topic, partial(_count, topic))


def _count(topic: Topic) -> None:
    database.execute("UPDATE signal SET count = count + 1 WHERE topic = ?", (topic,))
    database.dialect().notify()
    database.on_commit(partial(_tell, topic))


def _tell(topic: str) -> None:
    for listener in tuple(_listeners[topic]):
        listener()


def counts() -> dict[str, int]:
    return dict(database.execute("SELECT topic, count FROM signal").fetchall())


@contextmanager
def listening(topic: Topic, listener: Callable[[], object]) -> Iterator[None]:
    """The listener is called from any thread, maybe twice for one change. It must only set a flag."""
    _listeners[topic].append(listener)
    try:
        yield
    finally:
        _listeners[topic].remove(listener)


@contextmanager
def watching() -> Iterator[None]:
    """Pass other processes' changes on to the listeners of this one."""
    stop = threading.Event()
    threading.Thread(target=_watch, args=(stop, database.read(counts)), name="signals", daemon=True).start()
    try:
        yield
    finally:
        stop.set()


def _watch(stop: threading.Event, seen: dict[str, int]) -> None:
    dialect = database.dialect()
    while not stop.is_set():
        try:
            with database.guarded():
                dialect.wait_for_news(stop)
                if stop.is_set():
                    break
                seen, before = counts(), seen
        except Unavailable:
            stop.wait(0.5)
            continue
        for topic, count in seen.items():
            if count != before[topic]:
                _tell(topic)
    dialect.database.close()

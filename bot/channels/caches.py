"""Keeps what a channel remembers of people and messages within a fixed number of entries."""

from typing import TypeVar

K = TypeVar("K")
V = TypeVar("V")


def put_bounded(cache: dict[K, V], key: K, value: V, limit: int) -> None:
    """Store a value, and drop the oldest entry if the cache then has more than `limit`."""
    cache[key] = value
    if len(cache) > limit:
        del cache[next(iter(cache))]

"""Small values that the service must remember, by name. What has structure of its own gets a table."""

from typing import Any

from storage.models import KeyValue


def get(key: str, default: Any = None) -> Any:
    row = KeyValue.fetch(key)
    return default if row is None else row.value


def with_prefix(prefix: str) -> dict[str, Any]:
    """Return the values whose keys start with the prefix, by the rest of the key."""
    rows = KeyValue.select().where(KeyValue.key.startswith(prefix))
    return {row.key[len(prefix) :]: row.value for row in rows}


def put(key: str, value: Any) -> None:
    insert = KeyValue.insert(key=key, value=value)
    insert.on_conflict(conflict_target=[KeyValue.key], preserve=[KeyValue.value]).execute()


def delete(key: str) -> None:
    KeyValue.delete().where(KeyValue.key == key).execute()

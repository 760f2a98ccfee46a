"""Small things that the service must remember, by name."""

from typing import Any

from storage.models import Fact


def recall(key: str, default: Any = None) -> Any:
    row = Fact.fetch(key)
    return default if row is None else row.value


def recall_all(prefix: str) -> dict[str, Any]:
    """Those whose keys start so, by the rest of the key."""
    return {row.key[len(prefix) :]: row.value for row in Fact.select().where(Fact.key.startswith(prefix))}


def remember(key: str, value: Any) -> None:
    Fact.insert(key=key, value=value).on_conflict(conflict_target=[Fact.key], preserve=[Fact.value]).execute()


def forget(key: str) -> None:
    Fact.delete().where(Fact.key == key).execute()

"""The names of published files, and who holds each. All are hot paths: every published file asks."""

from typing import NamedTuple

from storage.db.database import execute
from storage.db.table import decode, encode
from storage.items import Claim


class Holder(NamedTuple):
    owner: str
    token: int | None  # differs after each reservation
    is_publishing: bool  # its file may still be in staging


def holder_of(path: str) -> Holder | None:
    query = (
        "SELECT owner, token, (SELECT publish IS NOT NULL FROM item WHERE item.id = item_id)"
        " FROM output WHERE path = ?"
    )
    found = execute(query, (encode(path),)).fetchone()
    return Holder(found[0], found[1], bool(found[2])) if found else None


def held_by(owner: str, prefix: str) -> list[str]:
    """Return the owner's names that start with the prefix."""
    query = "SELECT path FROM output WHERE owner = ? AND path >= ? AND path < ?"
    return [decode(row[0]) for row in execute(query, (owner, encode(prefix), encode(prefix) + b"\xff"))]


def reserve(path: str, owner: str, claim: Claim) -> None:
    execute(
        "INSERT INTO output (path, owner, item_id, token) VALUES (?, ?, ?, ?) ON CONFLICT (path)"
        " DO UPDATE SET owner = excluded.owner, item_id = excluded.item_id, token = excluded.token",
        (encode(path), owner, claim.id, claim.token),
    )

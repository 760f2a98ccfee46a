"""Items' folders that nothing needs any more. A transaction notes them, and a worker removes them later.

So they go even if the process that discarded them had no worker, or crashed.
"""

from collections.abc import Sequence

from storage.db.signals import announce
from storage.db.table import Id, Raw, Table


class DiscardedFolder(Table):
    id = Id()
    path = Raw()


def add(path: str) -> None:
    DiscardedFolder.insert(path=path).execute()
    announce("folders")


def oldest(most: int) -> list[DiscardedFolder]:
    return list(DiscardedFolder.select().order_by(DiscardedFolder.id).limit(most))


def forget(removed: Sequence[DiscardedFolder]) -> None:
    DiscardedFolder.delete().where(DiscardedFolder.id.in_([folder.id for folder in removed])).execute()

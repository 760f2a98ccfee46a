"""Finds and drops what is remembered of files that were deleted, and of jobs whose rows were pruned."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from peewee import chunked, fn

from storage import key_values
from storage.db.database import read, transaction
from storage.models import Content, FileFingerprint, Item, Job, OutputName
from storage.states import ContentState

PathTable = type[FileFingerprint] | type[OutputName]
PATH_TABLES: tuple[PathTable, ...] = (FileFingerprint, OutputName)
_AT_ONCE = 500  # rows in a commit


class KnownPath(NamedTuple):
    path: str
    missing_since: float | None


def next_paths(table: PathTable, most: int) -> list[KnownPath]:
    """Return the table's next paths after its bookmark, in order."""
    query = table.select(table.path, table.missing_since).where(table.path > _bookmark(table))
    return list(map(KnownPath._make, query.order_by(table.path).limit(most).tuples().execute()))


def move_bookmark(table: PathTable, path: str) -> None:
    """Store the last path that was looked for. An empty one starts the table over."""
    if path != _bookmark(table):
        key_values.put(_bookmark_key(table), path)


def note_missing(table: PathTable, paths: Sequence[str], since: float | None) -> None:
    """Store since when these files are missing, or with None that they are back."""
    if paths:
        table.update(missing_since=since).where(table.path.in_(paths)).execute()


def drop_paths(table: PathTable, paths: Sequence[str]) -> None:
    """Drop the rows of files that are gone, but no name that an item has reserved and may be filling."""
    if not paths:
        return
    unneeded = table.path.in_(paths)
    if table is OutputName:
        unneeded &= ~fn.EXISTS(Item.select(Item.id).where(Item.id == OutputName.item_id))
    table.delete().where(unneeded).execute()


def drop_content_of_pruned_jobs(digests_in_use: Collection[str], most: int) -> None:
    """Drop up to so many outcomes of jobs whose rows are gone, but none that could still save work.

    Jobs with one skill and the same parameters share what is done. So that stays while such a job exists,
    which may have no rows of its own, and while a known file has the content, since the job may come back.
    """
    is_orphan = ~fn.EXISTS(Job.select(Job.id).where(Job.id == Content.job_id))
    keys = Content.select(Content.fingerprint, Content.job_id)
    if not read(keys.where(is_orphan).exists):
        return
    is_done = Content.state == ContentState.DONE
    recorded = Content.select(Content.skill_digest).where(~is_orphan).distinct()
    in_use = {*digests_in_use, *read(lambda: list(recorded.scalars()))}
    orphaned = Content.select(Content.skill_digest).where(is_orphan & is_done).distinct()
    unused = list(set(read(lambda: list(orphaned.scalars()))) - in_use)[:_AT_ONCE]
    of_unused_work = is_orphan & is_done & Content.skill_digest.in_(unused)
    # EXCEPT, because `file` has no index on the fingerprint, which every item would pay for.
    candidates = Content.select(Content.fingerprint).where(of_unused_work)
    without_a_file = candidates.except_(FileFingerprint.select(FileFingerprint.fingerprint))
    not_done = Content.select(Content.fingerprint).where(is_orphan & ~is_done)
    for found, condition in ((without_a_file, of_unused_work), (not_done, is_orphan & ~is_done)):
        for some in chunked(read(found.limit(most).tuples().execute), _AT_ONCE):
            with transaction():
                Content.delete().where(
                    Content.fingerprint.in_([row[0] for row in some]) & condition
                ).execute()


def _bookmark(table: PathTable) -> str:
    return str(key_values.get(_bookmark_key(table), ""))


def _bookmark_key(table: PathTable) -> str:
    return f"looked_for.{table._meta.table_name}"

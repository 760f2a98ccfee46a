"""Turns a source's listing into items, a chunk to a commit, so memory stays flat and others can write."""

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any

from scheduler.executor.io_child.sources import fingerprint
from scheduler.worker.attempt import Running, Work
from storage import fingerprints, items

Write = Callable[[Callable[[], Any]], Any]
_Found = tuple[str, str | None, str | None]  # value, stamp, fingerprint
_CHUNK = 2000


def take_in(running: Running, write: Write) -> bool:
    """Fills `running.found`. False if the claim was lost or stopped on the way."""
    work, options = running.work, running.work.snapshot.options
    stored = known = 0
    seen: set[str] = set()
    failed_before: list[_Found] = []

    def store(first: int, found: list[_Found]) -> bool:
        if held := bool(items.held(running.claim)):
            items.discard_from(work.task.id, first)  # a commit can go through although it reported failure
            items.add(work.task.id, first, options.batch_size, found)
        return held

    def keep(found: list[_Found]) -> bool:
        nonlocal stored
        kept = not running.stopping and (not found or write(partial(store, stored + 1, found)))
        stored += len(found)
        return kept

    for listed in _chunks(running.order["spool"]):
        found: list[_Found] = [(value, None, None) for value, _ in listed]
        if options.dedupe or listed[0][1]:
            found = write(partial(_unprocessed, work, listed))
        known += len(listed) - len(found)
        if options.limit:
            found, copies = _first_new(work, found, options.limit - stored, seen, failed_before, write)
            known += copies
        if not keep(found):
            return False
    if not keep(failed_before[: (options.limit or 0) - stored]):
        return False
    running.found = (stored, known)
    return True


def _chunks(spool: str) -> Iterator[list[list[str]]]:
    with open(spool, "rb") as lines:
        while chunk := list(islice(lines, _CHUNK)):
            yield json.loads(b"[%b]" % b",".join(chunk))


def _unprocessed(work: Work, listed: list[list[str]]) -> list[_Found]:
    """Leaves out files that are unchanged since they were processed. It reads no content."""
    last = fingerprints.fingerprints([value for value, stamp in listed if stamp])
    found: list[_Found] = [
        (value, *last[value]) if value in last and last[value][0] == stamp else (value, None, None)
        for value, stamp in listed
    ]
    if not work.snapshot.options.dedupe:
        return found
    settled = fingerprints.settled([sha for _, _, sha in found if sha], work.job.id, work.digest)
    return [each for each in found if each[2] not in settled]


def _first_new(
    work: Work, found: list[_Found], room: int, seen: set[str], failed_before: list[_Found], write: Write
) -> tuple[list[_Found], int]:
    """`limit` counts new content, so here, and only here, files are hashed ahead of their attempts.

    Files that have failed get only the room that is left, or a few broken ones could block the rest for ever.
    """
    if not work.snapshot.options.dedupe:
        return found[:room], 0
    taken: list[_Found] = []
    copies = 0
    for value, stamp, sha in found:
        if len(taken) >= room:
            break
        with suppress(OSError):  # its attempt will say what is wrong
            stamp, sha = (stamp, sha) if sha else fingerprint(value, work.snapshot.skill.cwd)
        if stamp and sha:
            write(partial(fingerprints.remember_file, value, stamp, sha))
        if sha and (sha in seen or write(partial(fingerprints.settled, [sha], work.job.id, work.digest))):
            copies += 1
        else:
            seen.add(sha or "")
            tried = sha and write(partial(fingerprints.get, sha, work.job.id))
            (failed_before if tried else taken).append((value, stamp or None, sha))
    return taken, copies

"""Adds a message's attachments to its words: as uploads, tables, links or paths, as each target allows.

It also removes the copies that nothing needs any more. They may be on a share that hangs, so the disk is
only touched in threads that nothing waits for long.
"""

import asyncio
import os
import shutil
import stat
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from bot.alerts import tables
from bot.alerts.environment import Environment, translator
from bot.channels.base import Channel, Undelivered
from bot.concurrency import in_daemon_thread
from bot.links import FILE_LINK_LIFE, file_url
from bot.locales import printable, size_text
from bot.reply import Button, File, Reply, Section
from scheduler.log import log_bug
from scheduler.reasons import Reason, make_reason
from storage.db.errors import Unavailable
from storage.outbox import attachments, deliveries
from storage.outbox.attachments import Attachment, Showing
from storage.outbox.models import Delivery

DISK_TIMEOUT = 10
UPLOAD_WAIT = 15  # seconds after which a chat's other messages go first, while the upload goes on
TRIES_UNREADABLE = 5  # a share may be mounted a little after the service has started
REMOVED_AT_ONCE = 200


@dataclass(frozen=True)
class _OnDisk:
    """An attachment, and what was found of it on the disk."""

    row: Attachment
    error: Reason | None = None  # why its copy cannot be read
    is_at_origin: bool = False
    table: tables.TablePreview | None = None
    is_bad_table: bool = False  # it was to be a table, and cannot be read as one


class Attacher:
    """Adds attachments to the sender's replies, and removes their copies afterwards."""

    def __init__(self, environment: Environment, on_removed: Callable[[], None]) -> None:
        """`on_removed` is called after each removal, during which more copies may have become unneeded."""
        self._environment, self._store, self._on_removed = environment, environment.store, on_removed
        self._removing: asyncio.Task[None] | None = None

    async def for_target(self, reply: Reply, delivery: Delivery, channel: Channel | None) -> Reply:
        """Return the reply with its files uploaded, and with links to those that the target cannot take.

        Raises Undelivered if it is not ready to be sent. `channel` is None for a URL.
        """
        found = await self._inspect(delivery.message_id, with_tables=not delivery.minimal)
        if not found:
            return reply
        errors = [each.error for each in found if each.error]
        if errors and delivery.tries < TRIES_UNREADABLE:
            raise Undelivered(errors[0])
        files: list[File] = []
        sections, kept = [], []
        for each in found:
            sections += self._table_sections(each)
            if each.table and each.table.is_whole:
                continue
            why, file = each.error, File(each.row.path, printable(each.row.name), each.row.size)
            if channel and not (why or delivery.minimal or each.row.showing is Showing.LINK):
                if len(files) == channel.most_files:
                    why = make_reason("alert.too_many_files", count=len(files))
                else:
                    why = await _upload(channel, file)
                if not why:
                    files.append(file)
                    continue
            url = None if each.error else file_url(self._environment.settings, each.row.token)
            sections += self._location_sections(each, url, why)
            if url or not each.is_at_origin:
                kept.append(each.row)
        await self._keep(kept)
        return replace(self._with_sections(reply, sections, found), files=files)

    async def for_terminal(self, reply: Reply, message_id: int) -> Reply:
        """Return the reply with its tables, and with the path of each file.

        A copy is kept and shown only if the file is nowhere else, and no chat gets it.
        """
        found = await self._inspect(message_id, with_tables=True)
        if not found:
            return reply
        has_chats = bool(await self._store.read(partial(deliveries.deliveries_of, message_id)))
        sections, kept = [], []
        for each in found:
            path = each.row.origin or each.row.name
            if not (each.is_at_origin or has_chats or (each.table and each.table.is_whole)):
                path = each.row.path
                kept.append(each.row)
            sections += [*self._table_sections(each), Section(printable(path))]
        await self._keep(kept)
        return self._with_sections(reply, sections, found)

    async def remove_unneeded(self) -> None:
        """Start removing the copies that have been delivered, withdrawn or kept for long enough.

        Do not call it between routing a message and `for_terminal`, when nothing says that a copy is needed.
        """
        if self._removing and not self._removing.done():
            return
        unneeded = partial(attachments.unneeded, self._environment.now(), REMOVED_AT_ONCE)
        if rows := await self._store.read(unneeded):
            self._removing = asyncio.create_task(self._remove(rows))

    async def finish_removing(self) -> None:
        """Wait for the removal that is under way."""
        if self._removing:
            await asyncio.wait([self._removing])

    async def close(self) -> None:
        if self._removing:
            self._removing.cancel()
        await self.finish_removing()

    async def _remove(self, rows: Sequence[Attachment]) -> None:
        """Remove the copies and then their rows, so that a crash in between leaves no file behind."""
        await in_daemon_thread("attachments", partial(_remove_copies, rows))
        with suppress(Unavailable):
            await self._store.write(partial(attachments.forget, rows))
            self._on_removed()

    async def _inspect(self, message_id: int, *, with_tables: bool) -> list[_OnDisk]:
        rows = await self._store.read(partial(attachments.of_message, message_id))
        if not rows:
            return []
        try:
            async with asyncio.timeout(DISK_TIMEOUT):
                return await in_daemon_thread("attachments", partial(_inspect_each, rows, with_tables))
        except TimeoutError:
            return [_OnDisk(row, make_reason("files.disk_silent")) for row in rows]

    async def _keep(self, rows: Sequence[Attachment]) -> None:
        if rows:
            until = self._environment.now() + FILE_LINK_LIFE
            await self._store.write(partial(attachments.keep_until, rows, until))

    def _table_sections(self, file: _OnDisk) -> list[Section]:
        tr, table, name = translator(self._environment), file.table, file.row.name
        if not table:
            return [Section(tr("files.no_table", name=name))] if file.is_bad_table else []
        sections = [Section(table.text, rows=table.rows)]
        if not table.is_whole:
            sections.append(
                Section(tr("files.table_part", name=name, shown=len(table.rows) - 1, total=table.total))
            )
        return sections

    def _location_sections(self, file: _OnDisk, url: str | None, why: Reason | None) -> list[Section]:
        """Word where a file is that was not uploaded, and why it was not."""
        tr, row = translator(self._environment), file.row
        label = tr("files.label", name=row.name, size=size_text(row.size))
        sections = [Section(tr("files.not_uploaded", name=row.name, why=why))] if why else []
        if url:
            return [*sections, Section(f"{label} {url}", link=Button(label, url))]
        return [*sections, Section(printable(row.origin if file.is_at_origin else row.path))]

    def _with_sections(self, reply: Reply, sections: list[Section], found: Sequence[_OnDisk]) -> Reply:
        """Put the sections under the reply's text, and above the buttons that end it."""
        if more := sum(each.row.more for each in found):
            sections = [*sections, Section(translator(self._environment)("files.and_more", count=more))]
        end = len(reply.sections)
        while end and not reply.sections[end - 1].text:
            end -= 1
        return replace(reply, sections=[*reply.sections[:end], *sections, *reply.sections[end:]])


async def _upload(channel: Channel, file: File) -> Reason | None:
    """Upload a file, and return why the channel will never take it, if so. Other failures are raised."""
    try:
        async with asyncio.timeout(UPLOAD_WAIT):
            await channel.upload(file)
    except TimeoutError:
        raise Undelivered(make_reason("channel.paced")) from None
    except Undelivered as refusal:
        if refusal.remedy in ("retry", "hold"):
            raise
        return refusal.why
    except Exception as error:  # such as an answer of another shape; the message must still go out
        log_bug("a file could not be uploaded")
        return make_reason("reason.internal", error=type(error).__name__)
    return None


def _inspect_each(rows: Sequence[Attachment], with_tables: bool) -> list[_OnDisk]:
    """Check that each copy is as it was kept, and read those that are to be tables. This can hang."""
    as_tables = [
        row for row in rows if row.showing is Showing.TABLE and row.name.lower().endswith(tables.ENDINGS)
    ]
    as_tables = as_tables[: tables.MOST_TABLES] if with_tables else []
    found = []
    for row in rows:
        is_at_origin = holds_the_file(row.origin, row)
        try:
            os.lstat(row.path)  # raises with the cause, which `holds_the_file` does not give
            if not holds_the_file(row.path, row):
                found.append(_OnDisk(row, make_reason("files.changed"), is_at_origin))
                continue
            table = tables.read_table(row.path, tables.ROOM // len(as_tables)) if row in as_tables else None
            found.append(_OnDisk(row, None, is_at_origin, table, is_bad_table=row in as_tables and not table))
        except OSError as error:
            found.append(
                _OnDisk(row, make_reason("channel.file_unreadable", error=error.strerror), is_at_origin)
            )
    return found


def holds_the_file(path: str, attachment: Attachment) -> bool:
    """Tell whether the path is a plain file, with the size and time that the attachment had when kept."""
    try:
        found = os.lstat(path)
    except OSError:
        return False
    return stat.S_ISREG(found.st_mode) and is_as_kept(attachment, found)


def is_as_kept(attachment: Attachment, found: os.stat_result) -> bool:
    return (found.st_size, found.st_mtime_ns) == (attachment.size, attachment.modified)


def _remove_copies(rows: Sequence[Attachment]) -> None:
    for row in rows:
        shutil.rmtree(os.path.dirname(row.path), ignore_errors=True)

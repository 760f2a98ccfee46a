"""Notices changes of `cronbeat.toml`, and keeps its last good version in use."""

import re
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from scheduler.config import FILE, Catalog, Declared, read_catalog, read_text
from scheduler.declared import reconcile
from scheduler.log import log
from scheduler.reasons import Reason, Refusal, make_reason
from scheduler.worker import leases
from storage import jobs, key_values, outbox, task_queue
from storage.db import database, signals
from storage.messages import ServiceAlert
from storage.states import TaskStatus

PREFIX = "OPENCLAW_CRON_"
SETTLE = 0.05  # an editor that saves in place has written the rest by then
CUT_SHORT_WAIT = 3.0  # seconds for which a file that has lost its end must stay unchanged
CUT_SHORT_WAIT_WITH_QUEUE = 15.0  # the same, if taking it would cancel queued tasks
_GOOD, _ALERTED = "declared.good", "declared.alerted"
_NOT_A_COMMENT = re.compile(r"^[^\S\n]*[^\s#＃]", re.MULTILINE)


class FileStamp(NamedTuple):
    """Differs whenever a file has been written or replaced."""

    inode: int
    size: int
    modified: float
    changed: float

    @classmethod
    def of(cls, path: Path) -> "FileStamp | None":
        try:
            found = path.stat()
        except OSError:
            return None
        return cls(found.st_ino, found.st_size, found.st_mtime, found.st_ctime)


@dataclass(frozen=True)
class Version:
    """All that the catalog and the declared jobs are made from."""

    text: str
    home: str
    tz: str
    variables: dict[str, str] = field(default_factory=dict)


class _MayBeHalfWritten(Refusal):
    """The file is valid, but is not to be believed yet."""


class ConfigWatcher(ABC):
    """`catalog` is the last good version, and `problem` says what is wrong with the one on disk."""

    def __init__(self, home: Path, tz: str, environ: Mapping[str, str]) -> None:
        self._home, self._tz, self._path = home, tz, home / FILE
        self._variables = {
            key: value for key, value in environ.items() if key.upper().startswith(PREFIX) and value.strip()
        }
        self._handled: object = None  # what `_look` gave when the file was last taken or refused
        self._seen: tuple[FileStamp | None, float] = None, 0  # the file, and the tick when it first was so
        self._version: Version | None = None
        self.catalog = read_catalog("", home=home, tz=tz)
        self.problem: Reason | None = None

    @abstractmethod
    def read_variable(self, name: str, text: str, catalog: Catalog, now: float) -> Declared:
        """Return the job that `OPENCLAW_CRON_NAME` declares. Its syntax is that of a chat command."""

    def refresh(self, now: float, *, serving: bool) -> bool:
        """Take in any change, and tell whether the catalog changed. Raises if no version was ever good."""
        look = self._look()
        if look == self._handled:
            return False
        if look[0] != self._seen[0]:
            self._seen = look[0], time.monotonic()
        if self._handled is not None:
            time.sleep(SETTLE)
            if look != self._look():
                return False
        before, stored = self._version, _stored()
        try:
            self._adopt(self._on_disk(stored, serving), stored, now, serving)
            self.problem = None
        except Refusal as refusal:
            if not before:
                if not stored or (serving and not stored.text.strip()):
                    raise
                self._use(replace(stored, tz=self._tz) if serving else stored)
            self.problem = refusal.reason
            if isinstance(refusal, _MayBeHalfWritten):
                return self._version != before  # and the next call looks again
            if serving:
                _alert_once(refusal.reason, now)
        self._handled = (look[0], self._look()[1])
        return self._version != before

    def follow(self) -> bool:
        """Take the version that the service last found good, on a machine that may not have the file."""
        stored = _stored()
        if stored is None or stored == self._version:
            return False
        self._use(stored)
        return True

    def _look(self) -> tuple[FileStamp | None, int | None]:
        """Return what changes when the file is worth reading again.

        That includes the jobs table while a name clashes with a chat's job, since removing that job mends it.
        """
        clashes = self.problem and self.problem["code"] == "job.clash"
        return FileStamp.of(self._path), signals.counts()["jobs"] if clashes else None

    def _on_disk(self, stored: Version | None, serving: bool) -> Version:
        """Return the version that this process should go by, if it is good."""
        if stored and not serving and database.dialect().is_server and not self._path.exists():
            return stored  # another machine has the file
        mine = Version(read_text(self._path), str(self._home), self._tz, self._variables)
        if stored and not serving and mine != stored and leases.service_is_up():
            # This shell's zone and variables are not the service's, and it is the service that fires jobs.
            return replace(stored, text=mine.text) if mine.home == stored.home else stored
        return mine

    def _adopt(self, version: Version, stored: Version | None, now: float, serving: bool) -> None:
        """Check a version, and then reconcile the jobs with it. Only the second part takes the write lock."""
        catalog = self._read(version)
        if version == stored and not serving:
            self._use(version, catalog)
            return
        if stored and version.text != stored.text:
            self._refuse_unfinished(version, catalog, stored)
        from_variables = {}
        for variable, text in version.variables.items():
            with reconcile.naming_place(variable):
                from_variables[variable] = self.read_variable(variable[len(PREFIX) :], text, catalog, now)
        wanted = reconcile.collect(catalog, from_variables)
        reconcile.prepare(wanted, catalog, now)
        with database.transaction():
            reconcile.apply(wanted, catalog, now, serving=serving)
            key_values.put(_GOOD, asdict(version))
            if serving:
                key_values.delete(_ALERTED)
            database.on_commit(lambda: self._use(version, catalog))  # ahead of those who hear the signal
            if version != self._version:
                signals.announce("jobs")
                log("declarations read", skills=len(catalog.skills), jobs=len(catalog.jobs))

    def _refuse_unfinished(self, version: Version, catalog: Catalog, stored: Version) -> None:
        """Refuse a valid file that an editor or a slow copy may not have finished writing.

        An empty one is never taken. One that has lost its end cannot be told from one whose last job was
        deleted on purpose, so it is taken once it has stayed the same for a while.
        """
        if not _NOT_A_COMMENT.search(version.text):
            if _NOT_A_COMMENT.search(stored.text):
                raise Refusal("service.config_empty", file=str(self._path))
            return
        if not self._has_lost_its_end(version, catalog, stored):
            return
        if _would_cancel_tasks(catalog):
            wait = CUT_SHORT_WAIT_WITH_QUEUE
        elif leases.service_is_up():
            wait = CUT_SHORT_WAIT
        else:
            return  # nothing is running or queued that a wrong reading could harm
        if self._unchanged_for() < wait:
            raise _MayBeHalfWritten("service.config_cut_short", file=str(self._path), wait=wait)

    def _has_lost_its_end(self, version: Version, catalog: Catalog, stored: Version) -> bool:
        """Tell whether the text is a start of the last good one, or lacks its last job or last skill."""
        if stored.text.rstrip() != version.text.rstrip() and stored.text.startswith(version.text):
            return True
        try:
            old = self.catalog if stored == self._version else self._read(stored)
        except Refusal:  # it was good in another zone or release
            return True
        built_in = read_catalog("", home=self._home, tz=self._tz).skills
        old_jobs, old_skills = list(old.jobs), [name for name in old.skills if name not in built_in]
        if old_jobs and old_jobs[-1] not in catalog.jobs:
            return True
        return bool(old_skills) and old_skills[-1] not in catalog.skills

    def _unchanged_for(self) -> float:
        """Return the file's age in seconds. Our own watch counts too, as a share's clock may be ahead."""
        stamp, since = self._seen
        return max(time.time() - stamp.changed, time.monotonic() - since) if stamp else 0

    def _read(self, version: Version) -> Catalog:
        return read_catalog(version.text, home=self._home / version.home, tz=version.tz)

    def _use(self, version: Version, catalog: Catalog | None = None) -> None:
        self.catalog, self._version = catalog or self._read(version), version


def _stored() -> Version | None:
    found = key_values.get(_GOOD)
    return Version(**found) if found else None


def _would_cancel_tasks(catalog: Catalog) -> bool:
    """Tell whether a job of the file that this catalog lacks has queued tasks."""
    dropped = [
        job for job in jobs.live() if job.origin == "file" and job.name.casefold() not in catalog.job_keys
    ]
    return any(task.status is TaskStatus.QUEUED for job in dropped for task in task_queue.open_of(job.id))


def _alert_once(problem: Reason, now: float) -> None:
    with database.transaction():
        if key_values.get(_ALERTED) != repr(problem):
            key_values.put(_ALERTED, repr(problem))
            outbox.post(ServiceAlert(make_reason("job.last_good", why=problem)), now)
            log("declarations refused", "error", reason=problem)

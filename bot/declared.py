"""What the owner declares: `cronbeat.toml` and `OPENCLAW_CRON_*`, kept in step with the jobs table."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from bot.commands import parser
from bot.settings import Settings
from scheduler import fields
from scheduler import jobs as definitions
from scheduler.config import FILE, Catalog, Declared, Options, check_name, read_catalog, read_text
from scheduler.config.options import ONLY_FOR_A_RUN
from scheduler.log import log
from scheduler.reasons import Reason, Refusal, make_reason
from scheduler.schedules import may_have_been_accepted, parse
from scheduler.worker import leases
from storage import dependencies, jobs, key_values, outbox
from storage.db import database, signals
from storage.messages import ServiceAlert
from storage.models import Job

PREFIX = "OPENCLAW_CRON_"
_GOOD, _ALERTED, _HIDDEN = "declared.good", "declared.alerted", "declared.hidden"
_SETTLE = 0.05  # an editor that saves in place has written the rest by then


@dataclass(frozen=True)
class Version:
    """All that the catalog and the declared jobs are made from."""

    text: str
    home: str
    tz: str
    variables: dict[str, str] = field(default_factory=dict)

    def read(self, settings: Settings) -> Catalog:
        return read_catalog(self.text, home=settings.home / self.home, tz=self.tz)


class Declarations:
    """`catalog` is the last good version, and `problem` says what is wrong with the one on disk."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._path = settings.home / FILE
        self._stamp: object = None
        self._version: Version | None = None
        self.catalog = read_catalog("", home=settings.home, tz=settings.tz)
        self.problem: Reason | None = None

    def refresh(self, now: float, *, serving: bool) -> bool:
        """Take in any change, and tell whether the catalog changed. Raises if no version was ever good."""
        if (stamp := self._look()) == self._stamp:
            return False
        if self._stamp is not None:
            time.sleep(_SETTLE)
            if stamp != self._look():
                return False
        before, stored = self._version, _stored()
        try:
            self._adopt(self._on_disk(stored, serving), stored, now, serving)
            self.problem = None
        except Refusal as refusal:
            if not before and (not stored or (serving and not stored.text.strip())):
                raise
            if not before and stored:
                self._use(replace(stored, tz=self._settings.tz) if serving else stored)
            self.problem = refusal.reason
            if serving:
                _alert_once(refusal.reason, now)
        self._stamp = (stamp[0], self._look()[1])
        return self._version != before

    def follow(self) -> bool:
        """Take the version that the service last found good, on a machine that may not have the file."""
        stored = _stored()
        if stored is None or stored == self._version:
            return False
        self._use(stored)
        return True

    def _look(self) -> tuple[object, int | None]:
        """A name that clashes with a chat's job is also mended by removing that job."""
        changes = signals.counts()["jobs"] if self.problem and self.problem["code"] == "job.clash" else None
        with suppress(OSError):
            found = self._path.stat()
            return (found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns), changes
        return None, changes

    def _on_disk(self, stored: Version | None, serving: bool) -> Version:
        settings = self._settings
        if stored and not serving and settings.database_url and not self._path.exists():
            return stored  # another machine has the file
        variables = {k: v for k, v in settings.environ.items() if k.upper().startswith(PREFIX) and v.strip()}
        mine = Version(read_text(self._path), str(settings.home), settings.tz, variables)
        if stored and not serving and mine != stored and leases.service_is_up():
            # This shell's zone and variables are not the service's, and it is the service that fires jobs.
            return replace(stored, text=mine.text) if mine.home == stored.home else stored
        return mine

    def _adopt(self, version: Version, stored: Version | None, now: float, serving: bool) -> None:
        catalog = version.read(self._settings)
        if version == stored and not serving:
            self._use(version, catalog)
            return
        with database.transaction():
            _sync(catalog, version.variables, now, serving)
            key_values.put(_GOOD, asdict(version))
            if serving:
                key_values.delete(_ALERTED)
            database.on_commit(lambda: self._use(version, catalog))  # ahead of those who hear the signal
            if version != self._version:
                signals.announce("jobs")
                log("declarations read", skills=len(catalog.skills), jobs=len(catalog.jobs))

    def _use(self, version: Version, catalog: Catalog | None = None) -> None:
        self.catalog, self._version = catalog or version.read(self._settings), version


def _stored() -> Version | None:
    found = key_values.get(_GOOD)
    return Version(**found) if found else None


def _alert_once(problem: Reason, now: float) -> None:
    with database.transaction():
        if key_values.get(_ALERTED) != repr(problem):
            key_values.put(_ALERTED, repr(problem))
            outbox.post(ServiceAlert(make_reason("job.last_good", why=problem)), now)
            log("declarations refused", "error", reason=problem)


def _sync(catalog: Catalog, variables: Mapping[str, str], now: float, serving: bool) -> None:
    in_file = catalog.jobs.values()
    wanted = {job.name.casefold(): (job, "file", f"{FILE} [jobs.{job.name}]") for job in in_file}
    for variable, text in variables.items():
        with _at(variable):
            job = _from_variable(variable, text, catalog, now)
        if twin := wanted.get(job.name):
            raise Refusal("job.declared_twice", name=job.name, one=twin[2], other=variable)
        wanted[job.name] = job, "env", variable

    # A shell without the service's variables only hides their jobs. The service decides when it starts.
    hidden = set(key_values.get(_HIDDEN, []))
    live = {job.name.casefold(): job for job in jobs.live()}
    for key, row in live.items():
        if row.origin == "chat" and key in wanted:
            raise Refusal("job.clash", name=row.name, place=wanted[key][2])
        if row.origin == "env" and key not in wanted and not serving:
            jobs.remove(row, now)
            hidden.add(row.id)
        elif row.origin != "chat" and key not in wanted:
            definitions.remove(row, catalog, now)
        elif row.origin != "chat" and row.schedule != wanted[key][0].schedule:
            dependencies.replace(row, {})  # or two jobs that swap places would look like a cycle in between
    for key, (job, origin, place) in wanted.items():
        with _at(place):
            _put(job, origin, live.get(key) or _bring_back(job.name, hidden, catalog, now), catalog, now)
    for job_id in hidden if serving else ():
        definitions.remove(jobs.by_id(job_id), catalog, now)
    key_values.put(_HIDDEN, [] if serving else sorted(hidden))


def _bring_back(name: str, hidden: set[int], catalog: Catalog, now: float) -> Job | None:
    """The row that this job had before, with its history and what it has processed."""
    row = jobs.last_removed(name)
    if row is None or row.origin == "chat":
        return None
    cursor = row.cursor
    definitions.restore(row, catalog, now)
    if row.id in hidden:
        hidden.remove(row.id)
        jobs.set_cursor(row, cursor)
    return row


def _put(job: Declared, origin: str, row: Job | None, catalog: Catalog, now: float) -> None:
    values: dict[str, Any] = asdict(job) | {"origin": origin}
    try:
        if row is None:
            definitions.add(catalog, now, **values)
        elif changed := {key: value for key, value in values.items() if getattr(row, key) != value}:
            definitions.edit(row, catalog, now, **changed)
    except Refusal as refusal:
        if not _has_passed(refusal):
            raise
        if row:
            definitions.remove(row, catalog, now)


def _has_passed(refusal: Refusal) -> bool:
    return refusal.code == "schedule.past"


def _from_variable(variable: str, text: str, catalog: Catalog, now: float) -> Declared:
    """A schedule, then maybe a skill and pairs. The skill need not exist yet."""
    name, args = check_name(variable[len(PREFIX) :].lower()), parser.from_text(text)
    schedule, skill = parser.phrase(args.words), name
    shorter = parser.phrase(args.words[:-1])
    if shorter and not _reads(schedule, catalog, now) and _reads(shorter, catalog, now):
        schedule, skill = shorter, parser.bare(args.words[-1])
        if not skill[:1].isalpha() and not catalog.find(skill):  # a wrong last field, not a skill
            schedule, skill = parser.phrase(args.words), name
    elif shorter and catalog.find(args.words[-1]) and not _reads(schedule, catalog, now):
        schedule, skill = shorter, args.words[-1]
    params: dict[str, Any] = {}
    if not catalog.find(skill):
        params = {key: value for key, value in args.pairs.items() if key not in fields.readers(Options)}
    else:
        skill = catalog.skill(skill).name
    known, options = catalog.split(skill, {k: v for k, v in args.pairs.items() if k not in params})
    for key in options.keys() & ONLY_FOR_A_RUN:
        raise Refusal("skill.only_for_a_run", key=key)
    return Declared(name, schedule, skill, params | known, options)


def _reads(schedule: str, catalog: Catalog, now: float) -> bool:
    try:
        parse(schedule, tz=catalog.tz, anchor=now, calendar=catalog.calendar)
    except Refusal as refusal:
        return _has_passed(refusal) or may_have_been_accepted(refusal)
    return True


@contextmanager
def _at(place: str) -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        raise Refusal("field.at", key=place, why=refusal.reason) from None

"""`doctor`: looks the installation over. A check yields what is well, or what to do about what is not."""

import os
import re
import shlex
import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from itertools import islice
from pathlib import Path

from bot import channels, service_reports
from bot.channel_registry import channel_of, is_personal_wechat
from bot.channels.base import Channel
from bot.commands import doctor_worker, warnings
from bot.commands.context import Context
from bot.commands.findings import Findings, Level
from bot.commands.parser import Args
from bot.commands.registry import command
from bot.commands.status import link_states
from bot.reply import Reply, Tone
from bot.settings import possible_typos
from scheduler.config import Skill, encoding_warnings
from scheduler.definitions import schedule_of
from scheduler.lifecycle import resources
from scheduler.reasons import Reason, Refusal, make_reason
from scheduler.worker import leases
from storage import key_values, outbox
from storage.db import database
from storage.db.errors import Unavailable
from storage.models import Job

MARKS: dict[Level, str] = {"bad": "❌", "warn": "⚠️", "ok": "✅"}
LOW_DISK = 1 << 30
# A shell line's first word, unless the shell itself knows it.
_PROGRAM = re.compile(
    r"(?!(?:\.|alias|case|cd|command|eval|exec|exit|export|for|if|read|set|trap|ulimit|umask|unset|until|wait|while)$)"
    r"[\w./~-]+"
)


@command("doctor", who="admin")
def doctor(ctx: Context, args: Args) -> Reply:
    ctx.arguments(args, 0, 0)
    checks = WORKER_CHECKS if doctor_worker.is_for_workers(ctx) else CHECKS
    found = [
        {"check": name, "level": level, "text": ctx.tr.of(finding)}
        for name, check in checks.items()
        for level, finding in list(islice(check(ctx), 20)) or [("ok", make_reason(f"doctor.{name}_ok"))]
    ]
    lines = {
        level: [f"{mark} {each['text']}" for each in found if each["level"] == level]
        for level, mark in MARKS.items()
    }
    tone: Tone = "warn" if lines["warn"] else "good"
    if lines["bad"]:
        tone = "bad"
    return ctx.reply(
        ctx.tr("doctor.title", bad=len(lines["bad"]), warn=len(lines["warn"])),
        *map("\n".join, lines.values()),
        tone=tone,
        data={"ok": not lines["bad"], "findings": found},
    )


def _zone(ctx: Context) -> Findings:
    if ctx.catalog.tz in ("UTC", "Etc/UTC") and "TZ" not in ctx.settings.environ:
        yield "warn", make_reason("job.utc")
    else:
        yield "ok", make_reason("doctor.zone", at=ctx.now)


def _settings(ctx: Context) -> Findings:
    settings = ctx.settings
    for path in (settings.home, settings.env_file):
        if path.exists() and path.stat().st_mode & 0o077:
            yield "warn", make_reason("doctor.not_private", path=str(path))
    if settings.host not in ("127.0.0.1", "::1", "localhost") and not settings.public_url.startswith("https"):
        yield "warn", make_reason("doctor.no_tls", host=settings.host)
    for hint in possible_typos(settings):
        yield "warn", hint.reason


def _skills(ctx: Context) -> Findings:
    if ctx.problem:
        yield "bad", ctx.problem
    for warning in encoding_warnings(ctx.settings.home):
        yield "warn", warning
    used = set()
    for job in ctx.jobs():
        used.add(job.skill)
        try:
            schedule_of(job, ctx.catalog)
            ctx.catalog.snapshot(job.skill, job.params, job.options)
        except Refusal as refusal:
            if ctx.catalog.find(job.skill):
                yield "bad", make_reason("doctor.job_broken", name=job.name, why=refusal.reason)
            else:
                yield "bad", make_reason("job.unbound", name=job.name, skill=job.skill)
    offered = {pool.resource for pool in resources.pools(ctx.catalog)}
    offered |= {name for name, slots in ctx.settings.resources.items() if slots}  # the service may be down
    for skill in ctx.catalog.skills.values():
        for name in sorted(skill.resources - offered):
            why = make_reason("reason.no_resource", resource=name)
            yield "bad", make_reason("pipeline.skill_lacks_resource", skill=skill.name, why=why)
        if not skill.builtin or skill.name in used:
            for code, what in dict.fromkeys(_missing(ctx, skill)):
                yield "bad", make_reason(code, skill=skill.name, what=what)
        for key in skill.params_in_code:
            yield "warn", make_reason("skill.param_in_code", skill=skill.name, key=key)


def _missing(ctx: Context, skill: Skill) -> Iterator[tuple[str, str]]:
    """Yield each folder, variable or program that a skill needs and lacks, with the code of its text."""
    for folder in filter(None, [skill.cwd, skill.source.dir if skill.source else None]):
        if not os.access(os.path.join(folder, "."), os.R_OK | os.X_OK):
            yield "doctor.no_folder", folder
    if skill.output and not os.access(_nearest_existing(skill.output), os.W_OK):
        yield "doctor.not_writable", skill.output
    for key in re.findall(r"\$\{(\w+)\}", " ".join(skill.env.values())):
        if key not in ctx.settings.environ:
            yield "doctor.no_variable", key
    steps = skill.every_step
    lines = [
        skill.source.command if skill.source else None,
        *(step.value for step in steps if step.kind == "run"),
    ]
    programs = ["openclaw" for step in steps if step.kind == "openclaw"]
    programs += [step.extra.get("interpreter", "") for step in steps if step.kind == "python"]
    for line in filter(None, lines):
        with suppress(ValueError, IndexError):
            first = shlex.split(line, comments=True)[0] if isinstance(line, str) else line[0]
            if not isinstance(line, str) or _PROGRAM.fullmatch(first):
                programs.append(first)
    path = skill.env.get("PATH", ctx.settings.step_environ.get("PATH"))
    for program in filter(None, programs):
        placed = os.path.join(skill.cwd, os.path.expanduser(program)) if "/" in program else program
        if "{" not in program and "$" not in (path or "") and not shutil.which(placed, path=path):
            yield "doctor.no_program", program


def _nearest_existing(path: str) -> Path:
    """Return the folder itself or, if it is not there, the one in which it would be made."""
    return next(each for each in (Path(path), *Path(path).parents) if os.path.exists(each))


def _database(ctx: Context) -> Findings:
    try:
        with database.transaction(lock_timeout=2):
            key_values.put("doctor", ctx.now)
    except Unavailable as error:
        yield "bad", error.reason


def _disk(ctx: Context) -> Findings:
    folders = [str(ctx.settings.home), *(skill.output for skill in ctx.catalog.skills.values())]
    for folder in {
        os.stat(each).st_dev: each for each in map(_nearest_existing, filter(None, folders))
    }.values():
        usage = shutil.disk_usage(folder)
        if usage.free < max(LOW_DISK, usage.total / 50):
            level: Level = "bad" if usage.free < LOW_DISK / 10 else "warn"
            yield level, make_reason("doctor.disk_low", folder=str(folder), megabytes=usage.free >> 20)


def _service(ctx: Context) -> Findings:
    if not ctx.service_is_up:
        yield "bad", make_reason("status.start_the_service")
        return
    health = ctx.runtime.health() if ctx.runtime else _ask_healthz(ctx)
    if not health:
        yield "warn", make_reason("doctor.no_answer", port=service_reports.local_port() or ctx.settings.port)
    for problem in service_reports.part_problems(health):
        yield "bad", problem
    for problem in service_reports.env_problems():
        yield "warn", problem


def _ask_healthz(ctx: Context) -> dict[str, bool]:
    """Return which parts work in the service on this machine, or nothing if it does not answer."""
    import json
    from http.client import HTTPConnection, HTTPException

    if not any(each.role == "serve" and each.machine == leases.machine() for each in leases.alive()):
        return {}
    connection = HTTPConnection(
        ctx.settings.host, service_reports.local_port() or ctx.settings.port, timeout=3
    )
    try:
        connection.request("GET", "/healthz")
        answer = dict(json.load(connection.getresponse()))
        return {part: works for part, works in answer.items() if part != "ok"}
    except (OSError, HTTPException, TypeError, ValueError):
        return {}
    finally:
        connection.close()


def _duplicates(ctx: Context) -> Findings:
    for group in warnings.duplicate_groups(ctx):
        yield "warn", make_reason("doctor.twins", jobs=[job.name for job in group[:6]], skill=group[0].skill)


def _calendar(ctx: Context) -> Findings:
    on_workdays = []
    for job in ctx.jobs():
        with suppress(Refusal):
            if schedule_of(job, ctx.catalog).uses_workdays:
                on_workdays.append(job.name)
    for year in sorted({datetime.fromtimestamp(ctx.now + days * 86400, UTC).year for days in (0, 30)}):
        if on_workdays and not ctx.catalog.calendar.knows(year):
            yield "warn", make_reason("reason.calendar", year=year, jobs=on_workdays[:10])


def _channels(ctx: Context) -> Findings:
    """Check each chat service without listening, since a second connection would take the messages."""
    import asyncio

    async def check(channel: Channel, *, connected: bool) -> Reason | None:
        try:
            return await channel.check(connected=connected)
        finally:
            await channel.close()

    links, configured = link_states(ctx), channels.configured(ctx.settings)
    for name, channel in configured.items():
        link = links.get(name, {})
        if why := asyncio.run(check(channel, connected=link.get("state") == "up")) or link.get("why"):
            yield "bad", make_reason("doctor.channel", name=name, why=why)
        else:
            yield "ok", make_reason("doctor.channel_up" if name in links else "doctor.channel_set", name=name)
    if not configured:
        yield "warn", make_reason("doctor.no_channel")


def _boot(ctx: Context, advice: str = "doctor.no_boot") -> Findings:
    config = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    folders = (Path("/etc/systemd/system"), config / "systemd/user")
    enabled = any(next(folder.glob("*.wants/cronbeat.service"), None) for folder in folders)
    if not enabled:
        yield "warn", make_reason("doctor.in_container" if Path("/.dockerenv").exists() else advice)


def _ping(ctx: Context) -> Findings:
    if not ctx.settings.ping_url:
        yield "warn", make_reason("doctor.no_ping")


def _alert_targets(ctx: Context) -> Findings:
    """Check that the alerts of every job, and the service's own, have a target that works."""
    from bot.alerts import targets

    failing = {target.name: target for target in outbox.failing_targets()}
    for target in failing.values():
        yield "bad", make_reason("status.target_failing", name=target.name, why=target.why)
    switched_on = channels.configured(ctx.settings)

    def reaches(target: str) -> bool:
        return target not in failing and (
            targets.kind_of(target) is not targets.TargetKind.CHAT or channel_of(target) in switched_on
        )

    def working_targets(job: Job | None) -> list[str]:
        return list(filter(reaches, targets.for_alerts(job, ctx.settings, ctx.catalog)))

    def is_only_wechat(found: list[str]) -> bool:
        return bool(found) and all(map(is_personal_wechat, found))

    by_job, for_service = {job.name: working_targets(job) for job in ctx.jobs()}, working_targets(None)
    if without_target := [name for name, found in by_job.items() if not found]:
        yield "bad", make_reason("doctor.unheard", count=len(without_target), jobs=without_target[:5])
    elif not for_service:
        yield "warn", make_reason("doctor.service_unheard")
    if any(map(is_only_wechat, [for_service, *by_job.values()])):
        yield "bad", make_reason("wechat.only_way")


CHECKS: dict[str, Callable[[Context], Findings]] = {
    "zone": _zone,
    "settings": _settings,
    "skills": _skills,
    "database": _database,
    "disk": _disk,
    "service": _service,
    "duplicates": _duplicates,
    "calendar": _calendar,
    "channels": _channels,
    "boot": _boot,
    "ping": _ping,
    "phone": _alert_targets,
}
WORKER_CHECKS: dict[str, Callable[[Context], Findings]] = {
    **{name: check for name, check in CHECKS.items() if name not in ("ping", "phone")},
    "zone": doctor_worker.zone,
    "service": doctor_worker.service,
    "channels": doctor_worker.channels,
    "boot": partial(_boot, advice="doctor.no_worker_boot"),
}

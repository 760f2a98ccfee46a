"""`hook`, `watch` and `login`. Their answers hold secrets, which are never given in a group."""

from dataclasses import replace
from typing import Any

from bot import links, views
from bot.commands import definitions
from bot.commands.adding import check_new_job
from bot.commands.context import Context
from bot.commands.model import Outcome, Write
from bot.commands.parser import Args, bare, phrase
from bot.commands.registry import command
from bot.reply import Reply, Section
from scheduler.config import MONITOR, check_name
from scheduler.definitions import schedule_of
from scheduler.jobs import next_run
from scheduler.reasons import Refusal
from storage import jobs, logins, people
from storage.logins import LoginKind
from storage.models import Job

_ROTATE = ("rotate", "轮换", "更换", "重置")


@command("hook", who="admin", writes=True, help="hook.help_hook")
def hook(ctx: Context, args: Args) -> Outcome:
    name, *rotate = ctx.arguments(args, 1, 2)
    if rotate and bare(rotate[0]).casefold() not in _ROTATE:
        raise ctx.usage()
    job = ctx.job(name)
    _require_privacy(ctx)

    def change() -> None:
        ctx.unchanged(job)
        if rotate:  # every sender must be set up anew, so no old address is needed any more
            jobs.retire_former_names(job)
        if rotate or not (job.ping_key if job.is_monitor else job.hook_secret):
            _renew_secret(job)
            ctx.record(job, args)

    def reply(_: None) -> Reply:
        parts, data = _address(ctx, job)
        title = ctx.tr("hook.rotated" if rotate else "hook.title", name=job.name)
        return ctx.reply(title, *parts, data={"name": job.name} | data)

    return Write(change, reply)


@command("watch", writes=True, needs_skills=True, help="hook.help_watch")
def watch(ctx: Context, args: Args) -> Outcome:
    name, *schedule = ctx.arguments(args, 2, None, keys=None)
    definitions.check_stars(ctx, phrase(schedule))
    store = check_new_job(ctx, check_name(bare(name)), phrase(schedule), MONITOR, args)

    def change() -> Job:
        job = store()
        _renew_secret(job)
        return job

    def reply(job: Job) -> Reply:
        tr, grace = ctx.tr_for(job), ctx.catalog.snapshot(job.skill, job.params).params["grace"]
        due = next_run(job, ctx.catalog, ctx.now)
        parts, data = _address(ctx, job) if ctx.direct else ([tr("hook.ask_privately", name=job.name)], {})
        return ctx.reply(
            tr("hook.watching", name=job.name),
            tr("hook.expects", schedule=schedule_of(job, ctx.catalog).describe(tr.lang), grace=grace),
            tr("hook.first_due", at=due) if due else None,
            *parts,
            tone="good",
            data={**views.job(job, ctx.catalog, tr), **data},
        )

    return Write(change, reply)


@command("login", who="admin", writes=True, help="hook.help_login")
def login(ctx: Context, args: Args) -> Outcome:
    ctx.arguments(args, 0, 0)
    _require_privacy(ctx)
    if not ctx.settings.api_token:
        raise Refusal("hook.never_served")
    person = ctx.sender if ctx.sender in people.admins(ctx.settings.admins) else None
    token_digest = logins.digest(ctx.settings.api_token)

    def reply(code: str) -> Reply:
        url = f"{links.base_url(ctx.settings)}/login?code={code}"
        title = ctx.tr("hook.login", life=logins.LIFETIME[LoginKind.LINK])
        return replace(ctx.reply(title, url, _local_only(ctx), data={"url": url}), qr_code=url)

    return Write(lambda: logins.issue(LoginKind.LINK, token_digest, person, ctx.now), reply)


def _require_privacy(ctx: Context) -> None:
    if not ctx.direct:
        raise Refusal("hook.not_in_a_group")


def _renew_secret(job: Job) -> None:
    import base64
    import secrets
    import uuid

    if job.is_monitor:
        jobs.set_ping_key(job, str(uuid.uuid4()))
        return
    key = ""  # Standard Webhooks wants base64, whose `+` and `/` get mangled when pasted
    while not key.rstrip("=").isalnum():
        key = base64.b64encode(secrets.token_bytes(32)).decode()
    jobs.set_hook_secret(job, f"whsec_{key}")


def _address(ctx: Context, job: Job) -> tuple[list[Section | str | None], dict[str, Any]]:
    """Return the paragraphs and the JSON fields that say how to call a job or ping a monitor."""
    from urllib.parse import quote

    base, data = links.base_url(ctx.settings), dict.fromkeys(("url", "secret", "ping_url"))
    if job.is_monitor:
        data["ping_url"] = url = f"{base}/ping/{job.ping_key}"
        text, line = ctx.tr("hook.ping_url", url=url), f"; curl -fsS -m 10 --retry 5 -o /dev/null {url}/$?"
    else:
        url = f"{base}/hooks/{quote(job.name)}"
        data |= {"url": url, "secret": job.hook_secret}
        text = ctx.tr("hook.url", url=url, secret=job.hook_secret)
        line = f"curl -X POST -H 'Authorization: Bearer {job.hook_secret}' {url}"
    return [text, Section(line, output=True), _local_only(ctx)], data


def _local_only(ctx: Context) -> str | None:
    return None if ctx.settings.public_url else ctx.tr("hook.local_only")

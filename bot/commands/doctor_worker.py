"""The checks of `doctor` that differ on a machine with only a worker, whose home has no chats or targets."""

from bot import service_reports
from bot.commands.context import Context
from bot.commands.findings import Findings
from bot.commands.status import link_states
from scheduler.config import FILE
from scheduler.reasons import make_reason
from scheduler.worker import leases
from storage import outbox
from storage.db import database


def is_for_workers(ctx: Context) -> bool:
    """Tell whether this machine and home are meant to work for a service that runs elsewhere."""
    if ctx.runtime or not database.dialect().is_server:
        return False
    roles = _roles_here()
    if "serve" in roles:
        return False
    if (ctx.settings.home / FILE).exists():
        return "worker" in roles and ctx.service_is_up
    return "worker" in roles or ctx.service_is_up


def zone(ctx: Context) -> Findings:
    yield "ok", make_reason("doctor.zone", at=ctx.now)  # the service's, whatever TZ says here


def service(ctx: Context) -> Findings:
    """Check that a worker runs here, and pass on what the services have stored about themselves."""
    problems = service_reports.part_problems({}) if ctx.service_is_up else [make_reason("doctor.no_serve")]
    if "worker" not in _roles_here():
        problems.append(make_reason("doctor.no_worker"))
    for problem in problems:
        yield "bad", problem
    if not problems:
        machines = {each.machine.split()[0] for each in leases.alive() if each.role == "serve"}
        yield "ok", make_reason("doctor.worker_ok", machines=sorted(machines))


def channels(ctx: Context) -> Findings:
    """Pass on the trouble that the service has with its chats and targets."""
    for name, link in link_states(ctx).items():
        if link["why"]:
            yield "bad", make_reason("doctor.channel", name=name, why=link["why"])
    for target in outbox.failing_targets():
        yield "bad", make_reason("status.target_failing", name=target.name, why=target.why)
    yield "ok", make_reason("doctor.checked_at_serve")


def _roles_here() -> set[str]:
    return {each.role for each in leases.alive() if each.machine == leases.machine()}

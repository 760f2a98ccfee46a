"""What each running `serve` has stored about itself, for commands in other processes."""

import os
import time
from collections.abc import Mapping
from dataclasses import asdict, dataclass

from scheduler.reasons import Reason, make_reason
from scheduler.worker import leases
from storage import key_values

_PREFIX = "service."


@dataclass(frozen=True)
class ServiceReport:
    port: int  # the real one, also under CRONBEAT_PORT=0
    failing_parts: list[str]
    env_problems: list[Reason]


def publish(report: ServiceReport) -> None:
    """Store this process's report, and delete those of processes that are gone. Needs a transaction."""
    for key in key_values.with_prefix(_PREFIX).keys() - _live_keys():
        key_values.delete(_PREFIX + key)
    key_values.put(_PREFIX + _key(leases.machine(), os.getpid()), asdict(report))


def is_published() -> bool:
    """Tell whether this process's report is stored. Another deletes it if our lease ran out meanwhile."""
    return key_values.get(_PREFIX + _key(leases.machine(), os.getpid())) is not None


def local_port() -> int | None:
    """Return the port on which a service on this machine listens."""
    here = f"{leases.machine()}/"
    return next((report.port for key, report in _current().items() if key.startswith(here)), None)


def part_problems(own_health: Mapping[str, bool]) -> list[Reason]:
    """Return a problem for each part that fails, in this process or in any service. Ask only if one is up."""
    if not own_health and not _live_keys():
        return [make_reason("service.unresponsive")]
    own = _key(leases.machine(), os.getpid())
    failing = [part for part, works in own_health.items() if not works]
    failing += [part for key, report in _current().items() if key != own for part in report.failing_parts]
    return [make_reason("service.part_down", part=part_name(part)) for part in dict.fromkeys(failing)]


def part_name(part: str) -> Reason:
    """Return what people call a background part."""
    return make_reason(f"service.part_{part}")


def env_problems() -> list[Reason]:
    """Return what the services say about their `.env`: a broken edit, or settings that need a restart."""
    return [problem for report in _current().values() for problem in report.env_problems]


def calls_prefix(now: float) -> str:
    """Return how the keys start under which this month's calls of each channel's API are counted."""
    return time.strftime("calls.%Y-%m.", time.localtime(now))


def _key(machine: str, pid: int) -> str:
    return f"{machine}/{pid}"


def _live_keys() -> set[str]:
    return {_key(worker.machine, worker.pid) for worker in leases.alive() if worker.role == "serve"}


def _current() -> dict[str, ServiceReport]:
    live = _live_keys()
    return {
        key: ServiceReport(**value) for key, value in key_values.with_prefix(_PREFIX).items() if key in live
    }

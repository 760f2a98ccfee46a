"""Reads and checks the value of one setting. The fields of `Settings` name these functions."""

import os
import re
import time
import unicodedata
from contextlib import suppress

from bot import channel_registry
from scheduler import fields as f
from scheduler.reasons import Refusal

http_url = f.url("https", "http")


def _normalized(value: str) -> str:
    return unicodedata.normalize("NFKC", value).strip()


def zone(value: str) -> str:
    """Read a zone's name, also in the C library's forms: `:Asia/Shanghai`, or the path of its file."""
    name = _normalized(value).removeprefix(":").rpartition("zoneinfo/")[2]
    if name == "/etc/localtime":
        return machine_zone()
    return f.zone({"CST-8": "Asia/Shanghai", "UTC0": "UTC"}.get(name, name))


def lang(value: str) -> str:
    return f.choice("en", "zh")(re.split(r"[-_.]", value)[0])


def host(value: str) -> str:
    name = _normalized(value).strip("[]")
    if not re.fullmatch(r"[\w.-]+|[0-9a-fA-F]*:[0-9a-fA-F]*:[\w:.%]*", name):
        raise Refusal("setting.host", value=value)
    return name


def base_url(value: str) -> str:
    return http_url(value).rstrip("/")


def secret(value: str) -> str:
    if not re.fullmatch(r"[!-~]+", value):
        raise Refusal("setting.secret")
    return value


def database(value: str) -> str:
    if not value.startswith(("postgresql://", "postgres://")):
        raise Refusal("setting.database")
    return value


def admin(value: str) -> str:
    channel, _, user = _normalized(value).partition(":")
    if channel.lower() not in channel_registry.CHANNELS or not user:
        raise Refusal("setting.admin", value=value)
    return f"{channel.lower()}:{user}"


def quiet_hours(value: str) -> str:
    clock = r"\s*([01]?[0-9]|2[0-4]):([0-5][0-9])\s*"
    found = re.fullmatch(rf"{clock}[-~–—至到]{clock}", _normalized(value))
    times = [f"{int(found[n]) % 24:02}:{found[n + 1]}" for n in (1, 3)] if found else []
    if len(set(times)) != 2:
        raise Refusal("setting.quiet_hours", value=value)
    return "-".join(times)


def escalation_step(value: str) -> str:
    step = _normalized(value).lower()
    how, _, after = step.partition(":")
    if how not in ("remind", "app", "sms", "phone") or not after:
        raise Refusal("setting.escalate", value=value)
    f.duration(after)
    return step


def resources(value: str) -> dict[str, int]:
    """Read `gpu=2,encoder=1`."""
    from scheduler.config.reader import read_resources

    tidied = re.sub(r" ?= ?", "=", " ".join(_normalized(value).split()))
    pairs = [each.partition("=") for each in f.several(str)(tidied)]
    repeats_a_name = len({name.casefold() for name, _, _ in pairs}) < len(pairs)
    if repeats_a_name or not all(equals for _, equals, _ in pairs):
        raise Refusal("setting.resources", value=value)
    return read_resources({name: slots for name, _, slots in pairs})


def version(value: str) -> str:
    number = _normalized(value).removeprefix("v")
    if not re.fullmatch(r"[0-9]{1,2}(\.[0-9]{1,2}){2}", number):
        raise Refusal("wechat.bad_version", value=value)
    return number


def feishu_domain(value: str) -> str:
    return base_url(value) if "/" in value else f.choice("feishu", "lark")(value)


def machine_zone() -> str:
    """Return the machine's own time zone. /etc/localtime comes first, so a shell's TZ cannot mislead."""
    with suppress(OSError, Refusal):
        return f.zone(os.readlink("/etc/localtime").rpartition("zoneinfo/")[2].replace("Etc/UTC", "UTC"))
    from tzlocal import get_localzone_name

    try:
        name = get_localzone_name()
    except (KeyError, ValueError, OSError):
        name = ""
    if not name and (time.timezone or time.daylight):
        raise Refusal("setting.no_zone")  # guessing UTC would run every job at the wrong hour
    return f.zone(name if name and name != "Etc/UTC" else "UTC")

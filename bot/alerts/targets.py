"""Where a message can go. A chat is named `channel:id`; a URL is a secret, so it goes by kind and digest."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from hashlib import sha256
from urllib.parse import urlsplit

from bot import views
from bot.alerts import push, webhooks
from bot.alerts.wording import Letter
from bot.channels.base import Channel, Undelivered
from bot.settings import Settings
from scheduler.config import Catalog
from scheduler.definitions import options_of
from scheduler.reasons import make_reason
from storage import jobs, key_values, outbox
from storage.models import Job

TERMINAL = "terminal"
SUBSCRIBED = "alerts."  # facts: a chat that said `alerts here`, to the keys of its jobs, or none for all
_KEY = re.compile(r"\$\{(\w+)\}")
# Apprise takes these two robots' refusals for success, so its URLs for them become their own.
_OWN = (
    (r"wecombot://([\w-]+).*", r"https://qyapi.weixin.qq.com/cgi-bin/webhook/send?key=\1"),
    (r"dingtalk://(?:(\w+)@)?(\w+).*", r"https://oapi.dingtalk.com/robot/send?access_token=\2#secret=\1"),
)


@dataclass(frozen=True)
class Address:
    kind: str  # a robot, `http`, or Apprise's scheme
    url: str = field(repr=False)
    missing: str | None = None  # a `${KEY}` that has no value

    @property
    def name(self) -> str:
        return f"{self.kind}-{sha256(self.url.encode(errors='replace')).hexdigest()[:6]}"

    @property
    def robot(self) -> webhooks.Robot | None:
        return webhooks.ROBOTS.get(self.kind.removesuffix("-webhook")) if "-webhook" in self.kind else None

    async def send(self, letter: Letter, now: float) -> None:
        if self.missing:
            raise Undelivered(make_reason("alert.missing_key", key=self.missing), "give_up")
        if self.robot:
            await webhooks.to_robot(self.robot, self.url, letter.without_buttons, now)
        elif self.kind == "http":
            await webhooks.to_machine(self.url, letter.json)
        else:
            await push.send(self.url, letter.without_buttons)


def address(written: str, environ: Mapping[str, str]) -> Address:
    if missing := next((key for key in _KEY.findall(written) if not environ.get(key)), None):
        return Address("unset", written, missing)
    url = _KEY.sub(lambda key: environ[key[1]].strip(), written)
    for theirs, ours in _OWN:
        if found := re.fullmatch(theirs, url, re.IGNORECASE):
            url = found.expand(ours)
    with suppress(ValueError):
        scheme = urlsplit(url).scheme if "://" in url else ""
        if scheme in ("http", "https"):
            return Address(f"{robot}-webhook" if (robot := webhooks.robot_of(url)) else "http", url)
        return Address(scheme or "url", url)
    return Address("url", url)


def addresses(settings: Settings, catalog: Catalog, *jobs: Job | None) -> dict[str, Address]:
    """The URLs that get every alert, and those of these jobs."""
    own = [url for job in jobs if job for url in options_of(job, catalog).alert_urls]
    found = (address(url, settings.environ) for url in (*settings.alert_urls, *own))
    return {each.name: each for each in found}


def is_chat(target: str) -> bool:
    return ":" in target


def is_machine(target: str) -> bool:
    return target.startswith("http-")


def channel_of(chat: str, channels: Mapping[str, Channel]) -> tuple[Channel | None, str]:
    channel, _, bare = chat.partition(":")
    return channels.get(channel), bare


def own_chats(job: Job | None, catalog: Catalog) -> list[str]:
    chats = views.chats_of(job, catalog) if job else []
    return [chat for chat in chats if is_chat(chat) and not chat.startswith(f"{TERMINAL}:")]


def subscribers(job: Job | None) -> list[str]:
    wanted = key_values.with_prefix(SUBSCRIBED)
    return [chat for chat, keys in wanted.items() if not keys or (job and job.name.casefold() in keys)]


def for_notices(job: Job | None, catalog: Catalog) -> list[str]:
    return own_chats(job, catalog) or subscribers(job)


def for_alerts(job: Job | None, settings: Settings, catalog: Catalog) -> list[str]:
    return list(
        dict.fromkeys([*own_chats(job, catalog), *subscribers(job), *addresses(settings, catalog, job)])
    )


def every_target(settings: Settings, catalog: Catalog, named: Sequence[Job]) -> dict[str, int | None]:
    """Each with a job that has it, by which the sender finds a job's own URL."""
    found: dict[str, int | None] = dict.fromkeys(addresses(settings, catalog))
    if not named:
        found |= dict.fromkeys(key_values.with_prefix(SUBSCRIBED))
    for job in named or jobs.live():
        found |= dict.fromkeys(for_alerts(job, settings, catalog), job.id)
    return found


def failing_targets(settings: Settings, catalog: Catalog) -> list[outbox.Target]:
    """Without those that are gone, as a URL is once its key has been mended."""
    failing = outbox.failing_targets()
    current = every_target(settings, catalog, ()) if failing else {}
    return [target for target in failing if target.name in current]


async def send(
    target: str, urls: Mapping[str, Address], channels: Mapping[str, Channel], letter: Letter, now: float
) -> str | None:
    """One try. Returns a chat service's ID of the message, or raises Undelivered."""
    if target in urls:
        await urls[target].send(letter, now)
        return None
    channel, chat = channel_of(target, channels)
    if not (channel and chat):
        raise Undelivered(make_reason("alert.channel_off" if chat else "alert.gone"))
    return await channel.send(chat, letter.reply, letter.key)

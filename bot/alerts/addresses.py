"""Reads an alert URL as people write it. A URL is a secret, so its target is named by label and digest."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from hashlib import sha256
from urllib.parse import urlsplit

from bot.alerts import services
from bot.alerts.services import PushService

PROGRAM_LABEL = "http"
_VARIABLE = re.compile(r"\$\{(\w+)\}")

# Other ways to write a known service's URL: Apprise's for two robots, and what push services show their
# users, which would else be taken for the user's own program.
_REWRITES = (
    (r"wecombot://([\w-]+).*", r"https://qyapi.weixin.qq.com/cgi-bin/webhook/send?key=\1"),
    (r"dingtalk://(?:(\w+)@)?(\w+).*", r"https://oapi.dingtalk.com/robot/send?access_token=\2#secret=\1"),
    (r"https?://sctapi\.ftqq\.com/([\w-]+)\.send.*", r"schan://\1"),
    (r"https?://\w+\.push\.ft07\.com/send/([\w-]+)\.send.*", r"schan://\1"),
    (
        r"https?://(?:www\.)?pushplus\.plus/send(?:/|/?\?(?:.*&)?token=)([\w-]+).*?(?:[?&](topic=[^&]*).*)?",
        r"pushplus://\1?\2",
    ),
    (r"https?://api\.day\.app/(\w+)[^?]*(\?.*)?", r"barks://api.day.app/\1\2"),
    (r"https?://ntfy\.sh/(.+)", r"ntfys://ntfy.sh/\1"),
)

# Robots are known by their path alone, so that a private deployment or a relay is known too.
_ROBOTS = (
    (r"/open-apis/bot/v2/hook/[^/]+/?$", "feishu-webhook", services.FEISHU_ROBOT),
    (r"/cgi-bin/webhook/send/?$", "wecom-webhook", services.WECOM_ROBOT),
    (r"/robot/send/?$", "dingtalk-webhook", services.DINGTALK_ROBOT),
)

# The usual forms of these. Those with Apprise's further options are left to Apprise.
_PUSH_SERVICES = (
    (r"schan://SCT[a-zA-Z0-9]{1,200}/?", services.SERVERCHAN),
    (r"pushplus://[\w-]+/?(?:\?(?:topic|channel)=[\w-]+(?:&channel=\w+)?)?", services.PUSHPLUS),
)

# Services that write to a person's own phone or mailbox. PushPlus's `topic` and `channel` can name a group.
_PERSONAL = re.compile(
    r"(?:schan|barks?|ntfys?|mailtos?|pushdeers?|gotifys?|pover)://|pushplus://(?!.*[?&](?:topic|channel)=)"
)


@dataclass(frozen=True)
class Address:
    label: str  # a robot's name, `http` for a program, or Apprise's scheme
    url: str = field(repr=False)
    service: PushService | None = None  # set if cronbeat calls it itself
    missing: str | None = None  # a `${KEY}` that has no value

    @property
    def name(self) -> str:
        """The target's name, such as `ntfys-3fa9c1`. It is stored, so it must not change."""
        return f"{self.label}-{sha256(self.url.encode(errors='replace')).hexdigest()[:6]}"

    @property
    def is_personal(self) -> bool:
        """Whether it reaches one person. A service that is not known to is taken for a group."""
        return bool(_PERSONAL.match(self.url))

    @property
    def host(self) -> str | None:
        """The server of a web address. In Apprise's other schemes, what stands there may be the key."""
        try:
            parts = urlsplit(self.url)
            host, port = parts.hostname, parts.port
        except ValueError:
            return None
        # A password with a bare `/`, `?` or `#` ends the server's part early, so its start looks like a host.
        has_stray_at = self.url.count("@") != parts.netloc.count("@")
        if parts.scheme not in ("http", "https") or self.missing or has_stray_at or not host:
            return None
        return f"{host}:{port}" if port else host


def read(written: str, environ: Mapping[str, str]) -> Address:
    """Return the address that a written URL stands for. One that is wrong fails only when it is used."""
    for key in _VARIABLE.findall(written):
        if not environ.get(key):
            return Address("unset", written, missing=key)
    url = _VARIABLE.sub(lambda key: environ[key[1]].strip(), written)
    for pattern, template in _REWRITES:
        if found := re.fullmatch(pattern, url, re.IGNORECASE):
            url = found.expand(template).removesuffix("?")
    try:
        parts = urlsplit(url)
    except ValueError:
        return Address("url", url)
    if "://" not in url or not parts.scheme:
        return Address("url", url)
    if parts.scheme in ("http", "https"):
        for path, label, robot in _ROBOTS:
            if re.search(path, parts.path):
                return Address(label, url, robot)
        return Address(PROGRAM_LABEL, url)
    service = next((service for form, service in _PUSH_SERVICES if re.fullmatch(form, url)), None)
    return Address(parts.scheme, url, service)

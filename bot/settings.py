"""Settings: the environment, over the home's `.env`."""

import os
import re
import time
import unicodedata
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import unquote

from bot import channel_registry, envfile
from bot.locales import Lang
from scheduler import fields as f
from scheduler.reasons import Refusal

_CHANNEL_PREFIXES = ("feishu_", "wecom_")  # not those of other channels: steps inherit owners' own BRIDGE_…
PLAIN_NAMES = ("tz", *_CHANNEL_PREFIXES)  # every other field is CRONBEAT_<NAME>
OURS = ("CRONBEAT_", "OPENCLAW_CRON_", *map(str.upper, _CHANNEL_PREFIXES))  # no step inherits these
_http_url = f.url("https", "http")


def _normalized(value: str) -> str:
    return unicodedata.normalize("NFKC", value).strip()


def _zone(value: str) -> str:
    """Read a zone's name, also in the C library's forms: `:Asia/Shanghai`, or the path of its file."""
    name = _normalized(value).removeprefix(":").rpartition("zoneinfo/")[2]
    if name == "/etc/localtime":
        return machine_zone()
    return f.zone({"CST-8": "Asia/Shanghai", "UTC0": "UTC"}.get(name, name))


def _lang(value: str) -> str:
    return f.choice("en", "zh")(re.split(r"[-_.]", value)[0])


def _host(value: str) -> str:
    if not re.fullmatch(
        r"[\w.-]+|[0-9a-fA-F]*:[0-9a-fA-F]*:[\w:.%]*", host := _normalized(value).strip("[]")
    ):
        raise Refusal("setting.host", value=value)
    return host


def _base_url(value: str) -> str:
    return _http_url(value).rstrip("/")


def _secret(value: str) -> str:
    if not re.fullmatch(r"[!-~]+", value):
        raise Refusal("setting.secret")
    return value


def _database(value: str) -> str:
    if not value.startswith(("postgresql://", "postgres://")):
        raise Refusal("setting.database")
    return value


def _admin(value: str) -> str:
    channel, _, user = _normalized(value).partition(":")
    if channel.lower() not in channel_registry.CHANNELS or not user:
        raise Refusal("setting.admin", value=value)
    return f"{channel.lower()}:{user}"


def _quiet_hours(value: str) -> str:
    clock = r"\s*([01]?[0-9]|2[0-4]):([0-5][0-9])\s*"
    found = re.fullmatch(rf"{clock}[-~–—至到]{clock}", _normalized(value))
    times = [f"{int(found[n]) % 24:02}:{found[n + 1]}" for n in (1, 3)] if found else []
    if len(set(times)) != 2:
        raise Refusal("setting.quiet_hours", value=value)
    return "-".join(times)


def _escalation_step(value: str) -> str:
    how, _, after = (step := _normalized(value).lower()).partition(":")
    if how not in ("remind", "app", "sms", "phone") or not after:
        raise Refusal("setting.escalate", value=value)
    f.duration(after)
    return step


def _resources(value: str) -> dict[str, int]:
    """Read `gpu=2,encoder=1`."""
    from scheduler.config.reader import read_resources

    pairs = [
        each.partition("=")
        for each in f.several(str)(re.sub(r" ?= ?", "=", " ".join(_normalized(value).split())))
    ]
    if not all(equals for _, equals, _ in pairs) or len({name.casefold() for name, _, _ in pairs}) < len(
        pairs
    ):
        raise Refusal("setting.resources", value=value)
    return read_resources({name: slots for name, _, slots in pairs})


def _version(value: str) -> str:
    if not re.fullmatch(r"[0-9]{1,2}(\.[0-9]{1,2}){2}", version := _normalized(value).removeprefix("v")):
        raise Refusal("wechat.bad_version", value=value)
    return version


def _feishu_domain(value: str) -> str:
    return _base_url(value) if "/" in value else f.choice("feishu", "lark")(value)


@dataclass(frozen=True, repr=False)
class Settings:
    """Every setting. Each annotation holds the function that reads and checks its variable."""

    home: Path
    tz: Annotated[str, _zone] = "UTC"
    lang: Annotated[Lang, _lang] = "en"
    host: Annotated[str, _host] = "127.0.0.1"
    port: Annotated[int, f.whole(0, 65535)] = 8750
    public_url: Annotated[str, _base_url] = ""
    api_token: Annotated[str, _secret] = ""
    read_token: Annotated[str, _secret] = ""
    workers: Annotated[int, f.whole(1, 256)] = 4
    spare_workers: Annotated[int, f.whole(0, 256)] = 2
    resources: Annotated[Mapping[str, int], _resources] = field(default_factory=dict)  # this machine's own
    database_url: Annotated[str, _database] = ""
    lease: Annotated[float, f.positive_duration] = 15
    drain: Annotated[float, f.duration] = 10  # how long SIGTERM waits for running attempts
    admins: Annotated[tuple[str, ...], f.several(_admin)] = ()
    allow_shell: Annotated[bool, f.flag] = False

    keep: Annotated[float, f.positive_duration] = 90 * 86400  # history
    keep_records: Annotated[int, f.whole(1000)] = 5_000_000  # tasks plus items
    keep_output: Annotated[int, f.size] = 500 << 20  # steps' output, in the database
    keep_payloads: Annotated[int, f.size] = 1 << 30  # webhooks' bodies, in the database
    keep_logs: Annotated[int, f.size] = 100 << 20  # logs/

    alert_urls: Annotated[tuple[str, ...], f.urls] = ()
    ping_url: Annotated[str, _http_url] = ""
    ping_interval: Annotated[float, f.positive_duration] = 60
    quiet_hours: Annotated[str, _quiet_hours] = ""  # 23:00-07:00
    escalate: Annotated[tuple[str, ...], f.several(_escalation_step)] = ("remind:30m", "app:1h")
    buzz_per_day: Annotated[int, f.whole(0)] = 5  # SMS and phone calls

    http_connections: Annotated[int, f.whole(1)] = 500
    http_timeout: Annotated[float, f.positive_duration] = (
        120  # for an idle connection, and for a body to arrive
    )
    hook_body: Annotated[int, f.size] = 25 << 20
    hook_depth: Annotated[int, f.whole(1, 500)] = 64
    hook_items: Annotated[int, f.whole(1)] = 10_000
    hook_rate: Annotated[int, f.whole(1)] = 6000  # for each job, in a minute

    feishu_app_id: Annotated[str, _secret] = ""
    feishu_app_secret: Annotated[str, _secret] = ""
    feishu_domain: Annotated[str, _feishu_domain] = "feishu"
    feishu_verification_token: Annotated[str, _secret] = ""
    feishu_encrypt_key: Annotated[str, f.text] = ""
    wecom_bot_id: Annotated[str, _secret] = ""
    wecom_bot_secret: Annotated[str, _secret] = ""
    wecom_bot_name: Annotated[str, f.text] = ""  # needed only if the name has spaces
    wecom_ws_url: Annotated[str, f.url("wss", "ws")] = "wss://openws.work.weixin.qq.com"
    wecom_scan_url: Annotated[str, _base_url] = "https://work.weixin.qq.com"  # for `connect wecom`
    wechat_user_id: Annotated[str, _secret] = ""
    wechat_token: Annotated[str, _secret] = ""
    wechat_scan_url: Annotated[str, _base_url] = "https://ilinkai.weixin.qq.com"
    wechat_api_url: Annotated[str, _base_url] = ""  # the scan names it. If empty, it is the one above
    wechat_cdn_url: Annotated[str, _base_url] = "https://novac2c.cdn.weixin.qq.com/c2c"
    wechat_version: Annotated[str, _version] = "2.4.9"  # of Tencent's plugin, whose protocol we follow
    bridge_token: Annotated[str, _secret] = ""
    bridge_url: Annotated[str, _http_url] = ""

    environ: Mapping[str, str] = field(default_factory=dict)  # all of it, with `.env`: for `${KEY}`
    step_environ: Mapping[str, str] = field(default_factory=dict)  # what a step inherits: no secret of ours
    process_environ: Mapping[str, str] = field(default_factory=dict)  # without `.env`, to read that again

    @property
    def database(self) -> str:
        return self.database_url or str(self.home / "cronbeat.db")

    @property
    def secrets(self) -> tuple[str, ...]:
        """Return every value that a log must mask, longest first, since one may hold another."""
        passwords = re.findall(r"(?:://[^/:@]*:(?=[^/]*@)|password=)([^@&]+)", self.database_url)
        found = {self.api_token, self.read_token, self.ping_url, *self.alert_urls}
        found |= {getattr(self, name) for name in channel_registry.secret_settings()}
        return tuple(
            sorted(filter(None, {*found, *passwords, *map(unquote, passwords)}), key=len, reverse=True)
        )


def variable(name: str) -> str:
    """Return the environment variable of a field of `Settings`."""
    return name.upper() if name.startswith(PLAIN_NAMES) else f"CRONBEAT_{name.upper()}"


VARIABLES = {variable(name): name for name in f.readers(Settings)}
# A key that is close to one of these was the owner's own in release 0.1.0, so it must not stop the start.
_ADDED_VARIABLES = set(map(variable, ("resources", "keep_payloads", "http_connections", "http_timeout")))
_ADDED_VARIABLES |= {key for key in VARIABLES if key.startswith(("CRONBEAT_BRIDGE_", "CRONBEAT_WECHAT_"))}


def channel_values(settings: Settings, channel: str) -> dict[str, Any]:
    """Return one channel's settings, by their fields' names."""
    return {name: getattr(settings, name) for name in VARIABLES.values() if name.startswith(f"{channel}_")}


def home_of(environ: Mapping[str, str]) -> Path:
    return Path(os.path.abspath(os.path.expanduser(environ.get("CRONBEAT_HOME") or "~/.cronbeat")))


def lang_of(environ: Mapping[str, str]) -> Lang:
    """Return the language. It never refuses, since a refusal of the other settings is worded in it."""
    names = ("CRONBEAT_LANG", "LC_ALL", "LC_MESSAGES", "LANG")
    return "zh" if next(filter(None, map(environ.get, names)), "").lower().startswith("zh") else "en"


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


def load(environ: Mapping[str, str] = os.environ) -> Settings:
    """Make the home if need be, and read the settings. A refusal names the variable or the line."""
    home = home_of(environ)
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise Refusal("setting.home", home=str(home), why=error.strerror) from None
    entries = envfile.read(home / ".env")
    for key, entry in entries.items():
        if why := _misplaced(key, entry.value, home):
            raise Refusal("setting.at_line", file=str(home / ".env"), line=entry.line, why=why.reason)
    merged = {key: entry.value for key, entry in entries.items()} | dict(environ)
    values: dict[str, Any] = {"lang": lang_of(merged)}
    for key, name in VARIABLES.items():
        try:
            if value := merged.get(key, "").strip():
                values[name] = f.at_key(key, f.readers(Settings)[name], value)
        except Refusal as why:
            if key in environ:
                raise Refusal("setting.in_environment", why=why.reason) from None
            raise Refusal(
                "setting.at_line", file=str(home / ".env"), line=entries[key].line, why=why.reason
            ) from None
    for name, needed in channel_registry.required_settings().items():
        if name in values and needed not in values:
            raise Refusal(
                "setting.needs", key=variable(name), needed=variable(needed), file=str(home / ".env")
            )
    if "read_token" in values and values["read_token"] == values.get("api_token"):
        raise Refusal("setting.same_tokens")
    if values.get("bridge_token", "") in (values.get("api_token"), values.get("read_token")):
        raise Refusal("bridge.same_token")
    inherited = {key: value for key, value in environ.items() if not key.startswith(OURS)}
    if "tz" in values:
        inherited["TZ"] = values["tz"]
    values["tz"] = values.get("tz") or machine_zone()
    return Settings(home, environ=merged, step_environ=inherited, process_environ=dict(environ), **values)


def _misplaced(key: str, value: str, home: Path) -> Refusal | None:
    """Return a refusal for a key of `.env` that is surely meant for us, but is misspelt or cannot work there.

    Any other key is the owner's own, for `${KEY}`.
    """
    if key == "CRONBEAT_HOME":
        return Refusal("setting.home_in_file") if value and home_of({key: value}) != home else None
    return _misspelt(key, VARIABLES.keys() - _ADDED_VARIABLES)


def possible_typos(settings: Settings) -> list[Refusal]:
    """Return a hint for each key of `.env` that was let through, although it is close to a setting."""
    keys = sorted(settings.environ.keys() - settings.process_environ.keys() - {"CRONBEAT_HOME"})
    return [hint for key in keys if (hint := _misspelt(key, _ADDED_VARIABLES))]


def _misspelt(key: str, candidates: Iterable[str]) -> Refusal | None:
    """Return a refusal that names the candidate which `key` is close to, if it is no setting itself."""
    if key in VARIABLES or not (key.upper() in VARIABLES or key.upper().startswith("CRONBEAT_")):
        return None
    from difflib import get_close_matches

    bare = {each.removeprefix("CRONBEAT_"): each for each in candidates}
    near = get_close_matches(key.upper().removeprefix("CRONBEAT_"), bare, n=1, cutoff=0.7)
    return Refusal("setting.unknown", key=key, nearest=bare[near[0]]) if near else None


def ensure_token(settings: Settings) -> Settings:
    """Return settings that have an API token. The first start makes one, and keeps it in `.env`."""
    if settings.api_token:
        return settings
    from secrets import token_urlsafe

    key = variable("api_token")
    token = envfile.set_default(settings.home / ".env", key, f"cb_{token_urlsafe(32)}")
    return replace(settings, api_token=token, environ={**settings.environ, key: token})

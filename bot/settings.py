"""Settings: the environment, over the home's `.env`."""

import os
import re
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import unquote

from bot import channel_registry, envfile
from bot import setting_values as read
from bot.locales import Lang, Translator
from bot.setting_values import machine_zone
from scheduler import fields as f
from scheduler.reasons import Refusal

_CHANNEL_PREFIXES = ("feishu_", "wecom_")  # not those of other channels: steps inherit owners' own BRIDGE_…
_PLAIN_NAMES = ("tz", *_CHANNEL_PREFIXES)  # every other field is CRONBEAT_<NAME>
OURS = ("CRONBEAT_", "OPENCLAW_CRON_", *map(str.upper, _CHANNEL_PREFIXES))  # no step inherits these


@dataclass(frozen=True, repr=False)
class Settings:
    """Every setting. Each annotation holds the function that reads and checks its variable."""

    home: Path
    tz: Annotated[str, read.zone] = "UTC"
    lang: Annotated[Lang, read.lang] = "en"
    host: Annotated[str, read.host] = "127.0.0.1"
    port: Annotated[int, f.whole(0, 65535)] = 8750
    public_url: Annotated[str, read.base_url] = ""
    api_token: Annotated[str, read.secret] = ""
    read_token: Annotated[str, read.secret] = ""
    workers: Annotated[int, f.whole(1, 256)] = 4
    spare_workers: Annotated[int, f.whole(0, 256)] = 2
    resources: Annotated[Mapping[str, int], read.resources] = field(default_factory=dict)  # of this machine
    database_url: Annotated[str, read.database] = ""
    lease: Annotated[float, f.positive_duration] = 15
    drain: Annotated[float, f.duration] = 10  # how long SIGTERM waits for running attempts
    admins: Annotated[tuple[str, ...], f.several(read.admin)] = ()
    allow_shell: Annotated[bool, f.flag] = False

    keep: Annotated[float, f.positive_duration] = 90 * 86400  # history
    keep_records: Annotated[int, f.whole(1000)] = 5_000_000  # tasks plus items
    keep_output: Annotated[int, f.size] = 500 << 20  # steps' output, in the database
    keep_payloads: Annotated[int, f.size] = 1 << 30  # webhooks' bodies, in the database
    keep_logs: Annotated[int, f.size] = 100 << 20  # logs/

    alert_urls: Annotated[tuple[str, ...], f.urls] = ()
    ping_url: Annotated[str, read.http_url] = ""
    ping_interval: Annotated[float, f.positive_duration] = 60
    quiet_hours: Annotated[str, read.quiet_hours] = ""  # 23:00-07:00
    escalate: Annotated[tuple[str, ...], f.several(read.escalation_step)] = ("remind:30m", "app:1h")
    buzz_per_day: Annotated[int, f.whole(0)] = 5  # SMS and phone calls

    http_connections: Annotated[int, f.whole(1)] = 500
    http_timeout: Annotated[float, f.positive_duration] = (
        120  # for an idle connection, and for a body to arrive
    )
    hook_body: Annotated[int, f.size] = 25 << 20
    hook_depth: Annotated[int, f.whole(1, 500)] = 64
    hook_items: Annotated[int, f.whole(1)] = 10_000
    hook_rate: Annotated[int, f.whole(1)] = 6000  # for each job, in a minute

    feishu_app_id: Annotated[str, read.secret] = ""
    feishu_app_secret: Annotated[str, read.secret] = ""
    feishu_domain: Annotated[str, read.feishu_domain] = "feishu"
    feishu_verification_token: Annotated[str, read.secret] = ""
    feishu_encrypt_key: Annotated[str, f.text] = ""
    wecom_bot_id: Annotated[str, read.secret] = ""
    wecom_bot_secret: Annotated[str, read.secret] = ""
    wecom_bot_name: Annotated[str, f.text] = ""  # needed only if the name has spaces
    wecom_ws_url: Annotated[str, f.url("wss", "ws")] = "wss://openws.work.weixin.qq.com"
    wecom_scan_url: Annotated[str, read.base_url] = "https://work.weixin.qq.com"  # for `connect wecom`
    wechat_user_id: Annotated[str, read.secret] = ""
    wechat_token: Annotated[str, read.secret] = ""
    wechat_scan_url: Annotated[str, read.base_url] = "https://ilinkai.weixin.qq.com"
    wechat_api_url: Annotated[str, read.base_url] = ""  # the scan names it. If empty, it is the one above
    wechat_cdn_url: Annotated[str, read.base_url] = "https://novac2c.cdn.weixin.qq.com/c2c"
    wechat_version: Annotated[str, read.version] = "2.4.9"  # of Tencent's plugin, whose protocol we follow
    bridge_token: Annotated[str, read.secret] = ""
    bridge_url: Annotated[str, read.http_url] = ""

    environ: Mapping[str, str] = field(default_factory=dict)  # all of it, with `.env`: for `${KEY}`
    step_environ: Mapping[str, str] = field(default_factory=dict)  # what a step inherits: no secret of ours
    process_environ: Mapping[str, str] = field(default_factory=dict)  # without `.env`, to read that again

    def translator(self, now: float | None = None) -> Translator:
        """Return a translator in the installation's own language and zone."""
        return Translator(self.lang, self.tz, time.time() if now is None else now)

    @property
    def env_file(self) -> Path:
        return self.home / ".env"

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
    return name.upper() if name.startswith(_PLAIN_NAMES) else f"CRONBEAT_{name.upper()}"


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
    for name in ("CRONBEAT_LANG", "LC_ALL", "LC_MESSAGES", "LANG"):
        if value := environ.get(name):
            return "zh" if value.lower().startswith("zh") else "en"
    return "en"


def load(environ: Mapping[str, str] = os.environ) -> Settings:
    """Make the home if need be, and read the settings. A refusal names the variable or the line."""
    home = home_of(environ)
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise Refusal("setting.home", home=str(home), why=error.strerror) from None
    file = home / ".env"
    entries = envfile.read(file)
    for key, entry in entries.items():
        if why := _misplaced(key, entry.value, home):
            raise Refusal("setting.at_line", file=str(file), line=entry.line, why=why.reason)
    merged = {key: entry.value for key, entry in entries.items()} | dict(environ)
    values: dict[str, Any] = {"lang": lang_of(merged)}
    for key, name in VARIABLES.items():
        try:
            if value := merged.get(key, "").strip():
                values[name] = f.at_key(key, f.readers(Settings)[name], value)
        except Refusal as why:
            if key in environ:
                raise Refusal("setting.in_environment", why=why.reason) from None
            raise Refusal("setting.at_line", file=str(file), line=entries[key].line, why=why.reason) from None
    for name, needed in channel_registry.required_settings().items():
        if name in values and needed not in values:
            raise Refusal("setting.needs", key=variable(name), needed=variable(needed), file=str(file))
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
    token = envfile.set_default(settings.env_file, key, f"cb_{token_urlsafe(32)}")
    return replace(settings, api_token=token, environ={**settings.environ, key: token})

"""Settings: the environment, over the home's `.env`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from bot.locales import Lang
from scheduler import fields as f

PLAIN_NAMES = ("tz", "feishu_", "wecom_")  # every other field is CRONBEAT_<NAME>


@dataclass(frozen=True, repr=False)
class Settings:
    home: Path
    tz: Annotated[str, f.zone] = "UTC"
    lang: Annotated[Lang, f.choice("en", "zh")] = "en"
    host: Annotated[str, f.text] = "127.0.0.1"
    port: Annotated[int, f.whole(0, 65535)] = 8750
    public_url: Annotated[str, f.text] = ""
    api_token: Annotated[str, f.text] = ""
    read_token: Annotated[str, f.text] = ""
    workers: Annotated[int, f.whole(1, 256)] = 4
    spare_workers: Annotated[int, f.whole(0, 256)] = 2
    database_url: Annotated[str, f.text] = ""
    lease: Annotated[float, f.some_time] = 15
    drain: Annotated[float, f.duration] = 10  # how long SIGTERM waits for running attempts
    admins: Annotated[tuple[str, ...], f.several(f.text)] = ()
    allow_shell: Annotated[bool, f.flag] = False

    keep: Annotated[float, f.some_time] = 90 * 86400  # history
    keep_output: Annotated[int, f.size] = 500 << 20  # steps' output, in the database
    keep_logs: Annotated[int, f.size] = 100 << 20  # logs/

    alert_urls: Annotated[tuple[str, ...], f.several(f.text)] = ()
    ping_url: Annotated[str, f.text] = ""
    ping_interval: Annotated[float, f.some_time] = 60
    quiet_hours: Annotated[str, f.text] = ""  # 23:00-07:00
    escalate: Annotated[tuple[str, ...], f.several(f.text)] = ("remind:30m", "app:1h")
    buzz_per_day: Annotated[int, f.whole(0)] = 5  # SMS and phone calls

    hook_body: Annotated[int, f.size] = 25 << 20
    hook_depth: Annotated[int, f.whole(1, 500)] = 64
    hook_items: Annotated[int, f.whole(1)] = 10_000
    hook_rate: Annotated[int, f.whole(1)] = 6000  # for each job, in a minute

    feishu_app_id: Annotated[str, f.text] = ""
    feishu_app_secret: Annotated[str, f.text] = ""
    feishu_domain: Annotated[str, f.text] = "feishu"
    feishu_verification_token: Annotated[str, f.text] = ""
    feishu_encrypt_key: Annotated[str, f.text] = ""
    wecom_bot_id: Annotated[str, f.text] = ""
    wecom_bot_secret: Annotated[str, f.text] = ""
    wecom_bot_name: Annotated[str, f.text] = ""  # needed only if the name has spaces
    wecom_ws_url: Annotated[str, f.text] = "wss://openws.work.weixin.qq.com"

    environ: Mapping[str, str] = field(default_factory=dict)  # all of it, with `.env`: for `${KEY}`
    step_environ: Mapping[str, str] = field(default_factory=dict)  # what a step inherits: no secret of ours

    @property
    def database(self) -> str:
        return self.database_url or str(self.home / "cronbeat.db")

import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from bot import envfile
from bot.settings import ensure_token, load, possible_typos
from tests.refusals import refusal


@pytest.fixture
def loaded(tmp_path):
    def with_file(content="", **environ):
        (tmp_path / ".env").write_bytes(content if isinstance(content, bytes) else content.encode())
        return load({"CRONBEAT_HOME": str(tmp_path), **environ})

    return with_file


def test_with_nothing_set_a_private_home_is_made(tmp_path):
    settings = load({"CRONBEAT_HOME": str(tmp_path / "new"), "LANG": "zh_CN.UTF-8"})
    assert stat.S_IMODE(settings.home.stat().st_mode) == 0o700
    assert (settings.port, settings.lang, settings.secrets) == (8750, "zh", ())


def test_the_environment_wins_and_empty_means_the_default(loaded):
    text = "CRONBEAT_PORT=1\nCRONBEAT_WORKERS=9\nCRONBEAT_LEASE=\n"
    settings = loaded(text, CRONBEAT_PORT="2", CRONBEAT_WORKERS="")
    assert (settings.port, settings.workers, settings.lease) == (2, 4, 15)


@pytest.mark.parametrize(
    ("line", "value"),
    [
        ("export KEY = a b  # note", "a b"),
        ("KEY='a # b' # note", "a # b"),
        ("KEY=a#b", "a#b"),
        ("KEY=p$ss${HOME}", "p$ss${HOME}"),
        ("KEY=D:\\new\\table", "D:\\new\\table"),
        ('KEY="two\nlines"', "two\nlines"),
        ("　ＫＥＹ＝“它's，好” ＃ 注", "它's，好"),
        ("＃ 注\nKEY=a\xa0b\u200b ＃ 注", "a b"),
        ("KEY=old\nKEY=new", "new"),
    ],
)
def test_lines_as_people_type_them(loaded, line, value):
    assert loaded(line).environ["KEY"] == value


@pytest.mark.parametrize(
    ("line", "name", "value"),
    [
        ("TZ=:Asia/Shanghai", "tz", "Asia/Shanghai"),
        ("TZ=/usr/share/zoneinfo/Europe/Paris", "tz", "Europe/Paris"),
        ("TZ=CST-8", "tz", "Asia/Shanghai"),
        ("CRONBEAT_LANG=zh-CN", "lang", "zh"),
        ("CRONBEAT_HOST=[::1]", "host", "::1"),
        ("CRONBEAT_PUBLIC_URL=https://a.example/cron/", "public_url", "https://a.example/cron"),
        ("CRONBEAT_ADMINS=Feishu：ou_A，wecom:Li", "admins", ("feishu:ou_A", "wecom:Li")),
        ("CRONBEAT_QUIET_HOURS=23：00 ～ 7：00", "quiet_hours", "23:00-07:00"),
        ("CRONBEAT_ESCALATE=None", "escalate", ()),
        ("CRONBEAT_ESCALATE=App:5m, phone:1h", "escalate", ("app:5m", "phone:1h")),
        ("FEISHU_DOMAIN=Lark", "feishu_domain", "lark"),
    ],
)
def test_settings_are_made_plain(loaded, line, name, value):
    assert getattr(loaded(line), name) == value


@pytest.mark.parametrize(
    ("line", "says"),
    [
        ("CRONBEAT_PORT=http", "line 3: CRONBEAT_PORT: “http” should be a whole number"),
        ("CRONBEAT_WORKER=2", "line 3: CRONBEAT_WORKER is not a setting. Did you mean CRONBEAT_WORKERS?"),
        ("CRONBEAT_TZ=UTC", "Did you mean TZ?"),
        ("feishu_app_id=cli_a", "Did you mean FEISHU_APP_ID?"),
        ("CRONBEAT_HOME=/elsewhere", "cannot be set here"),
        ("CRONBEAT_HOST=0.0.0.0:80", "The port goes in CRONBEAT_PORT"),
        ("CRONBEAT_ADMINS=ou_a", "feishu:ou_…"),
        ("CRONBEAT_QUIET_HOURS=23-7", "such as 23:00-07:00"),
        ("CRONBEAT_ESCALATE=email:5m", "remind, app, sms or phone"),
        ("s3cret", "line 3: write each setting as KEY=value"),
        ("FEISHU_APP_SECRET: s3cret", "line 3: write each setting"),
        ('FEISHU_APP_SECRET="s3cret', "line 3: write each setting"),
        ("FEISHU_APP_SECRET=s3cret", "FEISHU_APP_ID is not"),
        ("WECOM_BOT_ID=a", "WECOM_BOT_SECRET is not"),
        ("CRONBEAT_API_TOKEN=s3cret 密钥", "Copy it again"),
        ("CRONBEAT_API_TOKEN=s3cret\nCRONBEAT_READ_TOKEN=s3cret", "more than read"),
        ("CRONBEAT_DATABASE_URL=mysql://u:s3cret@h/d", "postgresql://"),
        ("CRONBEAT_PING_URL=ping.example/s3cret", "whole address"),
        ("CRONBEAT_ALERT_URLS=bark://h/a s3cret", "Entry 2"),
    ],
)
def test_a_mistake_is_named_and_no_secret_is_repeated(loaded, line, says):
    message = refusal(loaded, f"# settings\n\n{line}\n")
    assert says in message
    assert "s3cret" not in message


def test_a_mistake_in_the_real_environment_says_so(loaded):
    assert refusal(loaded, "TZ=UTC", TZ="Mars").startswith("The environment variable TZ")


def test_steps_inherit_no_setting_and_nothing_from_the_file_but_the_zone(loaded):
    real = {"PATH": "/bin", "CRONBEAT_API_TOKEN": "t", "FEISHU_OTHER": "x", "OPENCLAW_CRON_A": "manual"}
    settings = loaded("MY_KEY=k\nTZ=asia/tokyo", **real)
    assert settings.step_environ == {"PATH": "/bin", "TZ": "Asia/Tokyo"}
    assert settings.environ["MY_KEY"] == "k"


def test_secrets_include_the_database_s_password(loaded):
    settings = loaded(
        "CRONBEAT_DATABASE_URL=postgresql://u:p%40ss@h:5432/d\nCRONBEAT_ALERT_URLS=bark://h/key"
    )
    assert settings.secrets == ("bark://h/key", "p%40ss", "p@ss")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "gbk", "utf-16", "utf-16-be"])
def test_the_token_is_made_once_and_the_file_keeps_its_encoding(loaded, tmp_path, encoding):
    before = "# 设置\r\nCRONBEAT_API_TOKEN=\r\nWECOM_BOT_NAME=小 助手"
    settings = loaded(before.encode(encoding))
    with ThreadPoolExecutor(4) as pool:
        (token,) = {each.api_token for each in pool.map(ensure_token, [settings] * 4)}
    assert (tmp_path / ".env").read_bytes().decode(encoding) == f"{before}\r\nCRONBEAT_API_TOKEN={token}\r\n"
    assert stat.S_IMODE((tmp_path / ".env").stat().st_mode) == 0o600
    assert load({"CRONBEAT_HOME": str(tmp_path)}).api_token == token


@pytest.mark.parametrize("value", ['it\'s \\ "x" # $y', " a ", "“引”", "\\", "a,b=c"])
def test_what_is_appended_reads_back(tmp_path, value):
    envfile.append(tmp_path / ".env", {"KEY": value})
    assert envfile.read(tmp_path / ".env")["KEY"].value == value


def test_an_own_key_that_is_close_to_a_setting_added_since_the_release_loads_with_a_hint(loaded):
    settings = loaded("CRONBEAT_SOURCES=a\nCRONBEAT_HTTP_TIMEOUT_MS=5\nCRONBEAT_RESOURCES=gpu=1\nMINE=1\n")
    assert settings.environ["CRONBEAT_SOURCES"] == "a"
    hints = [hint.reason["nearest"] for hint in possible_typos(settings)]
    assert hints == ["CRONBEAT_HTTP_TIMEOUT", "CRONBEAT_RESOURCES"]

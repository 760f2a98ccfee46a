"""Neither the service's secrets nor a skill's reach a log, a reason, a notice or a stored item."""

import hashlib

import pytest

from bot import settings
from scheduler.config.model import Source, Step
from scheduler.executor.service.specs import says
from tests.scheduler.executor.driver import argv, reason_text, sh

ENV_FILE = """
CRONBEAT_API_TOKEN=s3cret-api
CRONBEAT_READ_TOKEN=s3cret-read
CRONBEAT_DATABASE_URL=postgresql://me:s3cret%40db@db/jobs
CRONBEAT_ALERT_URLS=bark://h/s3cret-1, bark://h/s3cret-2
CRONBEAT_PING_URL=https://ping.example/s3cret
CRONBEAT_PUBLIC_URL=https://jobs.example
FEISHU_APP_ID=cli_public
FEISHU_APP_SECRET=s3cret-app
FEISHU_VERIFICATION_TOKEN=s3cret-verify
FEISHU_ENCRYPT_KEY=s3cret-encrypt
WECOM_BOT_ID=bot_public
WECOM_BOT_SECRET=s3cret-bot
TEAM_ROBOT=https://robot.example/send?key=s3cret-robot
TEAM_PHONE=schan://SCT1234s3cret567890abc
OTHER_ROBOT=https://robot.example/s3cret/0a1b2c3d-1111-2222-3333-444455556666
SHOP_DB=mysql://me:s3cret-shop@db/shop
SESSION_COOKIE=s3cret-session
BUCKET=s3://company-backups-2030/daily?region=east
ANOTHER_SKILLS_TOKEN=s3cret-other
DATA_FOLDER=/srv/data
SSH_KEY_FILE=/srv/id_rsa
"""
SHOP = {"env": {"TOKEN": "${SHOP}"}, "environ": {"SHOP": "s3cret/shop"}}
LISTS_URLS = Source(command='echo "https://h/1?t=$TOKEN"; echo "https://h/2?t=s3cret%2Fshop"; echo plain')


@pytest.fixture
def loaded(tmp_path):
    (tmp_path / ".env").write_text(ENV_FILE)
    return settings.load({"CRONBEAT_HOME": str(tmp_path)})


def test_a_step_that_prints_the_env_file_shows_no_secret(steps, loaded):
    leak = sh('cat .env; cat .env > "$CRONBEAT_HEARTBEAT"')
    end = steps.run(leak, Step("say", "{stdout}"), sh("cat .env >&2; exit 1"), environ=loaded.environ)
    assert "s3cret" not in repr(steps.reports)
    assert "ANOTHER_SKILLS_TOKEN=***" in reason_text(end)
    [notice] = steps.seen("say")
    for public in (
        "https://jobs.example",
        "cli_public",
        "s3://company-backups-2030",
        "/srv/data",
        "/srv/id_rsa",
    ):
        assert public in notice["text"]


def test_every_secret_of_the_settings_is_masked_on_its_own(steps, loaded):
    end = steps.run(argv("echo", *loaded.secrets), environ=loaded.environ)
    assert end["stdout"].split() == ["***"] * len(loaded.secrets)
    spec = steps.spec(Step("say", "{text}"), params={"text": loaded.api_token}, environ=loaded.environ)
    assert says(spec, {"item": "", "batch": 1, "attempt": 1, "key": "k"}) == ["***"]


def test_a_database_password_that_is_its_user_s_name_does_not_mask_that_word(steps):
    environ = {"CRONBEAT_DATABASE_URL": "postgresql://cronbeat:cronbeat@db/cronbeat"}
    assert steps.run(argv("echo", "cronbeat"), environ=environ)["stdout"] == "cronbeat\n"


def test_a_secret_that_a_source_prints_is_stored_as_a_marker_and_reaches_the_step(steps):
    _, items = steps.listing(LISTS_URLS, **SHOP)
    assert list(items) == ["https://h/1?t=***{SHOP}", "https://h/2?t=***{SHOP:2}", "plain"]

    record = argv("sh", "-c", 'echo "$1 $CRONBEAT_ITEM" | tee -a got; exit 1', "sh", "{item}")
    for item in list(items)[:2]:
        steps.run(record, source=LISTS_URLS, request={"item": item}, **SHOP)
        assert "s3cret" not in repr(steps.reports)
    first, second = "https://h/1?t=s3cret/shop", "https://h/2?t=s3cret%2Fshop"
    assert (steps.home / "got").read_text().split() == [first, first, second, second]


def test_such_an_item_keeps_the_fingerprint_of_its_real_text(steps):
    steps.start(steps.spec(sh("true"), source=LISTS_URLS, **SHOP), item="***{SHOP}", fingerprint=[])
    assert steps.until("fingerprint")["sha256"] == hashlib.sha256(b"s3cret/shop").hexdigest()


def test_an_item_cannot_ask_for_a_secret_by_writing_its_marker(steps):
    printed, _ = steps.listing(Source(command="echo 'x***{SHOP}'"), **SHOP)
    given, _ = steps.listing(LISTS_URLS, context={"given": ["x***{SHOP}"]}, **SHOP)
    assert "contains ***{SHOP}" in reason_text(printed)
    assert "contains ***{SHOP}" in reason_text(given)
    steps.run(sh('echo "$CRONBEAT_ITEM" > got'), request={"item": "***{SHOP}"}, **SHOP)
    assert (steps.home / "got").read_text() == "***{SHOP}\n"


def test_an_item_whose_secret_is_gone_does_not_run_without_it(steps):
    end = steps.run(sh("true"), source=LISTS_URLS, request={"item": "***{OLD_TOKEN}"})
    assert "OLD_TOKEN, which is no longer set" in reason_text(end)

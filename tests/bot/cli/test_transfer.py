import json
import os
import pwd
import random
from types import SimpleNamespace

import pytest

from bot.channel_registry import CHANNELS
from bot.channels.wechat.messages import chat_of
from bot.cli import transfer
from bot.cli.transfer import crontab as crontab_reader
from bot.cli.transfer import delivery
from bot.cli.transfer.crontab import split_input
from bot.cli.transfer.imported import ImportedJob, Recipient, SecretVariables
from bot.cli.transfer.naming import name_for
from storage import conversations
from storage.db import database
from storage.outbox import subscriptions
from tests.refusals import refusal

ME = pwd.getpwuid(os.geteuid())
CRONTAB = """\
# nightly work
PATH = /opt/bin:/usr/bin:/bin
DB_PASSWORD='s3cret $x'
0 2 * * * cd /srv && nice -n 5 python3 backup.py >> /tmp/log 2>&1
30\t14 * * sun cd /srv && nice -n 5 python3 backup.py >> /tmp/log 2>&1
@reboot /srv/start.sh
CRON_TZ=Asia/Tokyo
@daily /srv/报表.sh
0 25 * * * /srv/late.sh
0 0 2 * * * /srv/six.sh
"""


@pytest.fixture
def cli(tmp_path, capsys, monkeypatch):
    """`import` and `export` in this process, giving their JSON."""

    def take(content, name="input", **flags):
        raw = content if isinstance(content, bytes) else content.encode()
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(raw)
        transfer.import_(str(tmp_path / name), **{"yes": True, "tz": "Europe/Paris", "as_json": True} | flags)
        return json.loads(capsys.readouterr().out)

    def export():
        transfer.export()
        return json.loads(capsys.readouterr().out)

    def switch_home():
        database.disconnect()
        monkeypatch.setenv("CRONBEAT_HOME", str(tmp_path / "other"))

    def jobs():
        return {job["name"]: job for job in export()["jobs"]}

    yield SimpleNamespace(
        take=take, export=export, jobs=jobs, switch_home=switch_home, home=tmp_path / "home"
    )
    if database.db.obj:
        database.disconnect()


def test_a_crontab_is_previewed_then_imported_paused_and_only_once(cli):
    preview = cli.take(CRONTAB, yes=False)
    assert cli.jobs() == {}
    assert not (cli.home / ".env").exists()

    done = cli.take(CRONTAB.replace("\n", "\r\n").encode("gbk"))
    assert done == preview | {"applied": True, "warnings": done["warnings"]}
    assert (preview["warnings"], ["GB" in each for each in done["warnings"]]) == ([], [True])
    jobs = cli.jobs()
    assert {name: (job["schedule"], job["tz"], job["paused"]) for name, job in jobs.items()} == {
        "backup": ("0 2 * * *", "Europe/Paris", True),
        "backup-2": ("30 14 * * SUN", "Europe/Paris", True),
        "报表": ("0 0 * * *", "Asia/Tokyo", True),
    }
    assert [each["at"] for each in done["left"]] == [6, 9, 10]
    assert "25" in done["left"][1]["why"]
    assert "\n# cronbeat 报表: @daily /srv/报表.sh\n0 25 * * * /srv/late.sh\n" in done["crontab"]
    assert (cli.home / "crontab.rest").read_text(encoding="utf-8") == done["crontab"]
    assert "s3cret" not in json.dumps(jobs)

    env = (cli.home / ".env").read_text()
    again = cli.take(CRONTAB)
    assert (again["added"], again["already"]) == ([], list(jobs))
    assert (cli.jobs(), (cli.home / ".env").read_text()) == (jobs, env)


def test_a_line_is_known_again_after_its_times_changed_and_a_new_one_gets_a_free_name(cli):
    cli.take("0 2 * * * sync.sh a\n")
    second = cli.take("0 1 * * * sync.sh b\n0 3 * * * sync.sh a\n")
    assert ([job["name"] for job in second["added"]], second["already"]) == (["sync-2"], ["sync"])


def test_an_imported_line_runs_as_under_cron(service, tmp_path):
    (tmp_path / "house").mkdir()
    crontab = (
        f"HOME={tmp_path}/house\nSHELL=/bin/bash\nLOGNAME=other\nAPI_KEY = \"a 'b' \"\nWHERE=${{HOME}}/bin\n"
        "* * * * * { echo $0 {item} 100\\% $PWD; cat; "
        "unset CRONBEAT_PARAM_STDIN; env; } > seen%one%two \\% three\n"
    )
    (job,) = service.json("import", "-", "--yes", stdin=crontab)["added"]
    assert service.json("run", job["name"], "--wait", ONLY_IN_THE_SERVICE="x")["status"] == "succeeded"
    first, one, two, *env = (tmp_path / "house/seen").read_text().splitlines()
    assert (first, one, two) == (f"/bin/bash {{item}} 100% {tmp_path}/house", "one", "two % three")
    assert {line for line in env if not line.startswith(("CRONBEAT_", "PWD=", "SHLVL=", "_="))} == {
        f"HOME={tmp_path}/house",
        f"LOGNAME={ME.pw_name}",
        "SHELL=/bin/bash",
        "PATH=/usr/bin:/bin",
        "API_KEY=a 'b' ",
        "WHERE=${HOME}/bin",
    }


def test_defaults_of_the_file_do_not_change_how_a_line_runs(cli):
    cli.home.mkdir()
    (cli.home / "cronbeat.toml").write_text("[defaults]\ndedupe = true\nconcurrency = 1\nretries = 9\n")
    (job,) = cli.take("0 2 * * * x")["added"]
    assert job["options"] == {
        "tz": "Europe/Paris",
        "retries": 0,
        "timeout": 0,
        "heartbeat": "process",
        "overlap": "allow",
        "catchup": "none",
        "dedupe": False,
        "concurrency": "none",
    }


def test_a_system_file_gives_only_this_user_s_lines(cli):
    done = cli.take(f"17 * * * * {ME.pw_name} run-parts /etc/cron.hourly\n@daily www rotate\n", "cron.d/x")
    assert [job["params"]["command"] for job in done["added"]] == ["run-parts /etc/cron.hourly"]
    assert "runs as www" in done["left"][0]["why"]
    assert cli.take("0 * * * * sync now\n")["added"][0]["params"]["command"] == "sync now"
    assert len(cli.take("0 1 * * * cd /srv && a\n0 2 * * * /bin/b\n0 3 * * * root c\n")["added"]) == 3


@pytest.mark.parametrize(
    ("written", "parts"),
    [
        (r"date +\%F", ("date +%F", "")),
        ("date +%F", ("date +", "F\n")),
        (r"a \\%b\n%", ("a \\", "b\\n\n")),
        (r"printf 'a\n'", (r"printf 'a\n'", "")),
    ],
)
def test_percent(written, parts):
    assert split_input(written) == parts


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("test -x /usr/sbin/anacron || { cd / && run-parts --report /etc/cron.daily; }", "run-parts"),
        ("flock -n /tmp/a.lock timeout 5m /usr/bin/php8.2 /var/www/cron.php", "cron"),
        (". ~/.profile; LANG=C '/opt/sync.sh'", "sync"),
        ("/srv/all.sh", "all-job"),
        ("cd /", "cron-job"),
        ("task daily_sign.js now", "daily_sign"),
        ("cd /srv && python3 manage.py clearsessions >> log 2>&1", "clearsessions"),
        ("python3 manage.py > /tmp/out", "manage"),
        ("su - www -s /bin/sh -c 'cd /srv && ./rotate.sh'", "rotate"),
        ("sudo -H -u postgres vacuumdb -a", "vacuumdb"),
        ("npm run sitemap", "sitemap"),
    ],
)
def test_names(command, name):
    assert name_for(command) == name


def claw(name, schedule, payload=None, **more):
    return {
        "name": name,
        "schedule": schedule,
        "payload": payload or {"kind": "agentTurn", "message": "hi"},
    } | more


def test_openclaw_s_jobs(cli):
    hourly = {"kind": "every", "everyMs": 3_600_000, "anchorMs": 1_800_000_000_000}
    command = {"kind": "command", "argv": ["./a b", "$x"], "cwd": "/srv", "input": "in", "timeoutSeconds": 30}
    listed = [
        claw(
            "晨 报",
            {"kind": "cron", "expr": "0 9 * * 1", "tz": "Asia/Shanghai"},
            delivery={"mode": "announce"},
        ),
        claw("tidy", hourly, command, enabled=False),
        claw("renew", {"kind": "at", "at": "2099-03-01T01:00:00"}, {"kind": "systemEvent", "text": "Renew"}),
        claw("past", {"kind": "at", "atMs": 1_500_000_000_000}),
        claw("guarded", hourly, trigger={"script": "x"}),
        claw("tail", {"kind": "stream"}),
        claw("js", hourly, {"kind": "script"}),
        claw("odd-days", {"kind": "cron", "expr": "0 9 */2 * 1"}),
        claw("broken", {"kind": "every", "everyMs": "x"}),
        7,
    ]
    done = cli.take(json.dumps({"jobs": listed}), resume=True)
    assert [each["at"] for each in done["left"]] == [4, 5, 6, 7, 8, 9, 10]
    report, tidy, renew = cli.jobs().values()
    assert (report["name"], report["skill"], report["params"]) == ("晨-报", "openclaw", {"message": "hi"})
    assert report["options"] == {"tz": "Asia/Shanghai", "retries": 0, "notify": "output"}
    assert tidy["params"] == {"command": "'./a b' '$x'", "cwd": "/srv", "stdin": "in"}
    assert (tidy["schedule"], tidy["options"]["timeout"]) == ("rate(1 hour) from 2027-01-15T08:00:00Z", "30s")
    assert (report["paused"], tidy["paused"]) == (False, True)
    assert done["added"][2]["schedule"] == "2099-03-01T01:00:00+00:00"
    assert (renew["skill"], renew["params"]) == ("openclaw", {"message": "Renew", "session": "main"})
    assert renew["options"]["notify"] == "output"
    assert cli.take(json.dumps(listed))["already"] == ["晨-报", "tidy", "renew"]


def test_an_export_moves_jobs_to_a_home_in_another_zone(cli, monkeypatch):
    monkeypatch.setenv("TZ", "Asia/Shanghai")
    listed = [
        {"name": "then", "schedule": "after 站会", "skill": "digest", "paused": True},
        {
            "name": "站会",
            "schedule": "0 9 * * 1-5",
            "skill": "remind",
            "params": {"text": "开会"},
            "chats": ["a:b"],
        },
    ]
    cli.take(json.dumps(listed), resume=True)
    exported, before = cli.export(), cli.jobs()
    assert before["站会"]["chats"] == ["a:b"]
    assert cli.take(json.dumps(exported))["already"] == ["站会", "then"]
    assert "站会" in cli.take(json.dumps([listed[1] | {"params": {"text": "x"}}]))["left"][0]["why"]

    cli.switch_home()
    monkeypatch.setenv("TZ", "UTC")
    cli.take(json.dumps(exported), resume=True)
    assert cli.jobs() == {name: job | {"options": {"tz": "Asia/Shanghai"}} for name, job in before.items()}


@pytest.mark.parametrize(
    ("content", "says"),
    [
        ('{"jobs": [\n{', "line 2: this is not valid JSON"),
        ('// mine\n{"jobs": []}', "line 1: this is not valid JSON"),
        ('[plugins] loaded\n{"jobs": [\n{', "line 3: this is not valid JSON"),
        ('{"jobs": []}\n{"jobs": []}', "line 2: this is not valid JSON"),
        ('{"jobs": []}, {"name": "lost"}]}', "line 1: this is not valid JSON"),
        ('{"ok": false}', "no list of “jobs”"),
        ('{"cronbeat": 2, "jobs": []}', "newer cronbeat"),
        ("Dear diary,\ntoday", "neither a crontab nor JSON"),
        (b"SQLite format 3\0", "openclaw cron list"),
    ],
)
def test_input_that_is_none_of_the_three(cli, content, says):
    assert says in refusal(cli.take, content)


@pytest.mark.parametrize(
    "logged",
    ["[plugins] notes: ready", "09:15:02 [plugins] [notes] 3 of 4 are on", "Config warnings:\n- old key"],
)
@pytest.mark.parametrize("indent", [None, 2])
def test_log_lines_around_openclaw_s_json_are_passed_over(cli, logged, indent):
    for listed in ([claw("report", DAILY)], {"jobs": [claw("report", DAILY)]}):
        done = cli.take(f"{logged}\n{json.dumps(listed, indent=indent)}\n{logged}\n", yes=False)
        assert ([job["name"] for job in done["added"]], done["left"]) == (["report"], [])


def test_a_crontab_with_a_stray_line_of_json_is_still_a_crontab(cli):
    done = cli.take('0 2 * * * /srv/backup.sh\n{"level": 3}\n')
    assert ([job["name"] for job in done["added"]], [job["at"] for job in done["left"]]) == (["backup"], [2])


def test_with_no_file_it_asks_crontab(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "Name a file instead" in refusal(transfer.import_)
    (tmp_path / "crontab").write_text("#!/bin/sh\necho '@hourly tar cf /x/$(date +%F) /y'")
    (tmp_path / "crontab").chmod(0o755)
    transfer.import_()
    database.disconnect()
    printed = capsys.readouterr().out
    assert "+ tar: @hourly" in printed
    assert r"write \%" in printed
    assert "Add --yes" in printed


def test_a_first_word_that_may_be_an_unknown_user_is_pointed_out(cli):
    lines = "0 1 * * * release /srv/ship.sh\n0 2 * * * release sh x\n0 3 * * * qq sign.js\n0 4 * * * sh /x\n"
    warnings = [" ".join(job["warnings"]) for job in cli.take(lines, yes=False)["added"]]
    assert ["“release”" in each and "--system" in each for each in warnings] == [True, True, False, False]
    assert not any(job["warnings"] for job in cli.take(lines, yes=False, system=False)["added"])
    assert "runs as release" in cli.take(lines, yes=False, system=True)["left"][0]["why"]


def test_a_project_s_file_at_a_system_path_is_read_by_its_lines(cli):
    lines = "@hourly ./sweep.py carts\n0 3 * * * sh /srv/dump.sh\n"
    done = cli.take(lines, "shop/etc/crontab", yes=False)
    assert [job["params"]["command"] for job in done["added"]] == ["./sweep.py carts", "sh /srv/dump.sh"]
    assert "“sh” is read as a program" in done["added"][1]["warnings"][0]
    left = cli.take(lines, system=True)["left"]
    assert ["looks like a command" in each["why"] and "--user" in each["why"] for each in left] == [
        True,
        True,
    ]


@pytest.mark.parametrize(
    "schedule",
    ["0 30 9 * * MON-FRI", "0 0 8 * * sat,sun", "*/15 * * * * * *", "0 0 9 ? * 6#3 2030", "0 0 9 * * ?"],
)
@pytest.mark.parametrize("name", ["input", "cron.d/x"])
def test_a_seconds_field_is_named_and_never_taken_for_the_command(cli, schedule, name):
    done = cli.take(f"{schedule} /srv/a.sh\n0 1 * * * 7z a x\n", name)
    assert [job["params"]["command"] for job in done["added"]] == ["7z a x"]
    assert f"“{schedule}” has more than cron's five time fields: a seconds field" in done["left"][0]["why"]


def test_tz_does_not_move_the_schedule_and_a_warning_says_so(cli):
    first, second = cli.take("TZ=Asia/Tokyo\n0 9 * * * a\nCRON_TZ=Asia/Tokyo\n0 9 * * * b\n")["added"]
    assert first["options"]["tz"] == "Europe/Paris"
    assert "CRON_TZ=Asia/Tokyo" in first["warnings"][0]
    assert (second["options"]["tz"], second["warnings"]) == ("Asia/Tokyo", [])


DAILY = {"kind": "cron", "expr": "0 7 * * *"}


@pytest.mark.parametrize(
    ("payload", "more", "notify", "warned_of"),
    [
        ({"deliver": True, "channel": "feishu"}, {}, "output", "delivery target"),
        ({"to": "chat:oc_1"}, {}, "output", "delivery target"),
        ({}, {"delivery": {"mode": "deliver"}}, "output", "delivery target"),
        ({"deliver": False, "to": "chat:oc_1"}, {}, None, None),
        ({"deliver": True}, {"delivery": {"mode": "none"}}, None, None),
        ({"lightContext": True}, {}, None, "lightContext"),
        ({"toolsAllow": ["*"], "lightContext": False}, {}, None, None),
        ({"toolsAllow": []}, {}, None, "toolsAllow"),
    ],
)
def test_openclaw_s_older_and_optional_fields(cli, payload, more, notify, warned_of):
    listed = [claw("a", DAILY, {"kind": "agentTurn", "message": "hi"} | payload, **more)]
    (job,) = cli.take(json.dumps(listed))["added"]
    assert job["options"].get("notify") == notify
    assert [warned_of in each for each in job["warnings"]] == ([True] if warned_of else [])


def test_housekeeping_a_hermes_job_and_a_paged_list_are_each_explained(cli):
    hermes = {"name": "notes", "prompt": "Sum up", "schedule": DAILY, "skill": None}
    done = cli.take(json.dumps({"jobs": [claw("own", DAILY, declarationKey="k"), hermes], "hasMore": True}))
    assert [each["name"] for each in done["left"]] == ["own", "notes"]
    assert "its own upkeep" in done["left"][0]["why"]
    assert "Hermes files are not read" in done["left"][1]["why"]
    assert "more jobs than the 2" in done["warnings"][0]


def test_a_list_in_a_code_fence_is_read_and_an_unknown_delivery_is_not_guessed(cli):
    listed = [claw("a", DAILY), claw("b", DAILY, delivery={"mode": "anounce"})]
    done = cli.take(f"```json\n{json.dumps(listed)}\n```\n")
    assert [job["name"] for job in done["added"]] == ["a"]
    assert "announce" in done["left"][0]["why"]


def turn(name="a", payload=None, **more):
    return claw(name, DAILY, {"kind": "agentTurn", "message": "hi"} | (payload or {}), **more)


@pytest.mark.parametrize(
    ("job", "kept"),
    [
        (turn(payload={"model": "a/b", "thinking": "low"}), {"model": "a/b", "thinking": "low"}),
        (turn(model="a/b", thinking="off"), {"model": "a/b", "thinking": "off"}),
        (turn(sessionTarget="isolated", sessionKey="agent:main:main"), {}),
        (turn(sessionTarget="main", agentId="ops"), {"agent": "ops", "session": "main"}),
        (turn(sessionTarget="session:stand-up"), {"session": "stand-up"}),
        (turn(sessionTarget="current", sessionKey="agent:ops:x"), {"session": "agent:ops:x"}),
        (turn(sessionTarget="current"), {}),
    ],
)
def test_a_turn_keeps_its_model_thinking_level_and_session(cli, job, kept):
    (added,) = cli.take(json.dumps([job | {"delivery": {"mode": "none"}}]))["added"]
    assert (added["params"], added["warnings"]) == ({"message": "hi"} | kept, [])


def announce(**delivery):
    return turn(delivery={"mode": "announce", **delivery})


@pytest.fixture
def bridged(monkeypatch):
    monkeypatch.setenv("CRONBEAT_BRIDGE_TOKEN", "bridge-token-0123456789")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("job", "chat"),
    [
        (announce(channel="telegram", to=-100, threadId=7), "bridge:telegram//-100/7"),
        (announce(channel="qqbot", to="qqbot:c2c:AB", accountId="two"), "bridge:qqbot/two/c2c:AB"),
        (announce(channel="last", to="telegram:5"), "bridge:telegram//5"),
        (turn(delivery={"channel": "Slack", "to": "channel:C1"}), "bridge:slack//channel:C1"),
        (turn(payload={"deliver": True, "channel": "feishu", "to": "chat:oc_1"}), "bridge:feishu//chat:oc_1"),
        (turn(payload={"provider": "whatsapp", "to": "+15550100"}), "bridge:whatsapp//+15550100"),
        (turn(deliver=True, channel="telegram", to="5"), "bridge:telegram//5"),
        (announce(channel="last"), None),
        (announce(channel="telegram", to="${GROUP}"), None),
        (announce(to="user:5"), None),
        (turn(sessionTarget="isolated"), None),
    ],
)
def test_a_delivery_target_is_kept_through_the_bridge_and_never_guessed(cli, bridged, job, chat):
    (added,) = cli.take(json.dumps([job]))["added"]
    assert added["options"]["notify"] == "output"
    assert cli.jobs()["a"]["chats"] == added["chats"] == ([chat] if chat else [])
    assert ["no fixed delivery target" in each for each in added["warnings"]] == ([] if chat else [True])


def test_last_is_the_chat_that_openclaw_says_it_is(cli, bridged):
    previews = {
        "1": {"label": "announce -> telegram:telegram:5", "detail": "resolved from last, main session"},
        "2": {"label": "announce -> last:5", "detail": "last -> no route, will fail-closed"},
    }
    listed = [announce(channel="last") | {"id": key} for key in previews]
    done = cli.take(json.dumps({"jobs": listed, "deliveryPreviews": previews}))
    assert [job["chats"] for job in done["added"]] == [["bridge:telegram//5"], []]


def test_a_chat_that_we_are_in_comes_before_the_bridge(cli, monkeypatch):
    targets = [("feishu", "chat:oc_in"), ("feishu", "oc_out"), ("feishu", "user:ou_1"), ("wecom", "user:li")]
    listed = json.dumps([announce(channel=channel, to=to) for channel, to in targets])

    def preview():
        added = cli.take(listed, yes=False)["added"]
        return [job["chats"][0] for job in added], [" ".join(job["warnings"]) for job in added]

    cli.export()  # which opens the database
    with database.transaction():
        conversations.add_known_chat("feishu:oc_in", 0)
        subscriptions.subscribe("wecom:dm-li", [])
    chats, warnings = preview()
    assert all(chat.startswith("bridge:") for chat in chats)
    assert all("connect openclaw" in warning for warning in warnings)

    for name in ("FEISHU_APP_ID", "FEISHU_APP_SECRET", "WECOM_BOT_ID", "WECOM_BOT_SECRET"):
        monkeypatch.setenv(name, "cli_0123456789abcdef")
    chats, warnings = preview()
    assert chats == ["feishu:oc_in", "feishu:oc_out", "bridge:feishu//user:ou_1", "wecom:dm-li"]
    assert "Add cronbeat's bot" in warnings[1]

    monkeypatch.setenv("CRONBEAT_BRIDGE_TOKEN", "bridge-token-0123456789")
    chats, warnings = preview()
    assert chats == ["feishu:oc_in", "bridge:feishu//oc_out", "bridge:feishu//user:ou_1", "wecom:dm-li"]
    assert not any(warnings)


def test_the_wechat_chat_of_openclaw_s_plugin_is_ours_once_we_are_connected(cli):
    cli.export()  # which opens the database
    with database.transaction():
        conversations.add_known_chat(f"wechat:{chat_of('o9x@im.wechat')}", 0)
    job = ImportedJob(1, "a", recipient=Recipient("openclaw-weixin", "o9x@im.wechat"))
    switched_on = SimpleNamespace(**{spec.id_setting: "x" for spec in CHANNELS.values()})
    database.read(lambda: delivery.choose_chats([job], switched_on))
    assert job.chats == ["wechat:dm-o9x"]


def test_a_webhook_s_address_is_not_stored(cli):
    done = cli.take(json.dumps([turn(delivery={"mode": "webhook", "to": "https://example.com/s3cret"})]))
    assert "webhook" in done["added"][0]["warnings"][0]
    assert "s3cret" not in json.dumps([done, cli.export()])


def test_jobs_that_an_earlier_version_imported_stay_as_they_are(cli, bridged):
    def stored(name, skill, schedule="0 7 * * *", **params):
        options = {"tz": "Europe/Paris", "retries": 0}
        return {"name": name, "schedule": schedule, "skill": skill, "params": params, "options": options}

    earlier = [
        stored("event", "remind", text="Renew"),
        stored("renamed", "openclaw", message="hi"),
        stored("moved", "openclaw", "0 8 * * *", message="Tidy"),
    ]
    cli.take(json.dumps(earlier))
    before = cli.jobs()
    listed = [
        claw("event", DAILY, {"kind": "systemEvent", "text": "Renew"}),
        turn("a", {"model": "a/b"}, delivery={"mode": "announce", "channel": "telegram", "to": "5"}),
        claw("moved", DAILY, {"kind": "systemEvent", "text": "Tidy"}),
    ]
    assert cli.take(json.dumps(listed))["already"] == ["event", "renamed", "moved"]
    assert cli.jobs() == before
    done = cli.take(json.dumps([*listed, turn("b", {"model": "c/d"})]))
    assert [job["name"] for job in done["added"]] == ["b"]


def test_housekeeping_is_told_from_the_owner_s_own_declared_jobs(cli):
    listed = [
        turn("old", description="[managed-by=memory-core.short-term-promotion] Promote"),
        turn("task", declarationKey="heartbeat-task:main:0a1b"),
    ]
    done = cli.take(json.dumps(listed))
    assert ([job["name"] for job in done["left"]], list(cli.jobs())) == (["old"], ["task"])


def read_crontab(text):
    catalog = SimpleNamespace(defaults={})
    return crontab_reader.read(text, "input", catalog, tz="UTC", system=None, secrets=SecretVariables({}))


def test_the_limits_of_a_crontab_are_named():
    assert "more than 10000" in refusal(read_crontab, "A=1\n" * 10_001)
    too_many, few = read_crontab(f"A={'x' * 16_000}\n@daily a\nA=x\n@daily a\n")
    assert (too_many.why["code"], few.why) == ("transfer.many_variables", None)


@pytest.mark.slow
@pytest.mark.timeout(60)  # it takes seconds, and any one of these lines would take minutes in quadratic time
def test_long_runs_of_any_piece_neither_crash_nor_stall_the_reader():
    starts = ["", "A=", "A=b", "KEY='", "0 2 * * * ", "0 2 * * * a", "0 2", "@daily su ", "0 2 * * * sudo "]
    runs = [" ", "\t", "a", "1", "\\", "'", "&", "* ", "sun", "su ", "-u ", "a/", "=", "${", "%"]
    pieces = [*starts, *runs, "\n", "\r", "\0", "名", "x"]
    chosen = random.Random(12)
    for start in starts:
        for run in runs:
            line = start + run * (200_000 // len(run)) + chosen.choice(["x", "!", "'"])
            assert read_crontab(f"{line}\n@daily last\n")[-1].name == "last"
    for _ in range(1000):
        text = "".join(chosen.choices(pieces, k=chosen.randrange(12)))
        assert all(job.why or job.params["command"] for job in read_crontab(text))


def test_a_secret_that_changes_on_every_line_gets_a_key_for_each_value():
    jobs = read_crontab("".join(f"TOKEN={n % 4000}\n@daily a\n" for n in range(5000)))
    assert "${IMPORTED_TOKEN_4000}" in jobs[3999].params["env"]
    assert jobs[4000].params["env"] == jobs[0].params["env"]


def test_a_job_of_any_shape_is_taken_or_explained(cli):
    values = [None, True, -1, 1e300, "", " ", "x", "\0", [], [1], {}, {"kind": []}]
    chosen = random.Random(12)
    samples = [
        claw("a", DAILY, delivery={"mode": "announce"}),
        turn("a", {"model": "a/b"}, id="1", sessionTarget="current", sessionKey="k", declarationKey="claw:a"),
        announce(channel="feishu", to="oc_1", accountId="a", threadId=1),
        claw("a", {"kind": "every", "everyMs": 60_000, "anchorMs": 1}, {"kind": "systemEvent", "text": "x"}),
        claw(
            "a", {"kind": "at", "at": "2099-01-01"}, {"kind": "command", "argv": ["a"], "env": {}, "cwd": "/"}
        ),
        {
            "name": "a",
            "schedule": "@daily",
            "skill": "remind",
            "params": {"text": "x"},
            "options": {},
            "tz": "UTC",
        },
    ]
    listed = []
    for _ in range(400):
        job = json.loads(json.dumps(chosen.choice(samples)))
        table = chosen.choice([job, *(each for each in job.values() if each and isinstance(each, dict))])
        table[chosen.choice(list(table))] = chosen.choice(values)
        listed.append(job)
    done = cli.take(json.dumps(listed), yes=False)
    assert len(done["added"]) + len(done["left"]) == 400
    assert all(each["why"] for each in done["left"])

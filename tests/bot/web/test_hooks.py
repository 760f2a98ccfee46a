import asyncio
import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from urllib.parse import quote_plus, urlencode

from aiohttp import encode_basic_auth
from standardwebhooks import Webhook

from storage.db import database
from storage.db.errors import Unavailable
from tests.bot.web.helpers import READ_TOKEN, bearer, gitee_signed, github, post, set_secret, stored
from tests.world import TOKEN, until

JSON = {"Content-Type": "application/json"}
FORM = {"Content-Type": "application/x-www-form-urlencoded"}  # what `curl -d` says
ADMIN = bearer(TOKEN)


def standard(secret, body, name="msg_1", at=None):
    at = at or datetime.now(UTC)
    signature = Webhook(secret).sign(name, at, body.decode())
    return {"webhook-id": name, "webhook-timestamp": str(int(at.timestamp())), "webhook-signature": signature}


async def test_items_and_params_reach_the_steps_and_the_caller_can_wait(world, start_web):
    client = await start_web()
    body = '\ufeff{"items": ["a.mp4", 7, "a.mp4"], "params": {"branch": "测试 $(id)"}}'.encode()
    status, task = await post(client, bearer(world.secret) | FORM, body, "/hooks/DEPLOY?wait=30")
    assert (status, task["status"], task["items"]["done"]) == (200, "succeeded", 2)
    assert sorted((world.home / "T1.items").read_text().splitlines()) == ["7 测试 $(id)", "a.mp4 测试 $(id)"]
    assert not (world.home / "T1.payload").exists()


async def test_a_payload_reaches_the_steps_as_a_file_and_nothing_more(world, start_web):
    client = await start_web()
    body = '{"items": ["a"], "params": {"branch": "分支"}}'.encode()
    await post(client, github(world.secret, body) | JSON, body, "/hooks/deploy?wait")
    assert (world.home / "T1.payload").read_bytes() == body
    assert (world.home / "T1.items").read_text() == " main\n"


async def test_every_sender_proves_itself_and_its_body_is_a_payload(world, start_web):
    client, secret = await start_web(), world.secret
    ours, theirs = b'{"items": ["a"]}', b'{"receiver": "x", "items": ["a"], "params": {"force": true}}'
    large = json.dumps({"items": ["a" * 200_000]}).encode()
    rotating = standard(secret, ours, "msg_2")
    rotating["webhook-signature"] = f"v1a,other v1,{'A' * 43}= {rotating['webhook-signature']}"
    form = urlencode({"payload": ours}).encode()
    svix = standard(secret, ours, "msg_3")
    for headers, body, payload in [
        (github(secret, ours), ours, ours),
        (github(secret, large), large, large),
        (github(secret, form) | FORM, form, ours),
        (standard(secret, ours), ours, ours),
        (rotating, ours, ours),
        ({"X-Gitlab-Token": secret}, ours, ours),
        (github(secret, ours) | FORM, form, ours),  # Gitea signs the JSON, and not the form
        ({"X-Gitee-Token": secret}, ours, ours),
        (gitee_signed(secret), ours, ours),
        ({name: quote_plus(value) for name, value in gitee_signed(secret).items()}, ours, ours),
        ({name.replace("webhook", "svix"): value for name, value in svix.items()}, ours, ours),
        (bearer(secret), theirs, theirs),
        ({"Authorization": encode_basic_auth("grafana", secret)}, theirs, theirs),
        (bearer(secret) | FORM, b"items=a&x=1", b"items=a&x=1"),
        (bearer(secret), b"\xff\x00 any bytes", b"\xff\x00 any bytes"),
    ]:
        status, answer = await post(client, headers, body)
        assert status == 202, (headers, answer)
        assert await stored(world, answer) == (None, payload)


async def test_known_signatures(world, start_web):
    client, body = await start_web(), b'{"a":1}'
    await set_secret(world, "whsec_Y3JvbmJlYXQtZXhhbXBsZS1rZXktMDAwMQ==")
    signed = {
        "webhook-id": "msg_1",
        "webhook-timestamp": "1800000000",
        "webhook-signature": "v1,JxLsxHwnyWYTesCafb7x8jNRvR5R4/XZAvUqUPoRykM=",
    }
    for late, status in [(-301, 401), (301, 401), (300, 202)]:
        world.runtime.now = lambda late=late: 1800000000 + late
        assert (await post(client, signed, body))[0] == status
    await set_secret(world, "example")
    signed = {
        "X-Hub-Signature-256": "sha256=2e4104b395a9ee1edf17b81eda5301b6f086e412e1b617b954567595ce7d12ea"
    }
    assert (await post(client, signed, body))[0] == 202


async def test_a_wrong_credential_cannot_tell_one_job_from_another_or_from_none(world, start_web):
    client, body = await start_web(CRONBEAT_HOOK_BODY="1k"), b'{"a":1}'
    await world.data("add plain manual keep")
    await world.data("add other manual keep")
    others = (await world.data("hook other"))["secret"]
    await world.data("pause deploy")
    answers, too_large = set(), set()
    for name in ("deploy", "plain", "nothing", "%00"):
        for headers in [
            {},
            bearer(""),
            bearer("密钥"),
            bearer(others),
            bearer(READ_TOKEN),
            {"Authorization": "Basic !"},
            {"X-Gitlab-Token": ""},
            {"X-Gitee-Token": others},
            gitee_signed(""),
            gitee_signed(others),
            gitee_signed(world.secret, age=3700),
            github("", b"") | FORM,
            {"X-Hub-Signature-256": "sha256="},
            github("", body),
            github(others, body, "ping"),
            github(world.secret, body + b" "),
            standard(others, body),
            standard(world.secret, body) | {"webhook-id": "another"},
            standard(world.secret, body, at=datetime(2020, 1, 1, tzinfo=UTC)),
        ]:
            answers.add(str(await post(client, headers, body, f"/hooks/{name}?wait=nonsense")))
        too_large.add((await post(client, github("wrong", body), b" " * 2000, f"/hooks/{name}"))[0])
    assert len(answers) == 1
    assert answers.pop().startswith("(401, {'error'")
    assert too_large == {413}
    assert await world.data("tasks") == []
    assert (await post(client, ADMIN, path="/hooks/nothing"))[0] == 404


async def test_a_stranger_is_refused_before_the_body_is_sent(world, start_web):
    await start_web()
    reader, writer = await asyncio.open_connection(*world.url.removeprefix("http://").split(":"))
    writer.write(b"POST /hooks/deploy HTTP/1.1\r\nHost: x\r\nContent-Length: 20000000\r\n\r\n")
    assert b" 401 " in await reader.readline()
    writer.close()


async def test_changes_by_another_process_hold_from_the_next_request(world, start_web):
    client = await start_web()

    def elsewhere(assignment):
        with closing(sqlite3.connect(world.settings.database)) as db, db:
            db.execute(f"UPDATE job SET {assignment}")
            db.execute("UPDATE signal SET count = count + 1 WHERE topic = 'jobs'")

    assert (await post(client, bearer(world.secret)))[0] == 202
    elsewhere("hook_secret = 'second'")
    assert (await post(client, bearer(world.secret)))[0] == 401
    elsewhere("""hook_secret = 'third', options = '{"hook_events": "push"}'""")
    assert await post(client, bearer("third")) == (200, {"id": None, "ignored": "event"})
    elsewhere("options = '{}'")
    assert await post(client, bearer("third")) == (202, {"id": "T2"})
    elsewhere("paused_until = 1e11")
    assert (await post(client, bearer("third")))[0] == 409


async def test_copies_of_a_delivery_make_one_task_whatever_else_would_be_said(world, start_web, database_url):
    client = await start_web(CRONBEAT_HOOK_RATE="2", CRONBEAT_DATABASE_URL=database_url)
    moment = world.runtime.now()
    world.runtime.now = lambda: moment
    first = github(world.secret, b"{}", **{"X-GitHub-Delivery": "one"})
    copies = await asyncio.gather(*(post(client, first, b"{}") for _ in range(12)))
    assert copies == [(202, {"id": "T1"})] * 12
    assert await post(client, ADMIN | {"Idempotency-Key": "二"}) == (202, {"id": "T2"})
    async with client.post("/hooks/deploy", headers=ADMIN) as refused:
        assert (refused.status, refused.headers["Retry-After"]) == (429, "31")
    assert await post(client, first, b"{}") == (202, {"id": "T1"})
    await world.data("pause deploy")
    assert await post(client, first, b"{}") == (202, {"id": "T1"})
    assert len(await world.data("tasks")) == 2
    await world.data("resume deploy")
    moment += 8 * 86400
    status, answer = await post(client, first, b"{}")
    assert status == 202
    assert answer["id"] not in ("T1", "T2")


async def test_alertmanager_starts_one_task_for_each_change(world, start_web):
    client = await start_web()
    await world.data("edit deploy hook_events=firing hook_filter=alerts.labels.severity=critical")

    async def notify(status, started="01:00", severity="critical"):
        alert = {"status": status, "fingerprint": "f1", "startsAt": started, "labels": {"severity": severity}}
        body = json.dumps({"status": status, "alerts": [alert]})
        answer = (await post(client, bearer(world.secret) | JSON, body))[1]
        return answer["id"] or answer["ignored"]

    assert [await notify("firing"), await notify("firing"), await notify("resolved")] == ["T1", "T1", "event"]
    assert [await notify("firing", "02:00", "info"), await notify("firing", "03:00")] == ["filter", "T2"]


async def test_pings_and_unwanted_events_get_200_even_when_paused(world, start_web):
    client = await start_web()
    await world.data("edit deploy hook_events=merge_request")
    gitlab = {"X-Gitlab-Token": world.secret}
    assert (await post(client, gitlab | {"X-Gitlab-Event": "Merge Request Hook"}))[0] == 202
    await world.data("pause deploy")
    assert await post(client, gitlab | {"X-Gitlab-Event": "Push Hook"}) == (
        200,
        {"id": None, "ignored": "event"},
    )
    assert await post(client, github(world.secret, b"{}", "ping"), b"{}") == (
        200,
        {"id": None, "ignored": "ping"},
    )
    assert len(await world.data("tasks")) == 1


async def test_the_advice_for_refused_parameters_of_a_declared_job_works_as_written(world):
    toml = """
        [skills.s]
        params = { a = 1, b = 1, c = 1 }
        hook_params = ["a"]
        steps = [{ say = "x" }]
        [jobs.j]
        schedule = "manual"
        skill = "s"
    """
    await world.start(toml)

    def set_all():
        return post(world.http, ADMIN, b'{"params": {"a": 2, "b": 2, "c": 2}}', "/hooks/j")

    async def is_accepted():
        return (await set_all())[0] == 202

    status, answer = await set_all()
    assert status == 422
    world.declare(toml + answer["error"].partition("under the job in cronbeat.toml: ")[2])
    await until(is_accepted)


async def test_no_option_is_advised_for_a_parameter_that_none_would_allow(world, start_web):
    client = await start_web()
    await world.data("add risky manual risky")

    for key, cause in [("nope retries=0", "has no parameter"), ("code", "never a webhook")]:
        status, answer = await post(
            client, ADMIN, json.dumps({"params": {key: "1"}}).encode(), "/hooks/risky"
        )
        assert (status, cause in answer["error"], "hook_params" in answer["error"]) == (422, True, False)


async def test_bad_requests_name_their_cause_and_store_nothing(world, start_web):
    client = await start_web(CRONBEAT_HOOK_BODY="200k", CRONBEAT_HOOK_DEPTH="4", CRONBEAT_HOOK_ITEMS="2")
    await world.data("add sh manual openclaw skill=x hook_params=message")
    await world.data("watch backup 0 2 * * *")

    async def unannounced():
        for _ in range(30):
            yield b" " * 10_000

    for name, body, status, words in [
        ("deploy", b'{"items": ["a"', 422, "not valid JSON"),
        ("deploy", b"'{items:[a]}'", 422, "not valid JSON"),
        ("deploy", b'{"items": "a"}', 422, "a list of texts"),
        ("deploy", b'{"items": [["a"]]}', 422, "a list of texts"),
        ("deploy", b'{"item": ["a"]}', 422, "a list of texts"),
        ("deploy", b'{"items": ["/etc/passwd"]}', 422, "/etc/passwd"),
        ("deploy", b'{"items": [1, 2, 3]}', 413, "CRONBEAT_HOOK_ITEMS"),
        ("deploy", b'{"params": {"force": true}}', 422, "edit deploy hook_params=branch,force"),
        ("deploy", b'{"params": {"branch": {}}}', 422, "branch"),
        ("deploy", b"[[[[[]]]]]", 422, "CRONBEAT_HOOK_DEPTH"),
        ("deploy", b"[" * 100_000, 422, "CRONBEAT_HOOK_DEPTH"),
        ("deploy", b" " * 300_000, 413, "CRONBEAT_HOOK_BODY"),
        ("deploy", unannounced(), 413, "CRONBEAT_HOOK_BODY"),
        ("deploy?wait=soon", b"", 422, "wait"),
        ("sh", b'{"params": {"message": "x"}}', 422, "never"),
        ("backup", b"", 422, "monitor"),
    ]:
        got, answer = await post(client, ADMIN | FORM, body, f"/hooks/{name}")
        assert (got, words in answer["error"]) == (status, True), answer
    assert await world.data("tasks") == []
    assert (await post(client, ADMIN, b'[[[["[[[["]]], [], []]'))[0] == 202


async def test_a_full_queue_is_429_and_the_secret_polls_only_its_own_tasks(world, start_web):
    client = await start_web()
    await world.data("add slow manual gate backlog=1")
    mine = bearer((await world.data("hook slow"))["secret"])
    status, task = await post(client, mine, path="/hooks/slow?wait=50ms")
    assert (status, task["id"], task["finished_at"]) == (202, "T1", None)
    await asyncio.gather(*(post(client, mine, path="/hooks/slow") for _ in range(2)))
    assert (await post(client, mine, path="/hooks/slow"))[0] == 429
    by_hand = (await world.data("run deploy"))["id"]
    for headers, task_id in [(bearer(world.secret), "T1"), (bearer(world.secret), by_hand), (mine, "T99")]:
        assert (await client.get(f"/api/tasks/{task_id}", headers=headers)).status == 401
    (world.home / "open").touch()
    assert (await (await client.get("/api/tasks/t1?wait=1m", headers=mine)).json())["status"] == "succeeded"


async def test_without_the_database_the_answer_is_503_and_not_202(world, start_web, monkeypatch):
    client = await start_web()

    def refuse(*_, **__):
        raise Unavailable("no route to db.internal")

    with monkeypatch.context() as patch:
        patch.setattr(database.dialect(), "begin", refuse)
        status, answer = await post(client, ADMIN)
    assert status == 503
    assert "db.internal" not in answer["error"]
    assert await post(client, ADMIN) == (202, {"id": "T1"})

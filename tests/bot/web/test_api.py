import re
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from bot.runtime import PARTS
from bot.web import metrics
from storage import jobs
from tests.bot.web.helpers import READ_TOKEN, alerted, bearer, post
from tests.world import TOKEN, until

ADMIN, READER = bearer(TOKEN), bearer(READ_TOKEN)
RULES = Path(__file__).parents[3] / "deploy" / "prometheus-rules.yml"


async def get(client, path):
    response = await client.get(path, headers=READER)
    return response.status, await response.json()


async def test_health_follows_each_part(world, start_web):
    client = await start_web()
    parts = dict.fromkeys(("clock", "watchdog", "database", *PARTS), True)
    assert await get(client, "/healthz") == (200, {"ok": True} | parts)
    world.runtime.checks["clock"] = lambda: False
    assert await get(client, "/healthz") == (503, {"ok": False} | parts | {"clock": False})


async def test_chat_answers_in_the_language_of_the_command_and_acts_once(world, start_web):
    client = await start_web()

    async def say(text, **headers):
        response = await client.post("/chat", json={"text": text}, headers=ADMIN | headers)
        assert response.status == 200
        return await response.json()

    assert "工作日" in (await say("添加 站会 工作日早上9点半 remind text=开站会"))["text"]
    assert (await say("list")).keys() == {"text", "understood", "asks"}
    assert "站会" in (await say("list"))["text"]
    assert "deploy" in (await say("run deplyo"))["error"]
    key = {"Idempotency-Key": "once"}
    assert "T1" in (await say("run deploy", **key))["text"]
    assert "already" in (await say("run deploy", **key))["text"]
    assert len(await world.data("tasks")) == 1
    for body in (b"", b"list", b"[]", b'{"text": null}', b'{"text": ["list"]}', b"\xff"):
        status, answer = await post(client, ADMIN, body, "/chat")
        assert (status, '{"text": "list"}' in answer["error"]) == (422, True), body
    assert (await post(client, ADMIN, b" " * (2 << 20), "/chat"))[0] == 413
    assert (await post(client, READER, b'{"text": "list"}', "/chat"))[0] == 403


async def test_jobs_and_tasks_are_what_the_commands_give(world, start_web):
    client = await start_web(OPENCLAW_CRON_LOOSE="0 2 1 1 *")
    await world.data("add 坏了 0 2 1 1 * broken tz=Europe/Paris")
    for name in ("deploy", "坏了", "deploy"):
        await world.ended((await world.data(f"run {name}"))["id"])
    found = {job["name"]: job for job in (await get(client, "/api/jobs"))[1]}
    assert found.keys() == {"deploy", "坏了", "loose"}
    assert found["坏了"]["next"].endswith("T02:00:00+01:00")
    assert found == {job["name"]: job for job in await world.data("list")}
    assert await get(client, "/api/tasks") == (200, await world.data("tasks"))
    status, task = await get(client, "/api/tasks/2")
    assert (status, task["id"], task["status"], task["items"]["failed"]) == (200, "T2", "failed", 1)
    for query, ids in [("job=DEPLOY", "T3 T1"), ("limit=1", "T3"), ("before=T3&limit=1", "T2")]:
        assert [task["id"] for task in (await get(client, f"/api/tasks?{query}"))[1]] == ids.split()
    for rest, status in [
        ("?job=x", 404),
        ("?limit=0", 422),
        ("?before=x", 422),
        ("/T9", 404),
        ("/" + "9" * 30, 404),
    ]:
        assert (await get(client, f"/api/tasks{rest}"))[0] == status
    response = await client.delete("/api/jobs", headers=ADMIN)
    assert (response.status, response.headers["Allow"]) == (405, "GET,HEAD")


async def test_explain(start_web):
    client = await start_web()
    status, answer = await get(
        client, "/api/explain?schedule=0 2 * * *&tz=Asia/Tokyo&after=2027-03-01T01:30:00+08:00&count=2"
    )
    assert (status, answer["tz"]) == (200, "Asia/Tokyo")
    assert answer["next"] == ["2027-03-02T02:00:00+09:00", "2027-03-03T02:00:00+09:00"]
    for query in (
        "",
        "schedule=61 * * * *",
        *(f"schedule=@daily&{key}=x" for key in ("tz", "after", "count")),
    ):
        assert (await get(client, f"/api/explain?{query}"))[0] == 422, query


async def test_a_bug_is_500_and_its_log_line_holds_no_key(world, start_web, monkeypatch):
    await start_web()
    key = (await world.data("watch backup 0 2 1 1 *"))["ping_url"].rpartition("/")[2]
    monkeypatch.setattr(jobs, "by_ping_key", lambda _: 1 / 0)
    response = await world.http.get(f"/ping/{key}")
    assert response.status == 500
    assert "Division" not in await response.text()
    logged = str(await until(lambda: [line for line in world.log_lines() if "/ping/{key}" in str(line)]))
    assert key not in logged


async def scrape(client):
    text = await (await client.get("/metrics", headers=READER)).text()
    samples = (sample for family in text_string_to_metric_families(text) for sample in family.samples)
    return text, {
        (each.name.removeprefix("cronbeat_"), *each.labels.values()): each.value for each in samples
    }


async def test_metrics_count_what_happened_and_their_series_are_bounded(
    world, start_web, database_url, monkeypatch
):
    monkeypatch.setattr(metrics, "MOST_JOBS", 2)
    client = await start_web(CRONBEAT_DATABASE_URL=database_url)
    await world.data("add slow manual gate")
    _, before = await scrape(client)
    await world.data("add 坏了 manual broken")
    for command in ("run 坏了", "run slow", "run slow", "pause deploy"):
        await world.data(command)
    await alerted(world)

    async def settled():
        _, values = await scrape(client)
        return values["attempts_running",] == values["tasks_open", "running"] == 1 and values

    values = await until(settled)
    assert len(values) == len(before)
    wanted = {
        ("tasks_total",): 3,
        ("tasks_open", "queued"): 1,
        ("tasks_last_hour", "failed"): 1,
        ("alerts_unacknowledged",): 1,
        ("job_ailing", "坏了"): 1,
        ("job_ailing", "deploy"): 0,
        ("jobs", "paused"): 1,
        ("jobs", "active"): 2,
        ("workers",): 1,
        ("healthy", "clock"): 1,
    }
    assert {key: values[key] for key in wanted} == wanted


async def test_the_example_rules_and_the_manual_name_the_metrics_that_exist(start_web):
    text, _ = await scrape(await start_web())
    real = set(re.findall(r"(?m)^# TYPE (cronbeat_\w+)", text))
    in_rules = set(re.findall(r"cronbeat_\w+", RULES.read_text(encoding="utf-8")))
    assert in_rules
    assert in_rules <= real
    assert set(re.findall(r"`(cronbeat_\w+)", (RULES.parents[1] / "docs/http.md").read_text("utf-8"))) == real

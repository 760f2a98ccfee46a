"""These walk the router, so a new route is held to them without anyone having to remember it."""

import json
import re
import sqlite3
import uuid
from contextlib import closing

import pytest

from bot.web.app import make_app
from bot.web.dashboard import routes as dashboard
from bot.web.dashboard import task_files
from storage import key_values
from tests.bot.web.helpers import READ_TOKEN, bearer, github, log_in
from tests.bot.web.schema_check import SPEC, fits
from tests.fakes.feishu import FakeFeishu
from tests.world import TOKEN, until

PUBLIC = {"/healthz", "/api/openapi.json", "/login", "/logout", "/prefer", "/static/{file}"}
FORM = {
    "command": "remove deploy",
    "name": "intruder",
    "schedule": "manual",
    "skill": "keep",
    "token": "wrong",
    "code": "wrong",
}


@pytest.fixture
async def client(world, start_web):
    """Of a service with every route that there can be, and something to hide."""
    async with FakeFeishu(http=True) as feishu:
        client = await start_web(**feishu.env)
        await until(
            lambda: world.runtime.store.read(lambda: key_values.get("link.feishu", {}).get("state") == "up")
        )
        await world.data("watch backup 0 2 1 1 *")
        await world.ended((await world.data("run deploy"))["id"])
        yield client
        await world.stop()


def routes(world):
    return {(route.method, route.resource.canonical) for route in make_app(world.runtime).router.routes()}


def filled(path, job="deploy", task="T1"):
    return path.format(
        job=job,
        task=task,
        key=uuid.uuid4(),
        token=uuid.uuid4().hex,
        signal="fail",
        file="page.js",
        item=1,
        verb="run",
    )


def records(world):
    with closing(sqlite3.connect(world.settings.database)) as db:
        return [line for line in db.iterdump() if not re.match(r'INSERT INTO "(worker|signal)"', line)]


@pytest.mark.slow
async def test_a_missing_or_wrong_credential_changes_nothing_and_reveals_nothing(world, client):
    before = records(world)
    for method, path in routes(world):
        answers = set()
        for headers in [
            {},
            bearer(""),
            bearer(TOKEN[:-1]),
            bearer(TOKEN + "0"),
            {"Authorization": TOKEN},
            {"Cookie": f"cronbeat_session={TOKEN}"},
            github("wrong", b""),
        ]:
            for address in (filled(path), filled(path, "nothing", "T99")):
                body = json.dumps({"text": "remove deploy"}) if path == "/chat" else FORM
                response = await client.request(
                    method,
                    address,
                    headers=headers,
                    data=body if method == "POST" else None,
                    allow_redirects=False,
                )
                answers.add((response.status, await response.text()))
        assert len(answers) == 1, (method, path, answers)
        [(status, text)] = answers
        assert path in PUBLIC or status == (404 if path.startswith(("/ping/", "/files/")) else 401), (
            method,
            path,
        )
        assert not re.search(f"deploy|backup|whsec_|{TOKEN}", text), (method, path)
    assert records(world) == before
    assert not re.search(f"whsec_|{TOKEN[:-1]}", json.dumps(world.log_lines()))


@pytest.mark.slow
async def test_the_read_token_changes_nothing_and_a_jobs_secret_opens_nothing_else(world, client):
    guarded = [(method, path) for method, path in routes(world) if path not in PUBLIC]
    for method, path in guarded:
        if path != "/hooks/{job}":
            assert (await client.request(method, filled(path), headers=bearer(world.secret))).status in (
                401,
                404,
            )
    csrf = await log_in(client, READ_TOKEN)
    before = records(world)
    for method, path in guarded:
        body = json.dumps({"text": "remove deploy"}) if path == "/chat" else FORM | {"csrf": csrf}
        for headers in ({}, bearer(READ_TOKEN)):
            response = await client.request(method, filled(path), headers=headers, data=body)
            assert response.status < 500 and "whsec_" not in await response.text(), (method, path)
    for command in ("hook deploy", "hook backup", "login", "run deploy", "alerts test"):
        text = await (await client.post("/do", data={"command": command, "csrf": csrf})).text()
        assert "reply stack bad" in text
        assert "http://" not in text
    assert records(world) == before


async def test_the_description_has_every_route_that_programs_use(world, client):
    pages = {re.sub(r":[^}]*", "", route.path) for route in [*dashboard.routes, *task_files.routes]}
    real = {(method, path) for method, path in routes(world) if path not in pages and method != "HEAD"}
    served = await (await client.get("/api/openapi.json")).json()
    assert served == SPEC
    assert {(method.upper(), path) for path in served["paths"] for method in served["paths"][path]} == real
    unguarded = {
        path for path, methods in served["paths"].items() for each in methods.values() if not each["security"]
    }
    assert {path for path in unguarded if not path.startswith(("/ping/", "/files/"))} == PUBLIC - pages


def test_the_check_of_answers_can_fail():
    health = SPEC["components"]["schemas"]["Health"]
    whole = dict.fromkeys(health["required"], True)
    assert fits(whole, health)
    assert not any(
        fits(each, health) for each in (whole | {"new": True}, whole | {"ok": 1}, {"ok": True}, None)
    )

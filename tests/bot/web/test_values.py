"""The items and parameters that a webhook may not give."""

import asyncio
import json
import threading

import pytest

from scheduler.config import patterns
from tests.bot.web.helpers import bearer, post
from tests.world import TOKEN


@pytest.fixture
async def send(world, start_web):
    client = await start_web()
    await world.data("add risky manual risky hook_params=code,flag,slug")

    async def send(job, **body):
        return await post(client, bearer(TOKEN), json.dumps(body), f"/hooks/{job}")

    return send


async def test_an_item_that_is_too_long_for_a_step_is_refused(world, send):
    status, answer = await send("deploy", items=["a", "长" * 3000])
    assert status == 422
    assert "bytes" in answer["error"]
    assert await world.data("tasks") == []


async def test_free_text_may_not_look_like_a_flag_but_a_choice_may(send):
    for value in ("--upload-pack=x", -1):
        status, answer = await send("deploy", params={"branch": value})
        assert status == 422
        assert "may not start with" in answer["error"]
    assert (await send("deploy", params={"branch": "a-b"}))[0] == 202
    assert (await send("risky", params={"flag": "-v"}))[0] == 202


async def test_free_text_that_lands_in_code_is_refused(send):
    status, answer = await send("risky", params={"code": "2"})
    assert status == 422
    assert "as code" in answer["error"]


async def test_a_slow_pattern_is_refused_while_other_requests_go_on(send, monkeypatch):
    matching, others_are_done = threading.Event(), threading.Event()
    run = patterns._run

    def run_after_the_others(pattern, text):
        matching.set()
        assert others_are_done.wait(20), "other requests waited for the pattern"
        return run(pattern, text)

    monkeypatch.setattr(patterns, "_run", run_after_the_others)
    slow = asyncio.ensure_future(send("risky", params={"slug": "a" * 80 + "!"}))
    assert await asyncio.to_thread(matching.wait, 20)
    assert (await send("deploy"))[0] == 202  # it needs the event loop and the write lock
    others_are_done.set()
    status, answer = await slow
    assert status == 422
    assert "(a|aa)+" in answer["error"]

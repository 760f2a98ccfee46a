"""The one form that adds and edits a job."""

import re

import aiohttp
import pytest

from scheduler import fields
from scheduler.config import Options
from storage import jobs
from tests.bot.web.helpers import READ_TOKEN, SKILLS, csrf_of, log_in
from tests.bot.web.job_pages import Admin
from tests.fakes.feishu import FakeFeishu
from tests.fakes.wecom import FakeWeCom
from tests.world import until


async def row(world, name):
    return await world.runtime.store.read(lambda: jobs.by_name(name))


async def test_the_form_offers_the_chats_of_live_jobs_on_channels_that_are_on(world, admin, monkeypatch):
    chats = {"first": "feishu:b", "second": "feishu:b,feishu:a,wecom:c,feishu2:d", "gone": "feishu:e"}
    for name, chat in chats.items():
        await world.data(f"add {name} 0 2 * * * remind text=hi chat={chat}")
    await world.data("remove gone")
    with monkeypatch.context() as patch:
        patch.setitem(world.runtime.channels, "feishu", None)
        page = (await admin.get("/add")).html
    offered = re.findall(r'name="chat\.(.+?)".*?<small>(.*?)</small>', page, re.DOTALL)
    assert [(chat, re.findall("first|second", text)) for chat, text in offered] == [
        ("feishu:a", ["second"]),
        ("feishu:b", ["first", "second"]),
    ]


async def test_an_edit_changes_what_was_changed_and_keeps_what_someone_else_did_meanwhile(world, admin):
    await world.data("add n 0 2 * * * keep branch=dev force=true retries=1 window=1h chat=feishu:a,feishu:b")
    await world.data("edit n 0 3 * * * chat=feishu:c")  # after the form was opened
    changed = {"param.branch": "", "option.retries": "", "option.notify": "always", "tz": "Asia/Tokyo"}
    changed |= {"chat.feishu:a": "", "chat.wecom:d": "on"}
    assert not (await admin.edit("n", changed, schedule="0 2 * * *", skill="keep")).refused

    job = await row(world, "n")
    assert (job.schedule, job.params) == ("0 3 * * *", {"branch": "main", "force": True})
    assert job.options == {"window": "1h", "notify": "always", "tz": "Asia/Tokyo"}
    assert job.chats == ["feishu:b", "feishu:c", "wecom:d"]
    assert "nothing to save" in (await admin.edit("n", {})).text
    await admin.edit("n", {"skill": "remind", "param.text": "two\nlines a=b"})
    assert (await row(world, "n")).params == {"text": "two\nlines a=b"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("form", "offset"),
    [
        ({"skill": "keep", "options": "tz=Asia/Tokyo"}, "+09:00"),
        ({"skill": "keep", "tz": "Asia/Tokyo"}, "+09:00"),
        ({"skill": "indian"}, "+05:30"),
    ],
)
async def test_the_time_that_is_explained_is_the_one_that_is_saved(world, admin, form, offset):
    world.declare(SKILLS + '[skills.indian]\ntz = "Asia/Kolkata"\nsteps = [{ run = "true" }]')
    await until(lambda: world.runtime.catalog.find("indian"))
    form = form | {"name": "n", "schedule": "every day at 9:30"}
    explained = await admin.post("/explain", form)
    await admin.post("/add", form)
    job = await world.data("show n")
    assert job["next"][10:] == f"T09:30:00{offset}"
    assert f"{job['next'][:10]} 09:30 {job['tz']}" in explained.text


async def test_a_time_alone_is_explained_with_the_days_that_the_job_keeps(world, admin):
    await world.data("add n 0 2 * * 1 keep")
    assert "Monday at 04:00" in (await admin.edit("n", {"schedule": "04:00"}, "/explain")).text
    assert "Monday at 04:00" in (await admin.edit("n", {"schedule": "04:00"})).text


async def test_a_mistake_is_refused_with_its_cause_and_no_command_to_type(world, admin):
    await world.data("add other manual keep")
    form = {"name": "n", "schedule": "manual", "skill": "keep"}
    for mistake, cause in [
        ({"name": "deploy"}, "open that job to edit it"),
        ({"skill": ""}, "Choose the skill"),
        ({"skill": "remind"}, "needs the parameter “text”. Fill it in"),
        ({"tz": "Asia/Tokyo", "options": "tz=UTC"}, "tz is given twice"),
        ({"options": "retries 3"}, "not a list of options"),
        ({"option.retries": "many"}, "many"),
        ({"schedule": "daily retries=3"}, "retries"),
    ]:
        reply = await admin.post("/add", form | mistake)
        assert reply.refused and cause in reply.text, reply.text
    assert (await admin.edit("deploy", {"schedule": "other", "option.retries": "9"})).refused
    assert [job["name"] for job in await world.data("list")] == ["deploy", "other"]
    assert (await row(world, "other")).options == {}


async def test_a_hidden_password_is_neither_shown_nor_saved_as_stars(world, admin):
    await world.data("add site manual check_site url=http://me:hunter2@127.0.0.1/")
    for path in ("/jobs/site/edit", "/jobs/site/forms/run"):
        assert "hunter2" not in (await admin.get(path)).html
    await admin.edit("site", {"param.contains": "ok"}, **{"param.url": "http://me:***@127.0.0.1/"})
    assert (await admin.edit("site", {"param.url": "http://me:***@127.0.0.1/x"})).refused
    assert (await row(world, "site")).params == {"url": "http://me:hunter2@127.0.0.1/", "contains": "ok"}


async def test_a_declared_job_offers_only_its_chats(world, admin):
    world.declare(SKILLS + '[jobs.kept]\nschedule = "manual"\nskill = "keep"')
    await until(lambda: row(world, "kept"))
    page = await admin.get("/jobs/kept/edit")
    assert "kept in cronbeat.toml" in page.text and 'name="schedule"' not in page.html
    assert not (await admin.edit("kept", {"chat.feishu:a": "on"})).refused
    assert (await row(world, "kept")).chats == ["feishu:a"]


async def test_a_monitor_is_added_with_its_address_shown(world, admin):
    reply = await admin.post(
        "/add", {"name": "m", "schedule": "daily", "skill": "monitor", "param.grace": "1h"}
    )
    assert "data-must-be-read" in reply.html
    assert (await row(world, "m")).ping_key in reply.text
    assert 'value="1h"' in (await admin.get("/jobs/m/edit")).html


async def test_the_form_has_every_option_of_a_job_in_both_languages(admin):
    elsewhere = {"chat", "alert_urls", "mark_done", "forget_mounts"}
    for lang in ("en", "zh"):
        offered = re.findall(r'data-option="(\w+)"', (await admin.get("/add", lang)).html)
        assert sorted(offered) == sorted(fields.readers(Options).keys() - elsewhere)


async def test_the_read_token_gets_no_form_and_no_sentence_box(world, start_web):
    client = await start_web()
    reader = Admin(client, await log_in(client, READ_TOKEN))
    for path in ("/add", "/jobs/deploy/edit"):
        response = await client.get(path)
        assert response.status == 403 and "read token" in await response.text()
    assert 'id="say"' not in (await reader.get("/")).html
    assert (await reader.post("/say", {"text": "pause deploy"})).refused
    assert (await reader.edit("deploy", {"schedule": "daily"})).refused
    job = await world.data("show deploy")
    assert (job["paused"], job["schedule"]) == (False, "manual")


async def test_a_reminder_for_no_chat_is_warned_of_before_and_after_it_is_saved(admin):
    form = {"name": "tea", "schedule": "daily", "skill": "remind", "param.text": "Tea"}
    assert "reaches nobody" in (await admin.post("/explain", form)).text
    saved = await admin.post("/add", form)
    assert "reaches nobody" in saved.text and "data-must-be-read" in saved.html
    for path in ("/", "/jobs/tea"):
        assert "reaches nobody" in (await admin.get(path)).text
    await admin.edit("tea", {"chat.feishu:a": "on"})
    assert "reaches nobody" not in (await admin.get("/jobs/tea")).text


@pytest.mark.slow
@pytest.mark.parametrize("fake", [lambda: FakeFeishu(http=True), FakeWeCom], ids=["feishu", "wecom"])
async def test_a_login_link_from_a_direct_chat_and_a_reminder_from_the_form_to_a_group(world, fake):
    async with fake() as chat, aiohttp.ClientSession(cookie_jar=aiohttp.CookieJar(unsafe=True)) as browser:
        await world.start(SKILLS, CRONBEAT_ADMINS=f"{chat.name}:{chat.admin}", **chat.env)
        chat.events_url = f"{world.url}/feishu/events"
        assert "code=" not in await chat.say("login")
        link = re.search(r"http://\S+code=[0-9a-f]+", await chat.say("login", direct=True))[0]
        code = re.search(r'name="code" value="(\w+)"', await (await browser.get(link)).text())[1]
        csrf = csrf_of(await (await browser.post(f"{world.url}/login", data={"code": code})).text())

        group = f"chat.{chat.name}:{chat.group}"
        assert f'name="{group}"' in await (await browser.get(f"{world.url}/add")).text()
        form = {
            "name": "tea",
            "schedule": "in 1 second",
            "skill": "remind",
            "param.text": "茶好了",
            group: "on",
        }
        reply = await (await browser.post(f"{world.url}/add", data=form | {"csrf": csrf})).text()
        assert "reaches nobody" not in reply
        await chat.wait_for("茶好了", chat=chat.group)
        await world.stop()

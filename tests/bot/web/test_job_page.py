"""A job's page: its changes and the way back, its forms, and the sentence box."""

import io
import re

import pytest

from bot.channels.terminal import draw, draw_qr_code
from tests.bot.web.helpers import log_in
from tests.bot.web.job_pages import add_history


async def test_an_undo_button_takes_back_its_own_change_and_no_other(world, admin):
    await world.data("edit deploy daily")
    undo_edit = (await admin.get("/jobs/deploy")).command("Undo edit")
    undo_remove = (await admin.do("remove deploy")).command("Undo remove")
    assert (await admin.get("/")).part("removed").command("Undo remove") == undo_remove
    assert (await admin.get("/jobs/deploy")).command("Undo remove") == undo_remove
    assert "changed again since" in (await admin.do(undo_edit)).text

    assert not (await admin.do(undo_remove)).refused
    assert "taken back already" in (await admin.do(undo_remove)).text
    assert (await world.data("show deploy"))["schedule"] == "daily"
    assert not (await admin.do(undo_edit)).refused
    assert (await world.data("show deploy"))["schedule"] == "manual"


async def test_an_undo_button_says_when_it_covers_other_jobs(world, admin):
    await world.data("add second manual keep")
    await admin.do("pause deploy second")
    await admin.do((await admin.get("/jobs/deploy")).command("Undo pause of 2 jobs"))
    assert [job["paused"] for job in await world.data("list")] == [False, False]


async def test_an_address_leads_to_the_job_that_had_the_name_last(world, admin):
    for command in ("add a manual gate", "remove a", "add a manual broken", "rename a b"):
        await world.data(command)
    assert 'data-address="jobs/b"' in (await admin.get("/jobs/a")).html
    for command in ("add a manual keep", "remove a"):
        await world.data(command)
    assert "This job was removed" in (await admin.get("/jobs/a")).text


async def test_changes_show_old_values_in_both_languages_however_often_the_job_is_run(world, admin):
    for command in ("edit deploy daily branch=a", "edit deploy branch=x", "undo", "edit deploy branch=b"):
        await world.data(command)
    for _ in range(21):
        await world.data("run deploy mark_done=true")
    english = (await admin.get("/jobs/deploy")).part("changes").text
    assert "Schedule manual → daily branch not set → a" in english
    assert "branch a → b" in english
    assert "Edit branch=x taken back" in english
    chinese = (await admin.get("/jobs/deploy", "zh")).part("changes").text
    assert "修改 时间 manual → daily branch 未设置 → a" in chinese
    assert not re.search("edit|undo|run|add", chinese, re.IGNORECASE)


async def test_the_usual_range_comes_from_successes_and_failures_can_be_listed_alone(world, admin):
    await add_history(world, "deploy", [("succeeded", 60 * n) for n in range(10, 16)] + [("failed", 1)])
    assert "usually" not in (await admin.get("/jobs/deploy")).text
    await add_history(world, "deploy", [("succeeded", 60 * n) for n in range(16, 21)] + [("missed", None)])
    assert "usually 11 min to 19 min" in (await admin.get("/jobs/deploy")).text
    history = (await admin.get("/jobs/deploy?show=failed")).part("history")
    assert re.findall(r"T\d+", history.text) == ["T13", "T7"]


@pytest.mark.slow
@pytest.mark.parametrize("lang", ["en", "zh"])
async def test_each_form_of_a_job_is_accepted_with_each_of_its_examples(world, admin, lang):
    await world.data("add n 0 2 * * * files")
    typed = {"word.new_name": "m", "word.file": "a.mp4", "pair.avg": "2m", "pair.note": "a b=c"}
    verbs = re.findall(r'data-opens="jobs/n/forms/(\w+)"', (await admin.get("/jobs/n")).html)
    assert set(verbs) == {"run", "try", "backfill", "skip", "pause", "mute", "rename", "plan", "why"}
    for verb in sorted(verbs, key=lambda verb: verb == "rename"):
        form = (await admin.get(f"/jobs/n/forms/{verb}", lang)).html
        fields = {
            name: typed.get(name, value)
            for name, value in re.findall(r'name="(\S+)"[^>]* value="(.*?)"', form)
        }
        fields["command"] = re.search(r'data-command="(.*?)"', form)[1]
        for name, example in re.findall(r'data-fills="(\S+)">(.*?)<', form) or [("", "")]:
            reply = await admin.post("/do", fields | {name: example}, lang)
            assert not reply.refused, (verb, example, reply.text)
    job = await world.data("show m")
    assert job["paused"]
    assert "note=a b=c" in (await admin.get("/jobs/m")).part("changes").text


async def test_the_sentence_box_asks_back_and_confirms_as_a_chat_does(world, admin):
    question = await admin.post("/say", {"text": "please delete deploy"})
    assert "Shall I do this?" in question.text
    assert len(await world.data("list")) == 1
    done = await admin.do(question.command("Yes, go ahead"))
    assert await world.data("list") == []
    assert (await admin.do(question.command("Yes, go ahead"))).refused
    await admin.do(done.command("Undo remove"))

    assert 'class="say"' in (await admin.post("/say", {"text": "提醒我交报告"})).html
    added = await admin.post("/say", {"text": "明天下午3点"})
    assert "没有人能收到" in added.text and 'href="jobs/' in added.html
    assert [job["next"][11:16] for job in await world.data("list") if job["skill"] == "remind"] == ["15:00"]


async def test_a_second_login_ends_the_session_that_it_replaces(world, admin):
    first = {"Cookie": f"cronbeat_session={next(iter(admin.client.cookie_jar)).value}"}
    await admin.client.post("/login", data={"token": "wrong"})
    await admin.get("/")
    await log_in(admin.client)
    admin.client.cookie_jar.clear()
    assert (await admin.client.get("/", headers=first)).status == 401


async def test_login_shows_a_qr_code_on_a_page_and_a_terminal_but_not_in_a_pipe(world, admin):
    class Screen(io.StringIO):
        encoding = "utf-8"

        def isatty(self):
            return True

    assert 'class="qr"' in (await admin.do("login")).html
    reply = await world.reply("login")
    assert draw_qr_code(reply.data["url"], Screen()) in draw(reply, Screen())
    assert draw(reply, io.StringIO()) == reply.text

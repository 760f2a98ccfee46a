"""The Alerts page, and the System page's chat links and targets."""

import re
import time

import pytest

from bot.alerts import addresses
from scheduler.reasons import make_reason
from storage import outbox
from storage.messages import ServiceAlert
from storage.outbox.models import Target
from tests.bot.web.helpers import READ_TOKEN, SKILLS, alerted, bearer
from tests.bot.web.job_pages import Answer
from tests.bot.web.task_helpers import page, shows
from tests.fakes.robots import KEY
from tests.fakes.wecom import FakeWeCom


async def about_the_service(world, count=1):
    body = ServiceAlert(make_reason("service.link", channel="feishu", why=None))
    await world.runtime.store.write(lambda: [outbox.post(body, time.time()) for _ in range(count)])


async def take_link_down(world, wecom):
    """See the link up, cut it, and see it down. Returns the page's words for those two states."""
    words = {state: world.runtime.tr()(f"status.link_{state}") for state in ("up", "down")}
    await shows(world, "/system", f"ago {words['up']}")
    wecom.refuse_connections = True
    wecom.drop()
    await shows(world, "/system", words["down"])
    return words


async def listed(world, query):
    html = await (await world.http.get(f"/alerts?{query}")).text()
    return [int(each) for each in re.findall(r'id="alert-(\d+)"', html)]


async def test_alerts_are_filtered_searched_and_paged(world, database_url, monkeypatch):
    monkeypatch.setattr("bot.web.dashboard.pages.alerts.ALERTS_A_PAGE", 2)
    await world.start(SKILLS, CRONBEAT_DATABASE_URL=database_url)
    await world.data("add Nightly manual broken")
    await world.ended((await world.data("run Nightly"))["id"])
    assert (await alerted(world)).id == 1
    await about_the_service(world, 3)
    await world.data("ack A4")
    for query, expected in {
        "": [3, 2],
        "page=2": [1],
        "show=all": [4, 3],
        "show=all&page=9": [2, 1],
        "show=trouble": [1],
        "show=service&page=2": [2],
        "show=recovered": [],
        "q=night": [1],
        "q=t1&show=waiting": [1],
        "q=A4": [4],
        "q=A0": [],
        "q=nothing": [],
    }.items():
        assert await listed(world, query) == expected, query


async def test_each_alert_has_the_buttons_that_would_still_do_something(world):
    await world.start(SKILLS)
    await world.data("add nightly manual broken")
    await world.ended((await world.data("run nightly"))["id"])
    await alerted(world)
    await about_the_service(world)

    async def commands(label):
        return [each for each in (await page(world.http, f"/alerts?q={label}")).commands if "all" not in each]

    assert await commands("A2") == ["alerts test", "ack A2", "snooze A2 1h"]
    assert await commands("A1") == ["alerts test", "ack A1", "snooze A1 1h", "retry T1", "pause nightly"]
    await world.data("snooze A1 1h")
    await shows(world, "/alerts?q=A1", "snoozed until")
    await world.data("ack all")
    assert await commands("A2") == ["alerts test"]
    assert await commands("A1") == ["alerts test", "retry T1", "pause nightly"]
    await world.data("ignore T1")
    assert await commands("A1") == ["alerts test"]


async def test_a_target_is_shown_by_host_and_entry_and_can_be_found_to_be_back(world, robots):
    robots.answers["phone"] = [(404, {})]
    own = f'[jobs.nightly]\nschedule = "manual"\nskill = "broken"\nalert_urls = ["{robots.url("own")}"]'
    await world.start(SKILLS + own, CRONBEAT_ALERT_URLS=f"{robots.url('desk')},{robots.url('phone')}")
    await world.data("run nightly")
    phone = f"127.0.0.1:{robots.port} (entry 2 of CRONBEAT_ALERT_URLS)"
    await shows(world, "/alerts", f"Messages do not reach {phone}")
    alerts = await shows(world, "/alerts", "(entry 1 of the alert_urls of nightly)")
    system = await shows(world, "/system", f"{phone} not reached")
    assert "A test shows whether it is back" in system.text
    assert KEY not in alerts.text + system.text

    name = addresses.read(robots.url("phone"), {}).name
    assert f"alerts test {name}" in system.commands
    assert [each["target"] for each in await world.data(f"alerts test {name}")] == [name]
    assert "not reached" not in (await shows(world, "/system", f"{phone} reached")).text
    assert "do not reach" not in (await page(world.http, "/")).text


async def test_the_read_token_is_not_shown_a_targets_host(world, robots):
    await world.start(SKILLS, CRONBEAT_ALERT_URLS=robots.url("desk"), CRONBEAT_READ_TOKEN=READ_TOKEN)
    shown = (await page(world.http, "/system", **bearer(READ_TOKEN))).text
    assert "entry 1 of CRONBEAT_ALERT_URLS" in shown and f":{robots.port}" not in shown


@pytest.mark.parametrize(
    ("url", "host"),
    [
        ("https://me:secret@example.com/hook/secret?key=secret#secret", "example.com"),
        ("http://example.com:8080/secret", "example.com:8080"),
        ("https://me:123/secret@example.com/", None),
        ("https://me:secret/x@example.com/", None),
        ("tgram://secret/123", None),
        ("https://${SECRET}/x", None),
        ("secret", None),
    ],
)
def test_only_the_host_of_a_web_address_is_ever_shown(url, host):
    assert addresses.read(url, {}).host == host


async def health(world):
    return Answer(await (await world.http.get("/system")).text()).part("health").text


async def test_a_part_that_is_not_set_up_is_not_called_working(world):
    await world.start(SKILLS)
    text = await health(world)
    assert "Clock Working" in text
    assert "Chat listener Not set up" in text
    assert "Outside ping Not set up" in text


async def test_a_chat_link_that_comes_back_ends_the_backoff_of_its_own_targets(world):
    later, names = time.time() + 3600, ("wecom:group", "feishu:oc_1")

    def backoffs():
        return world.runtime.store.read(lambda: [Target.fetch(name).retry_at for name in names])

    async with FakeWeCom() as wecom:
        await world.start(SKILLS, **wecom.env)
        words = await take_link_down(world, wecom)
        await world.runtime.store.write(lambda: [Target.create(name=name, retry_at=later) for name in names])
        assert await backoffs() == [later, later]

        wecom.refuse_connections = False
        await shows(world, "/system", f"ago {words['up']}")
        assert "Chat listener Working" in await health(world)
        assert await backoffs() == [0, later]
        await world.stop()


async def test_a_chat_link_is_seen_to_go_down_and_to_come_back(world):
    async with FakeWeCom() as wecom:
        await world.start(SKILLS, **wecom.env)
        words = await take_link_down(world, wecom)
        await shows(world, "/", "The link to wecom is not up")
        wecom.refuse_connections = False
        assert words["down"] not in (await shows(world, "/system", f"ago {words['up']}")).text
        await world.stop()

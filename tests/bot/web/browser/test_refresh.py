"""Pages keep themselves fresh without losing what the visitor is doing, and say so when they cannot."""

import pytest
from playwright.async_api import expect

from tests.bot.web.browser.tab import Tab
from tests.bot.web.helpers import SKILLS

pytestmark = pytest.mark.slow
IMPATIENT = "() => { const real = AbortSignal.timeout; AbortSignal.timeout = () => real(2000); }"
REFRESH = "import('./static/server.js').then(server => server.refresh())"


@pytest.fixture(autouse=True)
async def deploy(world):
    await world.start(SKILLS)
    await world.data("add deploy 0 2 * * * keep")


async def test_focus_and_typed_text_stay_with_their_own_row_when_rows_come_and_go(world, tab):
    page = tab.page
    for command in ("add a manual keep", "add b manual keep", "add zebra manual broken", "remove a"):
        await world.data(command)
    await tab.log_in(world.url)
    await page.get_by_role("searchbox").fill("half a wor")
    await page.get_by_role("button", name="Undo remove").focus()
    await world.data("remove b")
    await world.ended((await world.data("run zebra"))["id"])
    await expect(page.locator("#removed .row b")).to_have_text(["b", "a"])
    await expect(page.locator("#jobs .row b")).to_have_text(["zebra", "deploy"])
    await expect(page.get_by_role("searchbox")).to_have_value("half a wor")
    await page.keyboard.press("Enter")
    await expect(tab.dialog).to_contain_text("a is as it was")


async def test_a_selection_holds_only_its_own_text_and_says_so(world, tab):
    page, schedule = tab.page, tab.page.locator("#definition dd").first
    await tab.log_in(world.url, "jobs/deploy")
    await schedule.select_text()
    await world.data("pause deploy")
    await expect(tab.heading).to_have_text("deploy paused")
    await expect(page.locator("#selected")).to_be_hidden()
    await world.data("edit deploy 0 5 * * *")
    await expect(page.locator("#selected")).to_be_visible()
    assert "02:00" in await page.evaluate("getSelection().toString()")
    await page.evaluate("getSelection().removeAllRanges()")
    await expect(schedule).to_contain_text("05:00")
    await expect(page.locator("#selected")).to_be_hidden()


async def test_a_page_that_gets_no_answer_says_so_and_recovers(world, tab):
    await tab.log_in(world.url)
    await tab.page.evaluate(IMPATIENT)
    await tab.page.route(f"{world.url}/", lambda route: None)  # the request hangs
    await tab.page.evaluate(REFRESH)
    await expect(tab.page.locator("#offline")).to_be_visible()
    await tab.page.unroute_all()
    await expect(tab.page.locator("#offline")).to_be_hidden()


async def test_an_older_tabs_buttons_work_after_a_second_login(world, tab):
    await tab.log_in(world.url, "jobs/deploy")
    second = Tab(await tab.page.context.new_page())
    await second.log_in(world.url, "login")
    await second.page.close()
    await tab.click("button", "Pause")
    await expect(tab.dialog).to_contain_text("Paused deploy")
    await tab.click("button", "Close")
    await tab.click("button", "Log out")
    await expect(tab.heading).to_have_text("Log in to cronbeat")

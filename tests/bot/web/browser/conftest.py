import pytest
from playwright.async_api import async_playwright, expect

from tests.bot.web.browser.tab import Tab
from tests.needs import need
from tests.world import TIMEOUT

expect.set_options(timeout=TIMEOUT * 1000)


@pytest.fixture(params=[(375, 720), (1280, 800)], ids=["phone", "desktop"])
async def tab(request):
    """A tab in Chromium, once at each width. The test fails if a page reports an error to the console."""
    chromium = need("chromium")
    width, height = request.param
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=chromium)
        context = await browser.new_context(viewport={"width": width, "height": height}, locale="en-GB")
        context.set_default_timeout(TIMEOUT * 1000)
        opened = Tab(await context.new_page())
        yield opened
        errors = list(opened.errors)
        await browser.close()
    assert errors == []

"""A person at the dashboard of the real program, in Chromium."""

import re

import pytest
from playwright.async_api import async_playwright, expect

from tests.bot.web.helpers import SKILLS
from tests.needs import need
from tests.world import TIMEOUT, TOKEN

expect.set_options(timeout=TIMEOUT * 1000)


@pytest.mark.parametrize(("width", "height"), [(375, 720), (1280, 800)], ids=["phone", "desktop"])
async def test_log_in_add_a_job_watch_its_task_and_acknowledge_an_alert(service, width, height):
    chromium = need("chromium")
    service.start(SKILLS)
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=chromium)
        page = await browser.new_page(viewport={"width": width, "height": height}, locale="en-GB")
        errors, dialog, heading = [], page.get_by_role("dialog"), page.locator("h1")
        page.on(
            "console", lambda message: message.type in ("error", "warning") and errors.append(message.text)
        )
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: request.url.startswith(service.url) or errors.append(request.url))

        async def click(role, name):
            assert await page.evaluate("document.documentElement.scrollWidth") <= width
            await page.get_by_role(role, name=name).first.click()

        await page.goto(service.url)
        await page.get_by_label("Token").fill(TOKEN)
        await click("button", "Log in")
        await expect(heading).to_have_text("All is well")

        await click("link", "Add a job")
        await page.get_by_label("Name").fill("夜间")
        await page.get_by_label("Schedule").fill("61 2 1 1 *")
        await expect(page.locator("#explained .bad")).to_contain_text("61")
        await page.get_by_label("Schedule").fill("30 2 1 1 *")
        await expect(page.locator("#explained")).to_contain_text("01-01 02:30")
        await page.get_by_role("combobox", name="Skill").select_option("gate")
        await click("button", "Add a job")
        await expect(heading).to_have_text("夜间")

        await click("button", "Run")
        await expect(dialog).to_contain_text("T1")
        await click("button", "Close")
        await page.locator("#history").get_by_role("link", name="T1").click()
        await expect(heading).to_contain_text("running")
        await expect(page.locator("pre")).to_have_text("at the gate")
        (service.home / "open").touch()
        await expect(heading).to_contain_text("succeeded")
        await expect(page.locator("pre")).to_contain_text("through")

        service.get("/chat", {"text": "add upload manual broken"})
        service.get("/hooks/upload", {})
        await click("link", "Overview")
        await expect(heading).to_have_text("1 thing needs you")
        await expect(page.locator(".alerts")).to_contain_text("<script>alert(1)</script>")
        await click("button", re.compile("^Ack"))
        await click("button", "Close")
        await expect(heading).to_have_text("1 job has yet to recover")
        assert service.json("alerts")[0]["acknowledged_at"]

        await click("button", "中文")
        await click("link", "告警")
        await expect(page.locator(".alerts")).to_contain_text("已确认")
        assert errors == []

        await page.goto(f"{service.url}/jobs/upload")
        page.once("dialog", lambda question: question.accept())
        await click("button", "删除")
        await expect(heading).to_have_text("没有找到")
        await click("button", "关闭")
        await click("button", "退出登录")
        await expect(heading).to_have_text("登录 cronbeat")

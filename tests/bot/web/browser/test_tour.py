"""A person at the dashboard of the real program, in Chromium."""

import re

import pytest
from playwright.async_api import expect

from tests.bot.web.helpers import SKILLS

pytestmark = pytest.mark.slow


async def test_log_in_add_a_job_watch_its_task_and_acknowledge_an_alert(service, tab):
    service.start(SKILLS)
    page, dialog, heading, click = tab.page, tab.dialog, tab.heading, tab.click
    await tab.log_in(service.url)
    await expect(heading).to_have_text("All is well")

    await click("link", "Add a job")
    await page.get_by_label("Name").fill("夜间")
    await page.get_by_label("Schedule").fill("61 2 1 1 *")
    await expect(page.locator("#explained .bad")).to_contain_text("61")
    await page.get_by_label("Schedule").fill("30 2 1 1 *")
    await expect(page.locator("#explained")).to_contain_text("01-01 02:30")
    await page.get_by_role("combobox", name="Skill").select_option("gate")
    await click("button", "Save the job")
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

    await page.goto(f"{service.url}/jobs/upload")
    page.once("dialog", lambda question: question.accept())
    await page.get_by_text("更多操作").click()
    await click("button", "删除")
    await expect(heading).to_have_text("upload 已删除")
    await click("button", "关闭")
    await click("button", "退出登录")
    await expect(heading).to_have_text("登录 cronbeat")

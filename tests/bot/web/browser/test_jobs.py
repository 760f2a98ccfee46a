"""The job form and a job's page, in a browser."""

import pytest
from playwright.async_api import expect

from tests.bot.web.helpers import READ_TOKEN, SKILLS
from tests.bot.web.job_pages import add_history
from tests.world import until

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
async def deploy(world):
    await world.start(SKILLS, CRONBEAT_READ_TOKEN=READ_TOKEN)
    await world.data("add deploy 0 2 * * * keep")


async def test_edit_and_remove_a_job_and_take_both_back(world, tab):
    page = tab.page
    await tab.log_in(world.url, "jobs/deploy")
    held = []  # the first field is filled in before the form's script arrives, as on a slow link
    await page.route("**/job_form.js", lambda route: held.append(route))
    await tab.click("link", "Edit")
    await page.get_by_label("Schedule").fill("every day at 4:15")
    await (await until(lambda: held))[0].continue_()
    await page.get_by_role("combobox", name="force").select_option(label="yes")
    await page.get_by_text("When it fails").click()
    await expect(page.get_by_role("textbox", name="Retries")).to_have_attribute("placeholder", "3")
    await page.get_by_role("textbox", name="Retries").fill("lots")
    await tab.click("button", "Save changes")
    await expect(page.locator("#refused")).to_contain_text("lots")
    await page.get_by_role("textbox", name="Retries").fill("1")
    await tab.click("button", "Save changes")
    await expect(page.locator("#changes")).to_contain_text("0 2 * * * → every day at 4:15")
    await expect(page.locator(".chip")).to_have_text(["force=true", "retries=1"])

    await page.get_by_text("More actions").click()
    page.once("dialog", lambda question: question.accept())
    await tab.click("button", "Remove")
    await expect(tab.heading).to_have_text("deploy removed")
    await tab.click("button", "Close")
    await tab.click("button", "Undo remove")
    await expect(tab.heading).to_have_text("deploy")
    await tab.click("button", "Close")
    await tab.click("button", "Undo edit")
    await expect(page.locator("#definition")).to_contain_text("Every day at 02:00")


async def test_typed_input_survives_enter_a_theme_switch_back_and_a_new_login(world, tab):
    page, name = tab.page, tab.page.get_by_label("Name")
    await tab.log_in(world.url)
    await tab.click("link", "Add a job")
    await expect(page.get_by_role("link", name="Add a job")).to_have_count(0)
    await name.fill("tea")
    await expect(page.get_by_role("combobox", name="Skill")).to_have_value("")
    await page.get_by_role("combobox", name="Skill").select_option("remind")
    text = page.get_by_role("textbox", name="text *")
    await text.fill("Tea")
    await tab.click("button", "weekdays at 9:30")
    await name.press("Enter")
    await expect(page.locator("#explained")).to_contain_text("reaches nobody")

    async def is_as_typed():
        await expect(page.locator("#restored")).to_be_visible()
        await expect(name).to_have_value("tea")
        await expect(text).to_have_value("Tea")
        await expect(page.locator("#explained")).to_contain_text("09:30")

    await tab.click("button", "Dark")
    await is_as_typed()
    await tab.click("link", "Overview")
    await page.go_back()
    await is_as_typed()
    await page.context.clear_cookies()
    await tab.log_in(world.url, "add")
    await is_as_typed()
    assert len(await world.data("list")) == 1

    await tab.click("button", "Save the job")
    await expect(tab.dialog).to_contain_text("reaches nobody")
    await tab.click("button", "Close")
    await expect(tab.heading).to_have_text("tea")
    await tab.open("add")
    await expect(name).to_have_value("")


async def test_run_with_parameters_pause_for_a_while_and_rename(world, tab):
    page, dialog = tab.page, tab.dialog
    await tab.log_in(world.url, "jobs/deploy")
    await page.get_by_text("More actions").click()
    await tab.click("button", "Run with…")
    await dialog.get_by_label("branch").fill("dev")
    await tab.click("button", "Run", dialog)
    await expect(dialog).to_contain_text("T1")
    await world.ended("T1")
    assert "dev" in (world.home / "T1.items").read_text()
    await tab.click("button", "Close")

    await tab.click("button", "Pause for a while…")
    await dialog.get_by_role("textbox").fill("a blue moon")
    await tab.click("button", "Pause", dialog)
    await expect(dialog.get_by_role("alert")).to_contain_text("blue")
    await tab.click("button", "until monday")
    await tab.click("button", "Pause", dialog)
    await expect(page.locator("#notes")).to_contain_text("Paused until")
    await tab.click("button", "Close")

    await tab.click("button", "Rename…")
    await dialog.get_by_role("textbox").fill("ship")
    await tab.click("button", "Rename", dialog)
    await expect(page).to_have_url(f"{world.url}/jobs/ship")


async def test_the_sentence_box_asks_back_and_confirms(world, tab):
    box = tab.page.get_by_label("Tell cronbeat")
    await tab.log_in(world.url)
    await box.fill("remind me about the report")
    await box.press("Enter")
    await tab.dialog.get_by_label("Your answer").fill("tomorrow at 3pm")
    await tab.click("button", "Send", tab.dialog)
    await expect(tab.page.locator("#jobs")).to_contain_text("15:00")
    await tab.click("button", "Close")
    await box.fill("please delete deploy")
    await box.press("Enter")
    await tab.click("button", "Yes", tab.dialog)
    await expect(tab.page.locator("#removed")).to_contain_text("deploy")


async def test_search_is_on_the_first_screen_rows_are_tappable_and_outcomes_differ_in_colour(world, tab):
    page = tab.page
    for n in range(12):
        await world.data(f"add other{n} {n} 3 * * * gate")
    await world.data("edit deploy window=1m")
    await add_history(world, "deploy", [("succeeded", 600), ("failed", 5), ("missed", None), ("partial", 5)])
    await tab.log_in(world.url)
    await expect(tab.heading).to_have_text("1 job has yet to recover")
    await expect(page.get_by_role("searchbox")).to_be_in_viewport(ratio=1)
    colours = await page.locator("#timeline .legend span").evaluate_all(
        "all => all.map(each => getComputedStyle(each, '::before').backgroundColor)"
    )
    assert len(set(colours)) == len(colours) >= 6

    await tab.click("link", "In trouble 1")
    await expect(page.locator("#jobs .row")).to_have_count(1)
    schedule = await page.locator("#jobs").get_by_text("Every day at 02:00").bounding_box()
    await page.mouse.click(schedule["x"] + 5, schedule["y"] + 5)
    await expect(tab.heading).to_have_text("deploy")


async def test_the_read_token_is_offered_nothing_that_it_cannot_do(world, tab):
    await tab.log_in(world.url, "jobs/deploy", READ_TOKEN)
    await expect(tab.heading).to_have_text("deploy")
    await expect(tab.page.locator("header input, main button, a[href$=edit], a[href=add]")).to_have_count(0)

"""A browser tab at the dashboard, with the steps that most tests take."""

from tests.world import TOKEN


class Tab:
    def __init__(self, page):
        self.page, self.url, self.errors = page, "", []
        self.heading, self.dialog = page.locator("h1"), page.get_by_role("dialog")
        self._expected = []
        page.context.on("console", self._note_message)
        page.context.on("weberror", lambda error: self.errors.append(error.error))
        page.context.on("request", self._note_request)

    def _note_message(self, message):
        if message.type in ("error", "warning") and not any(each in message.text for each in self._expected):
            self.errors.append(message.text)

    def _note_request(self, request):
        if not request.url.startswith((self.url, "data:")):
            self.errors.append(f"A request to another site: {request.url}")

    def expect_error(self, text):
        """Accept console errors that hold this text, such as the browser's own line about a 404."""
        self._expected.append(text)

    async def log_in(self, url, path="", token=TOKEN):
        """Log in to the service at `url`, and arrive at `path`."""
        self.url = url
        await self.open(path)
        await self.page.get_by_label("Token").fill(token)
        async with self.page.expect_navigation():
            await self.click("button", "Log in")

    async def open(self, path):
        await self.page.goto(f"{self.url}/{path}")

    async def click(self, role, name, within=None):
        """Click the first such element, after checking that the page is no wider than the screen."""
        width = await self.page.evaluate("document.documentElement.scrollWidth")
        assert width <= self.page.viewport_size["width"]
        await (within or self.page).get_by_role(role, name=name).first.click()

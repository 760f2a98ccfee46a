"""Skills and steps for the tests of the pages of tasks."""

import re

from tests.bot.web import helpers
from tests.world import until

SKILLS = """
[resources]
gpu = 1

[skills.clips]
source = { dir = "inbox", glob = "**/*", settle = "0s" }
retries = 0
hold = "0s"
steps = [{ run = '''
echo "working on $(cat "$CRONBEAT_ITEM")"
case "$(cat "$CRONBEAT_ITEM")" in bad*) [ -e mended ] || { echo "broken frame" >&2; exit 1; };; esac
''' }]

[skills.copy]
source = { dir = "inbox", glob = "**/*", settle = "0s" }
output = "published"
steps = [{ run = ["cp", "{item}", "{out}/{name}"] }]

[skills.review]
source = { dir = "inbox", settle = "0s" }
output = "published"
concurrency = 1
steps = [{ run = ["cp", "{item}", "{out}/{name}"] }, { ask = "Publish {name}?", show = "{out}/{name}" }]

[skills.staged]
source = { command = "echo one; echo two" }
retries = 0
steps = [
  { name = "cut", run = "true", checkpoint = true },
  { name = "encode", run = "until [ -e open ]; do sleep 0.05; done", uses = "gpu" },
  { name = "upload", run = "test -e mended" },
]

[skills.stubborn]
heartbeat_interval = "100ms"
kill_grace = "60s"
steps = [{ run = 'trap "" TERM; echo "begun"; until [ -e open ]; do sleep 0.05; done' }]

[skills.wordy]
steps = [{ run = 'seq -f "line %g" 500; printf "10%%\\r50%%\\r100%%\\r\\nfinished\\n"' }]
"""


def put(home, files):
    for name, content in files.items():
        path = home / "inbox" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())


async def run(world, skill, options=""):
    """Add a job of this skill under the same name, and return the ID of its first task."""
    await world.data(f"add {skill} manual {skill} {options}")
    return (await world.data(f"run {skill}"))["id"]


async def page(*arguments, **headers):
    """The page, without the `login` button that every page has at its foot."""
    shown = await helpers.page(*arguments, **headers)
    shown.commands = [each for each in shown.commands if each != "login"]
    return shown


async def shows(world, path, words):
    """Wait until the page has these words, and return it with its white space made single."""

    async def read():
        shown = await page(world.http, path)
        shown.text = " ".join(shown.text.split())
        return words in shown.text and shown

    return await until(read)


async def addresses(world, path, kind):
    """The page's links to a task's `items` or `files`, each once."""
    html = await (await world.http.get(path)).text()
    return ["/" + each for each in dict.fromkeys(re.findall(rf'href="(tasks/T\d+/{kind}/[^"]+)"', html))]


async def questions_wait(world, task, count):
    async def all_asked():
        return len((await world.data(f"task {task}")).get("approvals", ())) == count

    await until(all_asked)

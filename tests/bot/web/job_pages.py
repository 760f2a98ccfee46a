"""Steps for the tests of the overview, a job's page and the job form."""

import html
import re
import time
from typing import NamedTuple

from storage import jobs
from storage.models import Task
from tests.bot.web.helpers import log_in


class Answer(NamedTuple):
    """A page or a reply."""

    html: str

    @property
    def text(self):
        return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", self.html)).split())

    @property
    def refused(self):
        return "data-refused" in self.html

    def command(self, label):
        """The command of the one button with this label."""
        [found] = re.findall(rf'data-command="([^"]*)"[^>]*>{label}<', self.html)
        return html.unescape(found)

    def part(self, element_id):
        """From the element with this ID to the end of its section."""
        assert f'id="{element_id}"' in self.html
        return Answer("<" + self.html.partition(f'id="{element_id}"')[2].partition("</section>")[0])


class Admin:
    """Someone who is logged in, and sends what the page's script would."""

    def __init__(self, client, csrf):
        self.client, self.csrf = client, csrf

    @classmethod
    async def of(cls, client):
        return cls(client, await log_in(client))

    async def get(self, path, lang="en"):
        response = await self.client.get(path, headers={"Accept-Language": lang})
        assert response.status == 200, path
        return Answer(await response.text())

    async def post(self, path, fields, lang="en"):
        data = fields | {"csrf": self.csrf}
        response = await self.client.post(path, data=data, headers={"Accept-Language": lang})
        assert response.status == 200, path
        return Answer(await response.text())

    async def do(self, command):
        return await self.post("/do", {"command": command})

    async def edit(self, job, changed, path="/add", **unchanged):
        return await self.post(path, {"job": job, "changed": "\n".join(changed), **unchanged, **changed})


async def add_history(world, name, outcomes):
    """Give a job ended tasks, an hour apart and oldest first. Each outcome is a status and its seconds."""

    def store():
        job = jobs.by_name(name)
        for hours, (status, seconds) in enumerate(outcomes, -len(outcomes)):
            at = time.time() + 3600 * hours
            times = {"scheduled_at": at, "created_at": at, "finished_at": at + (seconds or 0)}
            started_at = None if seconds is None else at
            Task.create(
                job_id=job.id, status=status, trigger="clock", dispatch_id="", started_at=started_at, **times
            )

    await world.runtime.store.write(store)

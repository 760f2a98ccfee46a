"""The sender and the commands on a real database, with a clock that the test moves and no worker."""

import asyncio
from datetime import datetime

from bot import channels, settings
from bot.alerts.sender import Sender
from bot.channels.base import Incoming
from bot.declared import Declarations
from bot.runtime import Runtime
from scheduler.reasons import make_reason
from storage import jobs, outbox
from storage.db.signals import announce
from storage.db.store import Store
from storage.models import Task
from tests.world import Home

NOON = datetime.fromisoformat("2027-03-01T12:00:00+08:00").timestamp()
MINUTE, HOUR, DAY = 60, 3600, 86400
ADMIN, MEMBER, OPS = "feishu:ou_admin", "feishu:ou_member", "feishu:oc_ops"


class AlertService(Home):
    now, runtime = NOON, None

    async def start(self, *urls, toml=None, **env):
        """Again, for a restart."""
        await self.close()
        if toml is not None:
            self.declare(toml)
        self.env |= env | ({"CRONBEAT_ALERT_URLS": " ".join(urls)} if urls else {})
        loaded = settings.load(self.env)
        declarations = Declarations(loaded)
        declarations.refresh(self.now, serving=True)
        self.runtime = Runtime(loaded, Store(), declarations, lambda: self.now)
        self.runtime.channels |= channels.configured(loaded)
        self.sender = Sender(self.runtime)
        return self

    async def close(self):
        if runtime := self.runtime:
            self.runtime = None
            for part in (self.sender, *runtime.channels.values(), runtime.store):
                await part.close()

    async def job(self, name="nightly", skill="remind", chats=(), **options):
        values = {"schedule": "manual", "skill": skill, "chats": list(chats), "options": options}
        return await self.runtime.store.write(lambda: jobs.create(name, self.now, **values))

    async def task(self, job, status="failed", trigger="clock", **values):
        times = dict.fromkeys(("scheduled_at", "created_at", "opened_at", "started_at"), self.now)
        times["finished_at"] = None if status == "running" else self.now
        row = {"job_id": job.id, "status": status, "trigger": trigger, "dispatch_id": "d", **times, **values}
        return await self.runtime.store.write(lambda: Task.create(**row))

    async def post(self, kind, task=None, **data):
        ids = (task.job_id, task.id) if task else ()

        def store():
            """Takes the data as it is stored, so that a test can also leave fields out."""
            announce("outbox")
            job_id, task_id = ids or (None, None)
            return outbox.Message.create(
                kind=kind, job_id=job_id, task_id=task_id, data=data, created_at=self.now
            )

        return await self.runtime.store.write(store)

    async def fails(self, job, tail="磁盘已满", cause="step.exit", trigger="clock", known=False, task=None):
        reason = make_reason(cause, step="ffmpeg", status=1, seconds=60, tail=tail)
        facts = {
            "batch": 2,
            "item": "/in/片头.mp4",
            "last_heartbeat": self.now - 4.75,
            "anomalies": 4,
            "failure_number": 1,
        }
        task = task or await self.task(job, trigger=trigger)
        return await self.post("anomalies", task, reason=reason, known=known, **facts)

    async def recovers(self, job):
        return await self.post("recovered", await self.task(job, "succeeded"))

    async def passes(self, seconds=0):
        """Moves the clock, and lets the sender do all that is due."""
        self.now += seconds
        while (due := await self.sender.do_round()) <= self.now or self.sender._sending:
            await asyncio.gather(*self.sender._sending.values())
        return due

    async def reply(self, text, sender=None, chat=None):
        return await self.runtime.handle(Incoming(text, sender or "terminal:owner", chat, trusted=not sender))

    async def deliveries(self, alert):
        [shown] = (await self.reply(f"alerts {alert.label}")).data
        return shown["deliveries"]

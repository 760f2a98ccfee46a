"""The tables of jobs and their work. `outbox.py` and `people.py` have their own."""

from peewee import BigIntegerField, BlobField, CompositeKey, DoubleField, IntegerField, TextField

from storage.db.table import Id, Json, Raw, Table, amount, counter, switch


class Job(Table):
    id = Id()
    name = TextField()
    key = TextField(null=True, unique=True)  # the name in one letter case; null once removed
    origin = TextField(default="chat")  # chat, file or env
    schedule = TextField()
    anchor = DoubleField()  # when the schedule was written, which gives "tomorrow" its meaning
    follows = TextField(null=True, index=True)  # the key of the job in `after JOB`
    skill = TextField()
    params = Json(default=dict)
    options = Json(default=dict)  # as written
    chats = Json(default=list)
    created_at = DoubleField()
    removed_at = DoubleField(null=True)

    cursor = DoubleField()  # every due time up to here is accounted for
    paused_until = amount()
    all_paused_until = amount()  # apart, because `resume all` undoes only `pause all`
    muted_until = amount()
    unrun = counter()  # firings in a row that were skipped or missed
    alerting = switch()  # it has alerted since its last success
    mounts = Json(default=dict)  # source or output folder, to its mount point
    hook_secret = TextField(null=True)
    ping_key = TextField(null=True, unique=True)

    def pause_ends(self, now: float) -> float | None:
        """None if it is not paused; NEVER if until someone resumes it."""
        end = max(self.paused_until, self.all_paused_until)
        return end if end > now else None


class Task(Table):
    id = Id()
    job_id = BigIntegerField()
    status = TextField()
    trigger = TextField()  # clock, catchup, run, hook, after or ping
    dispatch = TextField()  # ties the firing to its execution in the logs, and starts each CRONBEAT_KEY
    key = TextField(null=True)  # a delivery's ID: the same key gives the same task
    scheduled_at = DoubleField()
    more_firings = counter()  # a skipped or missed task can stand for a stretch
    last_firing = DoubleField(null=True)
    created_at = DoubleField()
    params = Json(null=True)  # of this task alone, over the job's
    options = Json(null=True)

    stage = TextField(null=True)  # before, source, steps or after; null until the task is opened
    stage_item = BigIntegerField(null=True)  # the one item of any stage but `steps`
    opened_at = DoubleField(null=True)  # `window` and `deadline` count from here
    started_at = DoubleField(null=True)
    finished_at = DoubleField(null=True)
    last_heartbeat = DoubleField(null=True)
    batch = IntegerField(null=True)
    anomalies = counter()
    alerted = Json(null=True)  # the kinds of cause that it has alerted for
    reason = Json(null=True)
    stop = Json(null=True)  # why it is being cancelled

    total = counter()
    done = counter()
    skipped = counter()
    failed = counter()
    places = counter()  # given to items at their first failure, so that `task` never renumbers them
    work_seconds = amount()  # that the done items took

    wake_at = DoubleField(null=True)  # when the pipeline must next look at it
    ready_at = DoubleField(null=True)  # it has items for a worker; the oldest gets the next turn
    waiting_why = TextField(null=True)  # overlap, backoff, outage, twin, exact or ping
    waiting_until = DoubleField(null=True)
    degrade_at = DoubleField(null=True)
    degraded = switch()
    streak = counter()  # different items that failed in a row
    held_at = DoubleField(null=True)
    probe_at = DoubleField(null=True)  # set while it is held
    skill = TextField(null=True)  # these three, from its recipe, are what taking turns needs
    concurrency = IntegerField(null=True)
    skill_concurrency = IntegerField(null=True)

    @property
    def label(self) -> str:
        return f"T{self.id}"

    @property
    def counts(self) -> dict[str, int]:
        return {"total": self.total, "done": self.done, "skipped": self.skipped, "failed": self.failed}

    @property
    def left(self) -> int:
        """Items pending or running."""
        return self.total - self.done - self.skipped - self.failed


Task.add_index(Task.job_id, Task.id)
Task.add_index(Task.job_id, Task.id, name="task_open", where=Task.finished_at.is_null())
Task.add_index(Task.job_id, Task.key, unique=True, where=Task.key.is_null(False))
for _column in (Task.wake_at, Task.ready_at, Task.finished_at):
    Task.add_index(_column, where=_column.is_null(False))


class Input(Table):
    """The large parts of a task, apart from its row, which is rewritten at every result."""

    task_id = BigIntegerField(primary_key=True)
    recipe = TextField(null=True)  # while it runs
    items = Json(null=True)  # from its trigger
    payload = BlobField(null=True)


class Item(Table):
    """One unit of work. `before`, the source and `after` are items too, so they get the same care."""

    id = Id()
    task_id = BigIntegerField()
    stage = TextField()
    number = BigIntegerField()  # from 1 in the stage `steps`, else 0
    batch = IntegerField(null=True)
    value = Raw()
    status = TextField()
    not_before = amount()  # 0 when a worker may take it; NEVER while it waits for its twin
    attempt = counter()
    failures = counter()  # attempts that spent a retry
    losses = counter()
    place = IntegerField(null=True)  # among the task's items that have failed: the N of `retry ID N`
    stamp = TextField(null=True)  # size and times of the file that gave the fingerprint
    fingerprint = TextField(null=True)

    worker = TextField(null=True)
    token = BigIntegerField(null=True)  # of the claim; a late result holds an older one
    started_at = DoubleField(null=True)
    finished_at = DoubleField(null=True)
    heartbeat = DoubleField(null=True)
    progress = Raw(null=True)
    output = Raw(null=True)  # so far, while it runs
    publish = Json(null=True)  # its stored result, until the files are renamed
    reason = Json(null=True)
    degraded = switch()

    @property
    def ignored(self) -> bool:
        return self.status == "failed" and bool(self.reason and self.reason.get("ignored"))


Item.add_index(Item.task_id, Item.status, Item.not_before, Item.number)
Item.add_index(Item.fingerprint, Item.status, where=Item.fingerprint.is_null(False))
Item.add_index(Item.worker, where=Item.worker.is_null(False))


class Attempt(Table):
    """An attempt that left something to read: output, or the reason of an anomaly."""

    id = Id()
    task_id = BigIntegerField(index=True)
    item_id = BigIntegerField(null=True)  # null for a monitor's ping
    number = IntegerField()
    started_at = DoubleField()
    finished_at = DoubleField()
    reason = Json(null=True)
    output = Raw(null=True)
    stdout = Raw(null=True)  # only for `notify=output`


class Content(Table):
    """What became of a fingerprint in a job. Never pruned."""

    fingerprint = TextField()
    job_id = BigIntegerField()
    recipe = TextField()  # a digest of the skill's name and parameters
    state = TextField()  # done, failed or aside
    strikes = counter()  # tasks in which it failed while others succeeded
    task_id = BigIntegerField()

    class Meta:
        primary_key = CompositeKey("fingerprint", "job_id")


class File(Table):
    """The fingerprint that a file had, so that an unchanged one is not read again."""

    path = Raw(primary_key=True)
    stamp = TextField()
    fingerprint = TextField()


class Output(Table):
    """A published file's name, and the item that it belongs to."""

    path = Raw(primary_key=True)
    owner = TextField()


class Worker(Table):
    """A process that runs attempts, and its lease."""

    id = TextField(primary_key=True)
    machine = TextField()  # the host's name, then what tells its process IDs from others'
    pid = IntegerField()
    started_at = DoubleField()
    role = TextField()  # serve, worker, or run: a `run --wait` with no service
    slots = IntegerField()
    renewed_at = DoubleField()  # these two by the database's clock
    expires_at = DoubleField()


class Fact(Table):
    """Small things that the service must remember, by name."""

    key = TextField(primary_key=True)
    value = Json(null=True)


class Signal(Table):
    """Counts the changes to a topic, so that other processes notice them."""

    topic = TextField(primary_key=True)
    count = counter()

"""The tables of jobs and their work. `outbox/` and `people.py` have their own."""

from typing import Any

from peewee import SQL, BigIntegerField, BlobField, CompositeKey, DoubleField, IntegerField, TextField

from storage.db.table import (
    Id,
    Json,
    Raw,
    Table,
    boolean_column,
    counter_column,
    enum_column,
    optional_enum_column,
    seconds_column,
)
from storage.states import (
    ArrivalState,
    ContentState,
    ItemStatus,
    JobKind,
    Stage,
    TaskStatus,
    Trigger,
    WaitReason,
)

# A job with `exact` gets its task a little ahead of the due time. A task that is due later than this was
# made while the clock was wrong, and must not wait.
LONGEST_LEAD = 3
KEY_LIFE = 7 * 86400  # for this long, a delivery that is sent again gets the same task

IS_OPEN = "finished_at IS NULL"  # a task that has not ended
# An open task that does not wait for its turn. Queries repeat this text so that they can use its index.
HAS_TURN = "finished_at IS NULL AND coalesce(waiting_why, '') <> 'overlap'"
WAITS_FOR_PEOPLE = "(CASE WHEN waiting_why = 'approval' THEN 1 ELSE 0 END)"  # a column of that index
# The resources that a ready task waits for, if it has nothing else to do.
AWAITED = "(CASE WHEN waiting_why = 'resource' THEN coalesce(needs, '') ELSE '' END)"
# Equal for ready tasks that are held back together: by one skill's concurrency, and by the same resources.
READY_GROUP = f"(coalesce(skill || ' ' || CAST(skill_concurrency AS TEXT), '') || '/' || {AWAITED})"
# The conditions of other partial indexes.
IN_LINE = "waiting_why = 'overlap'"  # a task that waits for its turn
KEEPS_CHECKPOINT = "status = 'failed' AND folder IS NOT NULL"  # an item that `retry` can resume
IS_DUPLICATE = "waiting_why = 'twin'"  # an item that waits for another with the same content


class Job(Table):
    id = Id()
    name = TextField()
    key = TextField(null=True, unique=True)  # the name in one letter case; null once removed
    kind = enum_column(JobKind, JobKind.SKILL)
    origin = TextField(default="chat")  # chat, file or env
    schedule = TextField()
    anchor = DoubleField()  # when the schedule was written, which gives "tomorrow" its meaning
    reading = TextField(null=True)  # a fingerprint of how the schedule was read; null if 0.1.0 stored it
    skill = TextField()
    params = Json(default=dict)
    options = Json(default=dict)  # as written
    chats = Json(default=list)
    mentions = Json(null=True)  # whom its reminder mentions: a list of `{"id", "name"}`
    lang = TextField(null=True)  # of the command that added it, which its reminder follows
    own_output_key = TextField(null=True)  # see `output_key`
    created_at = DoubleField()
    removed_at = DoubleField(null=True)
    removed_key = TextField(null=True, index=True)  # the `key` that it had when it was last removed

    cursor = DoubleField()  # every due time up to here is accounted for
    paused_until = seconds_column()
    all_paused_until = seconds_column()  # apart, because `resume all` undoes only `pause all`
    muted_until = seconds_column()
    # How long each of those three was to last, if it was given as a length and not as an end.
    paused_for = DoubleField(null=True)
    all_paused_for = DoubleField(null=True)
    muted_for = DoubleField(null=True)
    skips_left = counter_column()  # due times that `skip` has yet to leave out
    consecutive_skips = counter_column()  # firings in a row that were skipped or missed
    alerting = boolean_column()  # it has alerted since its last success
    mounts = Json(default=dict)  # source or output folder, to its mount point
    output_digest = TextField(null=True)  # of its last output, for `notify=change`. It outlives pruning
    hook_secret = TextField(null=True)
    ping_key = TextField(null=True, unique=True)

    @property
    def is_monitor(self) -> bool:
        return self.kind is JobKind.MONITOR

    @property
    def is_removed(self) -> bool:
        return self.key is None

    @property
    def output_key(self) -> str:
        """What marks published files as this job's: its first name, so that a rename does not orphan them."""
        return self.own_output_key or self.name.casefold()

    def pause_ends(self, now: float) -> float | None:
        """Return when its pause ends: None if it is not paused, NEVER if someone must resume it."""
        end = max(self.paused_until, self.all_paused_until)
        return end if end > now else None


Job.add_index(Job.skill, Job.id, where=Job.removed_at.is_null())


class JobChat(Table):
    """A chat that a job's `chats` or its own `chat` option names, so that a chat's jobs are quick to find."""

    chat = Raw()
    job_id = BigIntegerField(index=True)

    class Meta:
        primary_key = CompositeKey("chat", "job_id")


class FormerName(Table):
    """A name that a job had before a rename, under which its webhook still answers."""

    key = TextField(primary_key=True)  # in one letter case
    job_id = BigIntegerField(index=True)


class Dependency(Table):
    """A job with the schedule `after A and B`, and one of the jobs that it follows."""

    follower_id = BigIntegerField()
    leader_key = TextField(index=True)  # the name in the schedule, in one letter case
    leader_id = BigIntegerField(null=True, index=True)  # null until a job has that name
    position = counter_column()  # among the names in the schedule

    # With several leaders, what this one has brought to the open round.
    times_ended = counter_column()
    first_ended_at = DoubleField(null=True)
    due = DoubleField(null=True)  # the latest due time of those tasks, if they had one
    reported = boolean_column()  # an alert has said that it does not come

    class Meta:
        primary_key = CompositeKey("follower_id", "leader_key")


class Task(Table):
    id = Id()
    job_id = BigIntegerField()
    status = enum_column(TaskStatus)
    trigger = enum_column(Trigger)
    dispatch_id = TextField()  # ties the firing to its execution in the logs, and starts each CRONBEAT_KEY
    key = TextField(null=True)  # a delivery's ID: the same key gives the same task
    scheduled_at = DoubleField()
    more_firings = counter_column()  # one skipped or missed task can stand for many firings in a row
    last_firing = DoubleField(null=True)
    created_at = DoubleField()
    params = Json(null=True)  # of this task alone, over the job's
    options = Json(null=True)
    day = TextField(null=True)  # that someone asked it for, with `backfill` or `date=`, as 2030-03-01
    backfill_id = BigIntegerField(null=True)  # shared by a backfill's tasks, and by those that follow them
    held_up = boolean_column()  # it had to wait for a backfill's task
    counted_by = Json(null=True)  # the IDs of the jobs with several leaders that have counted its ending

    stage = optional_enum_column(Stage)  # null until it is opened, and again after `retry`
    stage_item = BigIntegerField(null=True)  # the one item of any stage but `steps`
    listed = boolean_column()  # its items are all stored, so `retry` does not run the source again
    opened_at = DoubleField(null=True)  # `window` and `deadline` count from here
    started_at = DoubleField(null=True)
    finished_at = DoubleField(null=True)
    last_heartbeat = DoubleField(null=True)
    batch = IntegerField(null=True)
    anomalies = counter_column()
    alerted = Json(null=True)  # the kinds of cause that it has alerted for
    reason = Json(null=True)
    cancel_reason = Json(null=True)  # set from `cancel` on, while its attempts are being stopped
    times_retried = counter_column()  # by the `retry` command

    total = counter_column()
    done = counter_column()
    skipped = counter_column()
    set_aside = counter_column()  # those of `skipped` that were never processed, but ignored or given up
    failed = counter_column()
    last_failure_number = counter_column()  # the highest `Item.failure_number` so far
    left_out = counter_column()  # items that need work and are not in `total`, because of `limit`
    results = Json(null=True)  # only of a trial: the path and size of each file that it published
    work_seconds = seconds_column()  # that the done items took
    bytes_in = counter_column()  # of their files
    bytes_out = counter_column()  # that they published or, with no output folder, printed

    wake_at = DoubleField(null=True)  # when a worker must next call `advance` on it
    ready_at = DoubleField(null=True)  # set while it has items to claim; the oldest gets the next slot
    waiting_why = optional_enum_column(WaitReason)
    waiting_until = DoubleField(null=True)
    needs = TextField(null=True)  # while it waits for resources, their names with spaces between them
    degrade_at = DoubleField(null=True)
    degraded = boolean_column()
    finish_by = DoubleField(null=True)  # when it should be done, by the option of that name
    review_at = DoubleField(null=True)  # when its forecast is next compared with that
    late_warning = Json(null=True)  # the reason that said that it would miss it
    dropping = Json(null=True)  # which items lose their optional steps for it, as a `forecast.Dropping`
    consecutive_failures = counter_column()  # of different items
    outage_since = DoubleField(null=True)
    probe_at = DoubleField(null=True)  # during an outage, when one item is tried again
    disk_wait = Json(null=True)  # once it has met too little disk space: `reason`, `since` and `until`
    # These are copies from its snapshot, so that choosing a task need not load that.
    skill = TextField(null=True)
    concurrency = IntegerField(null=True)
    skill_concurrency = IntegerField(null=True)
    uses_resources = boolean_column()
    is_pipeline = boolean_column()  # its items may have folders, and wait between segments

    @property
    def label(self) -> str:
        return f"T{self.id}"

    @property
    def left_because(self) -> dict[str, Any] | None:
        """Why an ended task left items undone, if its own reason is the failure of another item."""
        return self.reason.get("left_because") if self.has_ended and self.reason else None

    @property
    def has_ended(self) -> bool:
        return self.finished_at is not None

    @property
    def is_trial(self) -> bool:
        return self.trigger is Trigger.TRIAL

    @property
    def has_own_report(self) -> bool:
        """Whether a backfill's or a trial's report takes the place of its alerts and notices."""
        return self.is_trial or self.backfill_id is not None

    @property
    def due_time(self) -> float | None:
        """Its `scheduled_at`, unless that is only the moment at which it was asked for."""
        is_timed = self.trigger in (Trigger.CLOCK, Trigger.CATCHUP) or self.day is not None
        return self.scheduled_at if is_timed or self.scheduled_at != self.created_at else None

    @property
    def counts(self) -> dict[str, int]:
        return {"total": self.total, "done": self.done, "skipped": self.skipped, "failed": self.failed}

    @property
    def left(self) -> int:
        """The number of items that are pending or running."""
        return self.total - self.done - self.skipped - self.failed

    def earliest_start(self, now: float) -> float:
        """Return `now`, or the due time if the task was made just ahead of it for `exact`."""
        return self.scheduled_at if now < self.scheduled_at <= now + LONGEST_LEAD else now


Task.add_index(Task.job_id, Task.id)
Task.add_index(Task.job_id, Task.id, name="task_open", where=Task.finished_at.is_null())
Task.add_index(Task.job_id, SQL(WAITS_FOR_PEOPLE), Task.id, name="task_has_turn", where=SQL(HAS_TURN))
Task.add_index(Task.job_id, Task.backfill_id, Task.id, name="task_in_line", where=SQL(IN_LINE))
_IS_READY = Task.ready_at.is_null(False)
Task.add_index(SQL(READY_GROUP), Task.ready_at, Task.id, name="task_ready_in_group", where=_IS_READY)
Task.add_index(
    SQL(READY_GROUP), Task.job_id, Task.ready_at, Task.id, name="task_ready_in_job", where=_IS_READY
)
Task.add_index(Task.job_id, Task.key, unique=True, where=Task.key.is_null(False))
for _column in (Task.wake_at, Task.ready_at, Task.finished_at, Task.backfill_id):
    Task.add_index(_column, where=_column.is_null(False))


class TaskInput(Table):
    """The large parts of a task. They are kept out of its row, which is rewritten at every result."""

    task_id = BigIntegerField(primary_key=True)
    snapshot = TextField(null=True)  # while it runs
    items = Json(null=True)  # from its trigger
    payload = BlobField(null=True)

    class Meta:
        table_name = "input"


class Item(Table):
    """One unit of work. `before`, the source and `after` are items too, so they get the same retries."""

    id = Id()
    task_id = BigIntegerField()
    stage = enum_column(Stage)
    number = BigIntegerField()  # from 1 in the stage `steps`. The other stages' items sort first, with 0
    batch = IntegerField(null=True)
    value = Raw()
    status = enum_column(ItemStatus)
    waiting_why = optional_enum_column(WaitReason)  # what keeps a pending item from being claimed
    waiting_since = DoubleField(null=True)
    not_before = seconds_column()  # the end of that wait, as the index needs it: 0 for none, else a time
    attempt = counter_column()
    failures = counter_column()  # attempts that spent a retry
    losses = counter_column()  # attempts whose result was lost through no fault of the step
    failure_number = IntegerField(null=True)  # the N of `retry ID N`, given at its first failure
    ignored = boolean_column()  # someone gave it up with `ignore`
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
    degraded = boolean_column()
    step = TextField(null=True)  # the name of the running step, if it has one
    step_failures = Json(null=True)  # for the steps that have their own `retries`, by index

    folder = Raw(null=True)  # kept between segments; the next two say what must be in it
    handover = Json(null=True)  # what the last segment left, until the next one fails
    checkpoint = Json(null=True)  # what the last checkpoint left
    segment_times = Json(null=True)  # the first step, resource and seconds of each segment that it has left
    needs = TextField(null=True)  # the resource that it waits for
    slot_pool = TextField(null=True)  # the slot of a resource that it holds while it runs
    slot = IntegerField(null=True)

    @property
    def is_counted(self) -> bool:
        """False for the items of `before`, the source and `after`, which a task's counts leave out."""
        return self.stage is Stage.STEPS


Item.add_index(Item.task_id, Item.status, Item.not_before, Item.number)
Item.add_index(Item.fingerprint, Item.status, where=Item.fingerprint.is_null(False))
Item.add_index(Item.task_id, Item.needs, Item.number, where=Item.needs.is_null(False))
Item.add_index(Item.task_id, name="item_with_folder", where=Item.folder.is_null(False))
Item.add_index(Item.task_id, name="item_keeps_checkpoint", where=SQL(KEEPS_CHECKPOINT))
Item.add_index(Item.task_id, Item.status, Item.not_before, name="item_duplicate", where=SQL(IS_DUPLICATE))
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
    stdout = Raw(null=True)  # only for `notify=output` and `notify=change`
    stopped = boolean_column()  # we ended it ourselves, as for `cancel` or a shutdown


Attempt.add_index(Attempt.task_id, Attempt.id, name="attempt_anomaly", where=Attempt.reason.is_null(False))


class Content(Table):
    """What became of a fingerprint in a job. It outlives the file, and the job's history."""

    fingerprint = TextField()
    job_id = BigIntegerField()
    skill_digest = TextField()  # of the skill's name and parameters
    state = enum_column(ContentState)
    strikes = counter_column()  # tasks in which it failed while others succeeded
    task_id = BigIntegerField()

    class Meta:
        primary_key = CompositeKey("fingerprint", "job_id")


class FileFingerprint(Table):
    """The fingerprint that a file had, so that an unchanged one is not read again."""

    path = Raw(primary_key=True)
    stamp = TextField()
    fingerprint = TextField()
    missing_since = DoubleField(null=True)  # when pruning first found no file there

    class Meta:
        table_name = "file"


class Arrival(Table):
    """A settled file in the source of a job that runs `on new files`. The row goes when the file does."""

    job_id = BigIntegerField()
    path = Raw()
    stamp = TextField()
    state = enum_column(ArrivalState)
    task_id = BigIntegerField(null=True)  # the last that it was given to
    rewrites = counter_column()  # the number of tasks in a row during which it has changed

    class Meta:
        primary_key = CompositeKey("job_id", "path")


Arrival.add_index(Arrival.job_id, Arrival.state, Arrival.path)


class OutputName(Table):
    """A name in an output folder, and who publishes under it."""

    path = Raw(primary_key=True)
    owner = TextField()  # a digest of the job's name and the item's value
    item_id = BigIntegerField(null=True)  # the item that reserved it last, and the token of that claim
    token = BigIntegerField(null=True)
    # For `keep`: whose result the file belongs to, and what tells it from a file that took its place.
    job_id = BigIntegerField(null=True)
    task_id = BigIntegerField(null=True)
    due_at = DoubleField(null=True)
    identity = TextField(null=True)
    missing_since = DoubleField(null=True)  # when pruning first found no file there

    class Meta:
        table_name = "output"


OutputName.add_index(OutputName.owner, OutputName.path)
OutputName.add_index(OutputName.job_id, OutputName.due_at, OutputName.task_id, OutputName.path)


class Worker(Table):
    """A process that runs attempts, and its lease."""

    id = TextField(primary_key=True)
    machine = TextField()  # the machine's name, then what tells its process IDs from others'
    pid = IntegerField()
    started_at = DoubleField()
    role = TextField()  # serve, worker, or run: a `run --wait` with no service
    slots = IntegerField()
    resources = Json(null=True)  # its machine's own, with the slots of each
    renewed_at = DoubleField()  # these two by the database's clock
    expires_at = DoubleField()


class KeyValue(Table):
    """A small value that the service must remember, by name."""

    key = TextField(primary_key=True)
    value = Json(null=True)

    class Meta:
        table_name = "fact"


class Signal(Table):
    """Counts the changes to a topic, so that other processes notice them."""

    topic = TextField(primary_key=True)
    count = counter_column()

"""The JSON that `--json` and the API give and take.

mypy checks each shape where it is built, and `bot.web.openapi` derives the OpenAPI document from the same
classes, docstrings included. A field may be added, but never renamed or removed.
"""

from typing import Annotated, Any, NotRequired

from typing_extensions import TypedDict  # before Python 3.12, pydantic cannot read `typing.TypedDict`

from storage.states import ApprovalState, ItemStatus, TaskStatus, WaitReason


class _DateTimeFormat:
    """Marks a string as ISO 8601 in the schema, without the cost of importing pydantic."""

    def __get_pydantic_json_schema__(self, core_schema: Any, handler: Any) -> Any:
        return handler(core_schema) | {"format": "date-time"}


Time = Annotated[str, _DateTimeFormat()]


class Job(TypedDict):
    """A job. `unbound` is present if its skill is gone, and says what to do."""

    name: str
    schedule: str
    tz: str
    skill: str
    params: dict[str, Any]
    paused: bool
    next: Time | None
    unbound: NotRequired[str]


class ItemCounts(TypedDict):
    """A task's items. `set_aside` counts those of `skipped` that were ignored or given up earlier."""

    total: int
    pending: int
    running: int
    done: int
    skipped: int
    failed: int
    set_aside: int


class Waiting(TypedDict):
    """What a task waits for. `until` is null if an event ends the wait, and not a time."""

    why: WaitReason
    until: Time | None


class Approval(TypedDict):
    """The question of an `ask` step. `who` is empty unless the step limits who may answer."""

    number: int
    item: str | None
    text: str
    state: ApprovalState
    who: list[str]
    asked_at: Time
    expires_at: Time
    decided_by: str | None
    decided_at: Time | None


class ActiveItem(TypedDict):
    """An item that runs, or has got through some of its steps. It waits for `resource` if `slot` is null."""

    item: str | None
    status: ItemStatus
    step: str | None
    checkpoint: str | None
    resource: str | None
    slot: int | None


class Holder(TypedDict):
    """An item that holds a slot of a resource. What belongs to a job that the caller may not see is null."""

    task: str | None
    job: str | None
    item: str | None
    step: str | None
    slot: int
    machine: str | None
    since: Time | None


class Waiter(TypedDict):
    """A task whose items wait for a slot of a resource."""

    task: str | None
    job: str | None
    items: int


class Resource(TypedDict):
    """A resource. `slots` counts those of all machines, and is 0 if nobody offers it."""

    name: str
    slots: int
    holders: list[Holder]
    waiting: list[Waiter]


class Forecast(TypedDict):
    """When an open task should finish, with the range."""

    at: Time
    earliest: Time
    latest: Time


class Task(TypedDict):
    """A task. One that stands for several skipped or missed due times has `firings` and `last_firing`."""

    id: str
    job: str
    status: TaskStatus
    scheduled_at: Time
    started_at: Time | None
    finished_at: Time | None
    last_heartbeat: Time | None
    batch: int | None
    anomalies: int
    reason: str | None
    degraded: bool
    waiting: Waiting | None
    items: ItemCounts
    firings: NotRequired[int]
    last_firing: NotRequired[Time]
    finish_by: NotRequired[Time]
    forecast: NotRequired[Forecast]
    active_items: NotRequired[list[ActiveItem]]
    approvals: NotRequired[list[Approval]]


Backfill = TypedDict(  # `from` is no valid name for a field
    "Backfill",
    {"job": str, "from": str, "to": str, "tasks": list[Task], "succeeded_before": int, "under_way": int},
)


class Explanation(TypedDict):
    """What a schedule means, and its next times."""

    description: str
    tz: str
    next: list[Time]
    warnings: list[str]


class Health(TypedDict):
    """Whether each part of the process works. `ok` is true if all do."""

    ok: bool
    clock: bool
    watchdog: bool
    database: bool
    sender: bool
    links: bool
    config: bool
    signals: bool
    writer: bool
    new_files: bool
    cleanup: bool
    ping: bool


class Error(TypedDict):
    """Why a request was refused."""

    error: str


class ChatRequest(TypedDict):
    """A sentence or a command, as it would be typed in a chat. A dry run changes and remembers nothing.

    The other fields count only with the bridge's token, which needs `sender`.
    """

    text: str
    dry_run: NotRequired[bool]
    sender: NotRequired[str]
    chat: NotRequired[str]
    direct: NotRequired[bool]
    id: NotRequired[str]
    name: NotRequired[str]
    sent_at: NotRequired[float]
    quote: NotRequired[str]
    quote_id: NotRequired[str]


class Understood(TypedDict):
    """An exact command that a message was read as. `verb` is its English name."""

    verb: str
    job: str | None
    command: str


class ChatAnswer(TypedDict):
    """The answer to a message. `asks` means that it waits for one more. A refusal has its text in `error`.

    A bridge also gets `markdown`, the message to post, except for a repeat.
    """

    text: str
    understood: list[Understood]
    asks: bool
    markdown: NotRequired[str]
    error: NotRequired[str]


class WebhookBody(TypedDict):
    """Items that replace the skill's source, and values for the parameters that `hook_params` lists."""

    items: NotRequired[list[str]]
    params: NotRequired[dict[str, Any]]


class WebhookAccepted(TypedDict):
    """The ID of the task that a webhook made."""

    id: str


class WebhookIgnored(TypedDict):
    """Why a webhook made no task: `ping`, `event`, `filter`, or for GitLab `paused`."""

    id: None
    ignored: str

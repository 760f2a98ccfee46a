"""What a worker asks of its supervisors, and what they report back.

Messages are plain dictionaries, which cross a pipe fastest. Times are seconds since the epoch, text is
already masked, and a key that would be empty is left out.
"""

from typing import Literal, NotRequired, TypedDict

from scheduler.reasons import Reason


class TaskContext(TypedDict):
    """What all attempts of one stage of a task share, beside its snapshot."""

    job: str
    task: str  # T42
    scheduled_at: str  # ISO 8601 with the offset of the job's zone; `{date}` is its first ten characters
    counts: dict[str, int]  # in `after`: total, done, skipped, failed
    payload: bytes | None  # a webhook's body, for the file that CRONBEAT_PAYLOAD names
    mounts: dict[str, str]  # source or output folder, to the mount point that it was on last time
    given: list[str] | None  # a trigger's items, which replace the source


class AttemptRequest(TypedDict):
    """What a supervisor needs for one attempt, beside the spec of its stage."""

    item: str  # empty where there is no source, and in before, source and after
    batch: int
    attempt: int
    key: str
    out: NotRequired[str]  # a staging folder to make, and to remove unless the attempt succeeds
    spool: NotRequired[str]  # source: the file to list the items in, one JSON `[item, stamp]` a line
    fingerprint: NotRequired[list[str]]  # report one first. `[stamp, SHA-256]` if known, else empty
    degraded: NotRequired[bool]  # skip optional steps
    degrade_at: NotRequired[float]  # or skip them from this time on
    start_at: NotRequired[float]  # get ready now, and start the first step at this time


class FingerprintReport(TypedDict):
    """The item's content has been read. The supervisor now waits for `proceed` or `stop`."""

    kind: Literal["fingerprint"]
    stamp: str  # empty if the item is no file
    sha256: str


class HeartbeatReport(TypedDict):
    """Sent every second while an attempt runs, to show that its supervisor is alive."""

    kind: Literal["beat"]
    heartbeat: float  # when the step last showed activity
    progress: NotRequired[str]  # these two only when they have changed
    output: NotRequired[str]


class SayReport(TypedDict):
    """A `say` step has a text to post."""

    kind: Literal["say"]
    text: str


class OvertimeReport(TypedDict):
    """The timeout has passed while the attempt was busy, and it is given more time."""

    kind: Literal["overtime"]


class StuckReport(TypedDict):
    """The attempt was silent for too long. Its processes are being killed, and its last report follows."""

    kind: Literal["stuck"]
    heartbeat: float


class ItemChangedReport(TypedDict):
    """The item's file had other content after its steps than before them."""

    kind: Literal["item_changed"]


class _End(TypedDict):
    """What every last report has. By then no process of the attempt is alive."""

    kind: Literal["end"]
    heartbeat: NotRequired[float]
    output: NotRequired[str]  # both streams of all steps, capped, with the head and the tail kept


class DoneReport(_End):
    """Every step that was not optional succeeded."""

    outcome: Literal["done"]
    stdout: NotRequired[str]  # the standard output alone, capped
    files: NotRequired[list[str]]  # under `out`, relative to it, and synced to disk
    degraded: NotRequired[bool]  # an optional step was skipped
    mounts: NotRequired[dict[str, str]]  # source or output folder, to the mount point that it is on


class FailedReport(_End):
    """The attempt failed."""

    outcome: Literal["failed"]
    reason: Reason
    status: NotRequired[int]  # an exit or HTTP status, for the option `no_retry`
    final: NotRequired[bool]  # a retry cannot help


class InterruptedReport(_End):
    """The attempt ended with no result.

    gone          the item's file vanished before the first step
    stopped       the worker asked for that
    lost          the lease ran out, or the supervisor died or froze
    unpublished   made by the worker: the staged files vanished before they were published
    """

    outcome: Literal["gone", "stopped", "lost", "unpublished"]


EndReport = DoneReport | FailedReport | InterruptedReport
Report = (
    FingerprintReport
    | HeartbeatReport
    | SayReport
    | OvertimeReport
    | StuckReport
    | ItemChangedReport
    | EndReport
)

"""What a worker asks of its supervisors, and what they report back.

Messages are plain dictionaries, which cross a pipe fastest. Times are seconds since the epoch, text is
already masked, and a key that would be empty is left out.
"""

from typing import Any, Literal, NotRequired, TypedDict

from scheduler.reasons import Reason

RESULTS = "results"  # in place of a step, in the report of the files that a trial has made


class TaskContext(TypedDict):
    """What all attempts of one stage of a task share, beside its snapshot."""

    job: str
    task: str  # T42
    scheduled_at: str  # ISO 8601 with the offset of the job's zone; `{date}` is its first ten characters
    counts: dict[str, int]  # in `after`: total, done, skipped, failed
    payload: bytes | None  # a webhook's body, for the file that CRONBEAT_PAYLOAD names
    mounts: dict[str, str]  # source or output folder, to the mount point that it was on last time
    given: list[str] | None  # a trigger's items, which replace the source


class SavedState(TypedDict):
    """What a segment leaves for the next one."""

    step: int  # the index of the next step
    stdout: str  # `{stdout}` for that step. It is data, so it is not masked
    stdin: str | None  # the same, whole, or None if it was too long to pipe
    files: str  # a digest of the files in `{out}` and `{work}`
    copy: str | None  # at a checkpoint, the subfolder with a copy of those
    sha256: str  # of the item's content; empty if it has no fingerprint


class SegmentRequest(TypedDict):
    """Which steps an attempt runs, for an item that has a folder of its own."""

    folder: str
    first: int
    end: int
    is_checkpoint: bool
    is_last: bool
    resume: NotRequired[SavedState]
    out_of_date: NotRequired[bool]  # the steps before `first` have been edited since
    slot: NotRequired[int]  # of a resource


class PreviousFiles(TypedDict):
    """The staged files of the item that had this slot before. Their names are reserved."""

    staging: str
    moves: dict[str, str]  # from a name in that folder to its path


class AttemptRequest(TypedDict):
    """What a supervisor needs for one attempt, beside the spec of its stage."""

    item: str  # empty where there is no source, and in before, source and after
    batch: int
    attempt: int
    key: str
    out: NotRequired[str]  # a staging folder to make, and to remove unless the attempt succeeds
    target: NotRequired[str]  # where its files will be published. On a local disk, report `inspected`
    previous: NotRequired[PreviousFiles]  # to publish first
    spool: NotRequired[str]  # source: the file to list the items in, one JSON `[item, stamp]` a line
    fingerprint: NotRequired[list[str]]  # report one first. `[stamp, SHA-256]` if known, else empty
    cleared: NotRequired[bool]  # the steps may run on that known content: report only another
    degraded: NotRequired[bool]  # skip optional steps
    degrade_at: NotRequired[float]  # or skip them from this time on
    keep_as: NotRequired[str]  # how the paths begin of the folders for files that steps send
    sends_results: NotRequired[bool]  # for a trial: report the files in `{out}` as the step RESULTS
    may_send_item: NotRequired[bool]  # not if a trigger could have named any file as the item
    start_at: NotRequired[float]  # get ready now, and start the first step at this time
    segment: NotRequired[SegmentRequest]  # with it, `out` is the item's folder, given only when it is new


class FingerprintReport(TypedDict):
    """The item's content has been read. The supervisor now waits for `proceed` or `stop`."""

    kind: Literal["fingerprint"]
    stamp: str  # empty if the item is no file
    sha256: str


class PreviousReport(TypedDict):
    """What became of the request's `previous` files. The worker sees to whatever is left."""

    kind: Literal["previous"]
    renamed: bool
    synced: bool  # their new names are on disk


class HeartbeatReport(TypedDict):
    """Sent every second while an attempt runs, to show that its supervisor is alive."""

    kind: Literal["beat"]
    heartbeat: float  # when the step last showed activity
    step: NotRequired[str | None]  # the running step's name, in a skill that names any
    progress: NotRequired[str]  # these two only when they have changed
    output: NotRequired[str]


class SayReport(TypedDict):
    """A `say` step has a text to post."""

    kind: Literal["say"]
    text: str


class KeptFile(TypedDict):
    """The copy of a file that is to be sent."""

    path: str
    origin: str  # the file itself: relative to `{out}` if it is staged, and empty if it will be nowhere
    size: int
    modified: int  # in nanoseconds


class KeptFiles(TypedDict):
    """What a path or a glob has matched. Whoever does not store these must remove the copies."""

    files: list[KeptFile]
    more: int  # further matches, which were not kept


class SendReport(TypedDict):
    """A `send` step has files to post."""

    kind: Literal["send"]
    step: str  # tells it from the skill's other `send` steps
    text: str
    as_table: bool
    kept: KeptFiles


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


class Inspection(TypedDict):
    """What the worker must know of the disk, to reserve names for staged files."""

    identities: dict[str, list[int]]  # by each file's name
    existing: list[str]  # those of the names that the target folder has already


class DoneReport(_End):
    """Every step that was not optional succeeded."""

    outcome: Literal["done"]
    stdout: NotRequired[str]  # the standard output alone, capped
    files: NotRequired[list[str]]  # under `out`, relative to it, and synced to disk
    inspected: NotRequired[Inspection]
    size: NotRequired[int]  # bytes of standard output, uncapped. Publishing puts its files' size in its place
    degraded: NotRequired[bool]  # an optional step was skipped
    mounts: NotRequired[dict[str, str]]  # source or output folder, to the mount point that it is on


class StagedReport(TypedDict):
    """Made by the worker: the steps have succeeded, and the next commit can reserve their files' names."""

    kind: Literal["staged"]
    result: DoneReport
    inspected: Inspection


class Question(TypedDict):
    """What an `ask` step puts to people."""

    text: str
    preview: NotRequired[KeptFiles]  # for `show`


class SegmentDoneReport(_End):
    """A segment has succeeded, and the item has more."""

    outcome: Literal["segment done"]
    state: SavedState
    question: NotRequired[Question]  # if its last step asks
    stdout: NotRequired[str]
    degraded: NotRequired[bool]


class HeldReport(_End):
    """Made by the worker: the staged files look wrong, and are not published until someone approves."""

    outcome: Literal["held"]
    reason: Reason
    result: dict[str, Any]  # to store with the item


class FailedReport(_End):
    """The attempt failed."""

    outcome: Literal["failed"]
    reason: Reason
    status: NotRequired[int]  # an exit or HTTP status, for the option `no_retry`
    step: NotRequired[int]  # the index of the step that failed
    final: NotRequired[bool]  # a retry cannot help


class DiskSpace(TypedDict):
    """The free space on the disk of a path, and what `min_free` asks for. Both are bytes."""

    path: str
    free: int
    wanted: int
    percent: int  # that is free


class NoSpaceReport(_End):
    """No step was started, because the disk has less than `min_free`."""

    outcome: Literal["no space"]
    space: DiskSpace


class InterruptedReport(_End):
    """The attempt ended with no result.

    gone          the item's file vanished before the first step
    stopped       the worker asked for that
    lost          the lease ran out, or the supervisor died or froze
    changed       the item's content or its earlier steps are not what its last segment had
    spoilt        its files are not as its last segment left them
    unpublished   made by the worker: the staged files vanished before they were published
    """

    outcome: Literal["gone", "stopped", "lost", "changed", "spoilt", "unpublished"]


EndReport = DoneReport | HeldReport | SegmentDoneReport | FailedReport | NoSpaceReport | InterruptedReport
Report = (
    FingerprintReport
    | PreviousReport
    | HeartbeatReport
    | SayReport
    | SendReport
    | OvertimeReport
    | StuckReport
    | ItemChangedReport
    | StagedReport
    | EndReport
)

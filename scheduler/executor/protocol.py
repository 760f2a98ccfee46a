"""What a worker and its hosts say to each other."""

from typing import Any, Literal, NotRequired, TypedDict


class TaskContext(TypedDict):
    """What all attempts of one stage of a task share, beside the recipe."""

    job: str
    task: str  # T42
    scheduled_at: str  # ISO 8601 with the offset of the job's zone; `{date}` is its first ten characters
    counts: dict[str, int]  # in `after`: total, done, skipped, failed
    payload: bytes | None  # a webhook's body, for the file that CRONBEAT_PAYLOAD names
    mounts: dict[str, str]  # source or output folder, to the mount point that it was on last time
    given: list[str] | None  # a trigger's items, which replace the source


class AttemptRequest(TypedDict):
    """One attempt."""

    item: str  # empty where there is no source, and in before, source and after
    batch: int
    attempt: int
    key: str
    out: NotRequired[str]  # a staging folder for the host to make, and to remove unless the attempt succeeds
    spool: NotRequired[str]  # source: the file to list the items in, one JSON `[item, stamp]` a line
    fingerprint: NotRequired[list[str]]  # report one first. `[stamp, SHA-256]` if known, else empty
    degraded: NotRequired[bool]  # skip optional steps
    degrade_at: NotRequired[float]  # or skip them from this time on
    start_at: NotRequired[float]  # get ready now, and start the first step at this time


class Report(TypedDict):
    """From a host. Times are seconds since the epoch. Text is already masked.

    fingerprint   `stamp` (empty if the item is no file), `sha256`; the host waits for `proceed` or `stop`
    beat          every second of a running attempt: `heartbeat`, and `progress` and `output` when changed
    say           `text`
    overtime      the timeout has passed, and the attempt is given more time
    stuck         silent for too long: `heartbeat`. The tree is being killed, and `end` follows
    end           nothing of the attempt is alive. `outcome` is
                    done      with `files` (under `out`, relative, synced), `degraded`, `stdout`, `mounts`
                    failed    with `reason`, and `status` (exit or HTTP) or `final` (a retry cannot help)
                    gone      the item's file vanished before the first step
                    stopped   on request
                    lost      the lease ran out, or the host died or froze
                    unpublished  from the worker: the staged files vanished before they were published
                  Any outcome may have `output` and `heartbeat`. Keys that would be empty are left out
    """

    kind: Literal["fingerprint", "beat", "say", "overtime", "stuck", "end"]
    outcome: NotRequired[Literal["done", "failed", "gone", "stopped", "lost", "unpublished"]]
    stamp: NotRequired[str]
    sha256: NotRequired[str]
    heartbeat: NotRequired[float]
    progress: NotRequired[str]
    text: NotRequired[str]
    output: NotRequired[str]  # both streams of all steps, capped, head and tail kept
    stdout: NotRequired[str]  # the standard output alone, capped
    files: NotRequired[list[str]]
    degraded: NotRequired[bool]  # an optional step was skipped
    mounts: NotRequired[dict[str, str]]
    reason: NotRequired[dict[str, Any]]  # a Reason; its code is the kind of cause
    status: NotRequired[int]
    final: NotRequired[bool]


DoneReport = Report
FailedReport = Report
InterruptedReport = Report
EndReport = Report
FingerprintReport = Report
HeartbeatReport = Report

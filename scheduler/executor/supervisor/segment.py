"""The start and the end of an attempt that runs one segment of an item's steps."""

from scheduler.executor.output import encode
from scheduler.executor.protocol import SavedState, SegmentRequest
from scheduler.executor.supervisor.attempt import SYNC_TIMEOUT, AttemptContext


def is_out_of_date(attempt: AttemptContext, segment: SegmentRequest) -> bool:
    """Tell whether the item's content or its earlier steps have changed since its last segment."""
    if "resume" not in segment:
        return False
    return "out_of_date" in segment or segment["resume"]["sha256"] != attempt.sha256


def begin(attempt: AttemptContext, segment: SegmentRequest) -> bool:
    """Make the item's folder, or put it back as the last segment left it. Tells whether that was possible."""
    folder, state = segment["folder"], segment.get("resume")
    if not state:
        attempt.file_operation("create item folder", folder)
        return True
    attempt.stdout = state["stdout"]
    attempt.output.last_stdout = None if state["stdin"] is None else encode(state["stdin"])
    restored = attempt.file_operation(
        "restore", folder, state["files"], state["copy"], heartbeat_timeout=SYNC_TIMEOUT
    )
    return bool(restored)


def save(attempt: AttemptContext, segment: SegmentRequest) -> SavedState:
    """Return what the next segment needs, to go on from here. At a checkpoint the files are copied first."""
    copy = f"checkpoint-{segment['end']}" if segment["is_checkpoint"] else None
    raw = attempt.output.last_stdout
    return SavedState(
        step=segment["end"],
        stdout=attempt.stdout,
        stdin=None if raw is None else raw.decode(errors="surrogateescape"),
        files=attempt.file_operation("save", segment["folder"], copy, heartbeat_timeout=SYNC_TIMEOUT),
        copy=copy,
        sha256=attempt.sha256,
    )

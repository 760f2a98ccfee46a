"""What a worker holds in memory about an attempt that it runs."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from scheduler.executor.protocol import AttemptRequest, DoneReport
from scheduler.lifecycle import finish_by, results
from scheduler.lifecycle.stage_context import StageContext
from storage.item_claims import Claim


class ListingCounts(NamedTuple):
    """What a source found."""

    stored: int = 0  # items to run
    processed: int = 0  # files whose content was processed before
    set_aside: int = 0
    left_out: int = 0  # because of `limit`


_NOTHING_LISTED = ListingCounts()


@dataclass(eq=False, slots=True)
class RunningAttempt:
    """An attempt, from its claim until its result is committed."""

    context: StageContext
    claim: Claim
    request: AttemptRequest
    on_spare_slot: bool = False
    active_at: float = 0  # its supervisor's or its thread's last sign of life, by the monotonic clock
    stopping: bool = False
    unstored: dict[str, Any] = field(default_factory=dict)  # heartbeat, step, progress and output
    step: str | None = None  # the name of its running step
    stored_at: float = 0  # when those were last stored, by the monotonic clock
    logged_at: float = 0
    listing: ListingCounts = _NOTHING_LISTED
    previous: "Publication | None" = None  # of the slot's last item, until this one's supervisor has done it

    @classmethod
    def of(cls, context: StageContext, claim: Claim, *, on_spare_slot: bool = False) -> "RunningAttempt":
        """Make the attempt for a claim. Call it in the transaction that has made the claim."""
        request = context.request(claim)
        if context.snapshot.options.finish_by and finish_by.drop_optional_steps(context, claim):
            request["degraded"] = True
        if "fingerprint" in request and results.is_content_cleared(context, claim):
            request["cleared"] = True
        return cls(context, claim, request, on_spare_slot)


class Publication(NamedTuple):
    """A successful attempt whose files are still to be published. It has one of the other two fields."""

    attempt: RunningAttempt
    report: DoneReport | None = None  # its supervisor's, while no names are reserved
    stored: dict[str, Any] | None = None  # its result, as this attempt or an earlier one has stored it

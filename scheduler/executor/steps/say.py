"""`say`: a notice for the job's chats."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from scheduler.executor.output import decode, encode, mask
from scheduler.executor.spec import StepSpec
from scheduler.placeholders import fill

if TYPE_CHECKING:
    from scheduler.executor.supervisor.attempt import (
        Attempt,  # the service words texts too, and needs none of the host
    )


def perform(attempt: "Attempt", step: StepSpec) -> None:
    if text := worded(step, attempt.values(), attempt.spec["secrets"]):
        attempt.link.send({"kind": "say", "text": text})


def worded(step: StepSpec, values: Mapping[str, str], secrets: list[bytes]) -> str:
    """Empty if there is nothing to say."""
    text = decode(encode(mask(fill(step["value"], values), secrets)))
    return text if text.strip() else ""

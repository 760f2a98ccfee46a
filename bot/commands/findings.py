"""What a check of `doctor` yields."""

from collections.abc import Iterator
from typing import Literal

from scheduler.reasons import Reason

Level = Literal["bad", "warn", "ok"]
Findings = Iterator[tuple[Level, Reason]]

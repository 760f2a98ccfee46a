"""Log lines of the scheduler. They go through `logging`, so that a quick command need not load structlog."""

import logging
from typing import Any

from storage.database import on_commit

logger = logging.getLogger("cronbeat")
logger.addHandler(logging.NullHandler())


def log(event: str, level: int = logging.INFO, /, **data: Any) -> None:
    """Inside a transaction, the line is written only once it is true."""
    if logger.isEnabledFor(level):
        on_commit(lambda: logger.log(level, event, extra={"data": data}))

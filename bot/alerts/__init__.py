"""Drains the outbox. A message is folded or told (`incidents`), given its targets (`routing`), worded
(`wording`), and sent until each target accepts it (`delivery`). `sender` is the loop that does all this.
"""

from bot.alerts.ping import ping_while_healthy
from bot.alerts.sender import Sender

__all__ = ["Sender", "ping_while_healthy"]

"""What people must be told. A message is stored in the transaction that makes it true, and sent afterwards.

    models.py         the tables; `storage/messages.py` has what each kind of message holds
    messages.py       posting, routing and acknowledging messages
    attachments.py    the files that go with messages
    incidents.py      what people have been told about each job's trouble
    deliveries.py     each message's way to each target, and how the targets answer
    cards.py          the progress cards of long tasks
    snoozes.py        the reminders and alerts that people asked to get again later
    subscriptions.py  the chats that asked for alerts, and the jobs that each digest covers
    upkeep.py         pruning, and repairs after the clock was wrong

The names below are what the rest of the program needs. Only `bot.alerts` and the code for files use
the modules themselves.
"""

from storage.outbox.deliveries import deliveries_of, failing_targets
from storage.outbox.messages import alerts, is_current, post, unrouted
from storage.outbox.models import ALERTS, TROUBLE, Delivery, Incident, Message
from storage.outbox.upkeep import prune

__all__ = [
    "ALERTS",
    "TROUBLE",
    "Delivery",
    "Incident",
    "Message",
    "alerts",
    "deliveries_of",
    "failing_targets",
    "is_current",
    "post",
    "prune",
    "unrouted",
]

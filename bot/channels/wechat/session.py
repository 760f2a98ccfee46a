"""What the channel remembers across restarts, and the limits on when it may write. Pure."""

import msgspec

from bot.channels.base import Undelivered
from bot.channels.caches import put_bounded
from scheduler.reasons import Reason, make_reason

WINDOW = 24 * 3600  # a bot may write for this long after the person's last message
MOST_MESSAGES = 10  # that WeChat takes in that time, answers included
MOST_UNPROMPTED = 4  # bots that send more than this are reported to be throttled
REMEMBERED = 100  # the person's messages, and ours


class SentMessage(msgspec.Struct):
    """What a quote of one of our messages needs. The rest of its text is not kept: it may hold a secret."""

    title: str
    commands: dict[str, str]  # of its buttons, by the `label_key` of their labels


class Session(msgspec.Struct):
    """The state of one bot's chat with its owner."""

    login: str  # a digest of the bot's token, since nothing here holds for another
    cursor: str = ""
    context_token: str = ""  # of the owner's newest message. Every send must carry it
    written_at: float = 0
    sent: int = 0  # messages since then
    unprompted: int = 0  # those of them that were not answers
    refusal: Reason | None = None  # WeChat's, since then
    heard: list[str] = []  # the IDs of the owner's last messages
    posted: dict[str, SentMessage] = {}  # by ID

    def note_incoming(self, message_id: str, context_token: str, at: float) -> None:
        """Start the limits afresh for a message from the owner. A redelivery renews nothing."""
        if message_id in self.heard or not context_token:
            return
        if message_id:
            self.heard = [*self.heard, message_id][-REMEMBERED:]
        self.context_token, self.written_at = context_token, at
        self.sent = self.unprompted = 0
        self.refusal = None

    def require_room(self, now: float, *, unprompted: int = 0, needs_a_human: bool = False) -> None:
        """Raise Undelivered unless an answer, or so many unprompted messages, may be sent now.

        The last unprompted message is kept for one that needs a human, so notices cannot crowd out an alert.
        """
        most = MOST_UNPROMPTED if needs_a_human else MOST_UNPROMPTED - 1
        too_many_in_all = self.sent + max(unprompted, 1) > MOST_MESSAGES
        too_many_unprompted = unprompted > 0 and self.unprompted + unprompted > most
        if not self.context_token:
            why = make_reason("wechat.never_written")
        elif now - self.written_at >= WINDOW:
            why = make_reason("wechat.window_closed")
        elif self.refusal:
            why = self.refusal
        elif too_many_in_all or too_many_unprompted:
            why = make_reason("wechat.used_up")
        else:
            return
        raise Undelivered(why, "hold")

    def count(self, messages: int, *, is_answer: bool) -> None:
        self.sent += messages
        if not is_answer:
            self.unprompted += messages

    def remember(self, message_id: str, message: SentMessage) -> None:
        put_bounded(self.posted, message_id, message, REMEMBERED)

"""Names an OpenClaw chat. `plugin/addresses.js` writes and reads the same form."""

from urllib.parse import quote


def chat_address(channel: str, to: str, account: str = "", thread: str = "") -> str:
    """Return `bridge:CHANNEL/ACCOUNT/TO`, with `/THREAD` if there is one, for a recipient of OpenClaw's.

    With no account, OpenClaw chooses one.
    """
    channel = channel.lower()
    parts = [channel, account, to.removeprefix(f"{channel}:")]
    if thread:
        parts.append(thread)
    return "bridge:" + "/".join(quote(part, safe=":@+") for part in parts)

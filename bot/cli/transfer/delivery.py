"""Finds where an OpenClaw job's answers went, and the chat by which cronbeat reaches the same place."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from bot.channel_registry import CHANNELS, channel_of
from bot.channels.bridge.addresses import chat_address
from bot.cli.transfer.imported import ImportedJob, Recipient
from bot.settings import Settings
from scheduler import fields as f
from scheduler.reasons import make_reason
from storage import conversations, jobs
from storage.outbox import subscriptions

# A recipient such as `telegram:123` names its own channel, where `chat:123` does not.
_NAMED_CHANNEL = re.compile(
    r"(discord|feishu|googlechat|imessage|line|matrix|mattermost|msteams|openclaw-weixin|qqbot|signal|slack"
    r"|telegram|wecom|whatsapp):"
)
# For the channels of OpenClaw's that we have too: what our own chat with the same ID is called.
_OWN_CHATS = {
    "feishu": ("feishu:{}",),
    "wecom": ("wecom:{}", "wecom:dm-{}"),
    "openclaw-weixin": ("wechat:dm-{}",),
}


def read(job: ImportedJob, source: Mapping[str, Any], preview: Mapping[str, Any]) -> None:
    """Set whether a job posts its output, and to whom. `preview` is its entry in `deliveryPreviews`."""
    delivery = _delivery(source)
    if delivery["mode"] == "announce":
        job.options["notify"] = "output"
        job.recipient = _written_recipient(delivery) or _previewed_recipient(delivery, preview)
        if not job.recipient:
            job.warnings.append(make_reason("transfer.delivery"))
    elif delivery["mode"] == "webhook":
        job.warnings.append(make_reason("transfer.webhook"))


def _delivery(source: Mapping[str, Any]) -> dict[str, Any]:
    """Return a job's `delivery` in today's form, whose `mode` is `announce` (to a chat), `webhook` or `none`.

    Older versions wrote its fields in the payload or in the job itself, and called the mode `deliver`.
    """
    old, written = {**source, **source["payload"]}, source.get("delivery") or {}
    delivery = {
        "channel": old.get("channel") or old.get("provider"),
        "to": old.get("to"),
        "threadId": old.get("threadId"),
        **{key: value for key, value in written.items() if value not in (None, "")},
    }
    if "mode" in delivery:
        mode = str(delivery["mode"]).lower()
        mode = "announce" if mode == "deliver" else f.choice("announce", "webhook", "none")(mode)
    elif old["kind"] == "systemEvent":  # the main session answers in its owner's chat
        mode = "announce"
    elif old.get("deliver") is False:
        mode = "none"
    elif written or old.get("deliver") or delivery["channel"] or delivery["to"]:
        mode = "announce"
    else:  # OpenClaw's default
        mode = "none" if source.get("sessionTarget", "main") == "main" else "announce"
    return delivery | {"mode": mode}


def _written_recipient(delivery: Mapping[str, Any]) -> Recipient | None:
    """Return the recipient that a delivery names. `last`, or a variable left in a template, names none."""
    channel, to, account, thread = (
        str(delivery.get(key) or "").strip() for key in ("channel", "to", "accountId", "threadId")
    )
    if channel.lower() in ("", "last"):
        named = _NAMED_CHANNEL.match(to)
        channel = named[1] if named else ""
    if not channel or not to or "${" in to:
        return None
    return Recipient(channel.lower(), to, account, thread)


def _previewed_recipient(delivery: Mapping[str, Any], preview: Mapping[str, Any]) -> Recipient | None:
    """Return the chat that `last` stood for when OpenClaw made the list, if it found one."""
    found = re.fullmatch(r"announce -> ([\w-]+):(.+)", str(preview.get("label")))
    if not found or not re.match("resolved|explicit", str(preview.get("detail"))):
        return None
    return _written_recipient({**delivery, "channel": found[1], "to": found[2]})


def choose_chats(imported: Sequence[ImportedJob], settings: Settings) -> None:
    """Give each job that has a recipient its chat: one that we are in, or else a bridged one."""
    channels = {name for name, spec in CHANNELS.items() if getattr(settings, spec.id_setting)}
    in_use = {*subscriptions.all_chats(), *(chat for job in jobs.live() for chat in job.chats)}
    for job in imported:
        if not (recipient := job.recipient):
            continue
        own = [chat for chat in _own_names(recipient) if channel_of(chat) in channels]
        joined = [chat for chat in own if chat in in_use or conversations.known_chat(chat)]
        bridged = chat_address(recipient.channel, recipient.to, recipient.account, recipient.thread)
        if joined:
            job.chats = joined[:1]
        elif "bridge" in channels:
            job.chats = [bridged]
        elif own and own[0].startswith("feishu:oc_"):  # a group has the same ID for every app
            job.chats = own[:1]
            job.warnings.append(make_reason("transfer.join_chat", chat=own[0]))
        else:
            job.chats = [bridged]
            job.warnings.append(make_reason("transfer.no_bridge", channel=recipient.channel))


def _own_names(recipient: Recipient) -> list[str]:
    """Return what the recipient's chat could be called on a channel of ours."""
    chat_id = recipient.to.rpartition(":")[2].removesuffix("@im.wechat")  # and without `user:` or `chat:`
    return [form.format(chat_id) for form in _OWN_CHATS.get(recipient.channel, ())]

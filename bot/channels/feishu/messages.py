"""Turns Feishu's events into commands. Pure."""

import json
import re
from typing import Any

from bot.channels.base import Incoming

Json = dict[str, Any]
_MENTION = re.compile(r"@_user_\d+|@_all")
_LINK = re.compile(r"\[([^\[\]]*)\]\(((?:https?://|mailto:)(?:[^\s()]|\([^\s()]*\))+)\)")
_ADDED_SCHEME = re.compile(r"^(?:https?://|mailto:)")


def from_message(event: Json, me: str | None) -> Incoming | None:
    """None for a message that is not meant for the bot, whose open ID is `me`."""
    message, sender = event["message"], event["sender"]
    people = {each["key"]: each["id"].get("open_id") for each in message.get("mentions") or ()}
    direct = message["chat_type"] == "p2p"
    if sender.get("sender_type") != "user" or not (direct or me in people.values()):
        return None

    def mention(match: re.Match[str]) -> str:
        if match[0] == "@_all" or (match[0] in people and people[match[0]] == me):
            return " "
        return f" @feishu:{people[match[0]]} " if match[0] in people else match[0]

    text, styled = _read(message["message_type"], message["content"])
    return Incoming(
        text=_MENTION.sub(mention, text).strip(),
        sender=f"feishu:{sender['sender_id']['open_id']}",
        chat=f"feishu:{message['chat_id']}",
        direct=direct,
        id=f"feishu:{message['message_id']}",  # a redelivery may come under a new event ID
        sent_at=int(message["create_time"]) / 1000,
        styled=styled,
    )


def from_click(event: Json, event_id: str) -> Incoming | None:
    """A click does not say what kind of chat it is in, so it never counts as direct."""
    value = event["action"].get("value")
    if not isinstance(value, dict) or not isinstance(value.get("command"), str):
        return None
    return Incoming(
        text=value["command"],
        sender=f"feishu:{event['operator']['open_id']}",
        chat=f"feishu:{event['context']['open_chat_id']}",
        direct=False,
        id=f"feishu:{event_id}",
    )


def _read(kind: str, content: str) -> tuple[str, bool]:
    """The text, and whether part of it is bold or italic. A picture or a file has none."""
    if kind == "text":
        return _unwrap(json.loads(content)["text"]), False
    if kind != "post":
        return "", False
    post = json.loads(content)
    if "content" not in post and "content_v2" not in post:
        post = next(iter(post.values()), {})  # wrapped in its locale
    lines = post.get("content") or post.get("content_v2") or ()
    text = "\n".join([post.get("title") or "", *("".join(map(_node, line)) for line in lines)])
    return text, any({"bold", "italic"} & {*(node.get("style") or ())} for line in lines for node in line)


def _node(node: Json) -> str:
    text: str = node.get("text", "")
    match node["tag"]:
        case "text" | "code_block":
            return text
        case "md":
            return _unwrap(text)
        case "a":
            return _as_typed(text, node.get("href", text))
        case "at":
            return f"{node['user_id']} "  # the placeholder, as in a text message
    return ""


def _unwrap(text: str) -> str:
    return _LINK.sub(lambda link: _as_typed(link[1], link[2]), text)


def _as_typed(label: str, url: str) -> str:
    """The client makes a link of `run.sh` or `a@b.c`, and shows a pasted address as its page's title."""
    return label if _ADDED_SCHEME.sub("", url).rstrip("/") == label.rstrip("/") else url

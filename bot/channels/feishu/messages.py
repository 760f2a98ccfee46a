"""Turns Feishu's events into `Incoming` and `ChatOpened`. Pure."""

import json
import re
from collections.abc import Iterable

from bot.channels import forms
from bot.channels.base import ChatOpened, Incoming, Json, Quote
from bot.channels.feishu.cards import field_name
from bot.reply import EVERYONE, Mention

_EVERYONE_KEY = "@_all"
_PLACEHOLDER = re.compile(r"@_user_\d+|@_all(?![A-Za-z0-9_])")
_LINK = re.compile(r"\[([^\[\]]*)\]\(((?:https?://|mailto:)(?:[^\s()]|\([^\s()]*\))++)\)")
_ADDED_SCHEME = re.compile(r"^(?:https?://|mailto:)")
_STYLE_TAG = re.compile(r"</(?:b|i|em|strong)>")
_EMPHASIS = re.compile(r"\*[^\s*][^*\n]*+(?<!\s)\*|(?<![^\W_])_[^\s_][^_\n]*+(?<!\s)_(?![^\W_])")


def is_direct(message: Json) -> bool:
    """Return whether a message is from a direct chat. Lark calls some of those `private`."""
    return message["chat_type"] in ("p2p", "private")


def from_message(event: Json, bot_id: str | None) -> Incoming | None:
    """Read a message, or return None if it is not meant for the bot, whose open ID is `bot_id`."""
    message, sender = event["message"], event["sender"]
    mentions = _Mentions(message, bot_id)
    if sender.get("sender_type") != "user" or not (is_direct(message) or mentions.include_bot):
        return None
    text, styled = _read(message["message_type"], message["content"], mentions)
    return Incoming(
        # An opening @all addresses the readers, and would hide the command behind it.
        text=mentions.without_opening_everyone(text.strip()),
        sender=_person(sender["sender_id"]),
        chat=f"feishu:{message['chat_id']}",
        direct=is_direct(message),
        id=f"feishu:{message['message_id']}",  # a redelivery may come under a new event ID
        sent_at=int(message["create_time"]) / 1000,
        styled=styled,
        mentions=tuple(dict.fromkeys(mentions.found)),
        quote=Quote(message["parent_id"]) if message.get("parent_id") else None,
    )


def from_click(event: Json, event_id: str) -> Incoming | None:
    """Read a click on one of our buttons, or return None. A form that is filled in wrongly is a Refusal.

    A click does not say what kind of chat it is in, so it never counts as direct.
    """
    value = event["action"].get("value")
    if not isinstance(value, dict) or not isinstance(value.get("command"), str):
        return None
    command = value["command"]
    if fields := value.get("fields"):
        entered = event["action"].get("form_value") or {}
        values = [entered.get(field_name(index)) or "" for index in range(len(fields))]
        command = forms.command(command, fields, values)
    return Incoming(
        text=command,
        sender=_person(event["operator"]),
        chat=f"feishu:{event['context']['open_chat_id']}",
        direct=False,
        id=f"feishu:{event_id}",
        exact=True,
    )


def from_opening(event: Json, *, direct: bool) -> ChatOpened:
    """Read the event for a direct chat that was opened, or for a group that the bot was added to."""
    operator = event.get("operator_id")
    return ChatOpened(f"feishu:{event['chat_id']}", _person(operator) if operator else None, direct)


def _person(ids: Json) -> str:
    """Name a person by open ID. A few events lack it, and then another ID lets them be answered."""
    return "feishu:" + (ids.get("open_id") or ids.get("union_id") or f"user-{ids.get('user_id')}")


class _Mentions:
    """Replaces the placeholders of one message with our tokens, and collects the mentions that it finds."""

    def __init__(self, message: Json, bot_id: str | None) -> None:
        self.found: list[Mention] = []
        self._bot = f"feishu:{bot_id}"
        self._by_key: dict[str, Mention] = {}
        for each in message.get("mentions") or ():
            mention = Mention(_person(each.get("id") or {}), each.get("name") or "")
            self._by_key[each["key"]] = mention
            self._by_key[mention.id.removeprefix("feishu:")] = mention  # an `at` node may hold the ID
        if not is_direct(message):  # Feishu does not always list this one among the mentions
            self._by_key[_EVERYONE_KEY] = self._by_key["all"] = EVERYONE

    @property
    def include_bot(self) -> bool:
        return any(mention.id == self._bot for mention in self._by_key.values())

    def token(self, key: str, otherwise: str) -> str:
        """Return the text for a placeholder, or `otherwise` if Feishu vouches for no such mention."""
        mention = self._by_key.get(key)
        if mention is None:
            return otherwise
        if mention.id == self._bot:
            return " "
        self.found.append(mention)
        return f" @{mention.id} "

    def replace_in(self, text: str) -> str:
        """Replace each placeholder, and add a space beside its token only where the text has none."""

        def set_apart(match: re.Match[str]) -> str:
            token = self.token(match[0], match[0])
            if text[match.start() - 1 : match.start()] == " ":
                token = token.removeprefix(" ")
            return token.removesuffix(" ") if text[match.end() : match.end() + 1] == " " else token

        return _PLACEHOLDER.sub(set_apart, text)

    def without_opening_everyone(self, text: str) -> str:
        if EVERYONE in self.found:
            return re.sub(rf"^@{EVERYONE.id}(\s+|$)", "", text)
        return text


def _read(kind: str, content: str, mentions: _Mentions) -> tuple[str, bool]:
    """Return a message's text, and whether part of it is bold or italic. A picture or a file has none."""
    if kind == "text":
        text = json.loads(content)["text"]
        # Stars that are still in the text were not taken away, so only tags count here.
        return mentions.replace_in(_unwrap_links(text)), bool(_STYLE_TAG.search(text))
    if kind != "post":
        return "", False
    post = json.loads(content)
    if "content" not in post and "content_v2" not in post:
        post = next(iter(post.values()), {})  # wrapped in its locale
    lines = post.get("content") or post.get("content_v2") or ()
    text = "\n".join("".join(_node_text(node, mentions) for node in line) for line in lines)
    if not text.strip():  # a title is a heading, and is the command only when it stands alone
        text = post.get("title") or ""
    return text, _is_styled(post.get("content") or ()) or _is_styled(post.get("content_v2") or ())


def _is_styled(lines: Iterable[list[Json]]) -> bool:
    """Return whether a post has bold or italic text, as a node's style or in a node's Markdown."""
    for line in lines:
        for node in line:
            if {"bold", "italic"}.intersection(node.get("style") or ()):
                return True
            if node["tag"] == "md":
                outside_code = " ".join(re.split(r"`+", node.get("text", ""))[::2])
                if _EMPHASIS.search(outside_code) or _STYLE_TAG.search(outside_code):
                    return True
    return False


def _node_text(node: Json, mentions: _Mentions) -> str:
    text: str = node.get("text", "")
    match node["tag"]:
        case "text" | "code_block":
            return text
        case "md":
            return mentions.replace_in(_unwrap_links(text))
        case "a":
            return _as_typed(text, node.get("href", text))
        case "at":
            return mentions.token(node["user_id"], f"@{node.get('user_name', '')} ")
    return ""


def _unwrap_links(text: str) -> str:
    return _LINK.sub(lambda link: _as_typed(link[1], link[2]), text)


def _as_typed(label: str, url: str) -> str:
    """Return what the person typed where the client shows a link.

    The client makes a link of `run.sh` or `a@b.c`, and shows a pasted address as its page's title.
    """
    return label if _ADDED_SCHEME.sub("", url).rstrip("/") == label.rstrip("/") else url

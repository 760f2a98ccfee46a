"""Asks Feishu whether the app is set up to answer, for `doctor` and `connect`. No call needs a scope."""

from typing import Any

from bot.channels.feishu.api import Api, FeishuError
from scheduler.reasons import Reason, make_reason

ENABLED = 2  # `activate_status` of an app that is published and switched on
GRANTED = 1
# Each scope that we need, with the wider or older ones that do as well.
SCOPES = {
    "im:message.group_at_msg:readonly": (
        "im:message.group_at_msg",
        "im:message.group_at_msg.include_bot:readonly",
        "im:message.group_msg",
        "im:message.group_msg:readonly",
    ),
    "im:message.p2p_msg:readonly": ("im:message.p2p_msg",),
    "im:message:send_as_bot": ("im:message", "im:message:send"),
}
# What the bot can do without, by the text that says so. Any one of its scopes will do.
FEATURES = {
    "connect.no_files": ("im:resource", "im:resource:upload"),
    "connect.no_buzz": ("im:message.urgent",),
}


async def find_fault(api: Api, our_connections: int | None) -> Reason | None:
    """Return the first fault in the app's set-up, or None. Raise Undelivered if Feishu cannot be asked.

    `our_connections` is how many long connections may be ours, or None where events come over HTTP.
    """
    bot = (await api.call("GET", "bot/v3/info")).get("bot") or {}
    if not bot.get("open_id"):
        return make_reason("channel.feishu_no_bot")
    if bot.get("activate_status", ENABLED) != ENABLED:
        return make_reason("channel.feishu_not_enabled", number=bot["activate_status"])
    granted = await _granted_scopes(api)
    if granted is not None:
        missing = [scope for scope, others in SCOPES.items() if granted.isdisjoint((scope, *others))]
        if missing:
            return make_reason("channel.feishu_missing_scopes", scopes=missing)
    if our_connections is not None:
        count = await _optional(api, "event/v1/connection", "online_instance_cnt") or 0
        if count > our_connections:
            return make_reason("channel.feishu_shared", count=count - our_connections)
    return None


async def missing_features(api: Api) -> list[Reason]:
    """Return a note for each thing that the bot cannot do for lack of an optional scope."""
    granted = await _granted_scopes(api)
    if granted is None:
        return [make_reason("connect.scopes_unknown")]
    return [
        make_reason(text, scope=scopes[0]) for text, scopes in FEATURES.items() if granted.isdisjoint(scopes)
    ]


async def _granted_scopes(api: Api) -> set[str] | None:
    scopes = await _optional(api, "application/v6/scopes", "scopes")
    if scopes is None:
        return None
    return {scope["scope_name"] for scope in scopes if scope.get("grant_status") == GRANTED}


async def _optional(api: Api, path: str, key: str) -> Any:
    """Return one field of an answer, or None if Feishu refuses: a private deployment may lack the call."""
    try:
        answer = await api.call("GET", path)
    except FeishuError:
        return None
    return (answer.get("data") or {}).get(key)

"""The chat services that cronbeat knows. A new one is a folder in `bot/channels` and a row here.

The rows are plain data, so that settings and alerts can ask about a channel without importing it.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class ChannelSpec:
    """What the rest of the program knows about one channel. Settings are named as fields of `Settings`."""

    name: str  # its folder, and the prefix of its people, its chats and its settings
    class_name: str  # its subclass of `Channel`, in `bot/channels/NAME/channel.py`
    id_setting: str  # turns the channel on
    secret_setting: str  # required together with the ID
    optional_secrets: tuple[str, ...] = ()
    can_buzz: bool = False  # it implements `Channel.buzz`


CHANNELS = {
    spec.name: spec
    for spec in (
        ChannelSpec(
            "feishu",
            "Feishu",
            "feishu_app_id",
            "feishu_app_secret",
            optional_secrets=("feishu_verification_token", "feishu_encrypt_key"),
            can_buzz=True,
        ),
        ChannelSpec("wecom", "WeCom", "wecom_bot_id", "wecom_bot_secret"),
        ChannelSpec("wechat", "WeChat", "wechat_user_id", "wechat_token"),
        ChannelSpec("bridge", "Bridge", "bridge_token", "bridge_token"),
    )
}


def channel_of(address: str) -> str:
    """Return the channel's name from a person or a chat, which are written `channel:id`."""
    return address.partition(":")[0]


def can_buzz(address: str) -> bool:
    """Return whether this person or chat is on a channel that can buzz people."""
    spec = CHANNELS.get(channel_of(address))
    return spec is not None and spec.can_buzz


def is_personal_wechat(chat: str) -> bool:
    """Return whether a chat is in personal WeChat, where a bot may write little, and for a day at most."""
    return chat.startswith(("wechat:", "bridge:openclaw-weixin/"))


def secret_settings() -> list[str]:
    """Return the settings of all channels whose values must never be shown."""
    return [name for spec in CHANNELS.values() for name in (spec.secret_setting, *spec.optional_secrets)]


def required_settings() -> dict[str, str]:
    """Map each setting of a channel to another that must be set along with it."""
    required = {}
    for spec in CHANNELS.values():
        required[spec.id_setting] = spec.secret_setting
        for name in (spec.secret_setting, *spec.optional_secrets):
            required[name] = spec.id_setting
    return required

"""Chats that another program holds, usually OpenClaw with the plugin in `plugin/`.

Messages come in through `POST /chat` with the bridge's token, and go out to `CRONBEAT_BRIDGE_URL`.
"""

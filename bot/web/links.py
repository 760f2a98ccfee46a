"""Addresses of our own pages, for messages."""

import hmac

from bot.settings import Settings

TASK_LINK_LIFE = 7 * 86400


def base_url(settings: Settings) -> str:
    """Without a public URL, one that works on this machine."""
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(settings.host, settings.host)
    return settings.public_url or f"http://{f'[{host}]' if ':' in host else host}:{settings.port}"


def task_url(settings: Settings, task_id: int, now: float) -> str | None:
    """Shows one task, without its output, to whoever has the link. A new API token ends all such links."""
    if not (settings.public_url and settings.api_token):
        return None
    until = str(int(now + TASK_LINK_LIFE))
    return f"{settings.public_url}/tasks/T{task_id}?key={until}-{_signature(settings, task_id, until)}"


def opens_task(settings: Settings, task_id: int, key: str, now: float) -> bool:
    until, _, signature = key.partition("-")
    if not (settings.api_token and key.isascii()):
        return False
    return hmac.compare_digest(signature, _signature(settings, task_id, until)) and now < int(until)


def _signature(settings: Settings, task_id: int, until: str) -> str:
    return hmac.digest(settings.api_token.encode(), f"task {task_id} {until}".encode(), "sha256")[:16].hex()

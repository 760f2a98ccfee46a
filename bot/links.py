"""The addresses of our own pages, for use in messages."""

import hmac

from bot.settings import Settings

TASK_LINK_LIFE = FILE_LINK_LIFE = 7 * 86400
_LOOPBACK_FOR_WILDCARD = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def base_url(settings: Settings) -> str:
    """Return the service's public URL, or else one that works on this machine.

    Under CRONBEAT_PORT=0 with no service up, the port is not chosen yet, and `PORT` stands in its place.
    """
    if settings.public_url:
        return settings.public_url
    host = _LOOPBACK_FOR_WILDCARD.get(settings.host, settings.host)
    if ":" in host:
        host = f"[{host}]"
    return f"http://{host}:{settings.port or 'PORT'}"


def task_url(settings: Settings, task_id: int, now: float) -> str | None:
    """Return a signed link that shows one task, without its output, or None if there is no public URL.

    It is signed with the API token, so a new token ends all such links.
    """
    if not (settings.public_url and settings.api_token):
        return None
    until = str(int(now + TASK_LINK_LIFE))
    return f"{settings.public_url}/tasks/T{task_id}?key={until}-{_signature(settings, task_id, until)}"


def file_url(settings: Settings, token: str) -> str | None:
    """Return the link that downloads an attachment, or None if there is no public URL."""
    return f"{settings.public_url}/files/{token}" if settings.public_url else None


def opens_task(settings: Settings, task_id: int, key: str, now: float) -> bool:
    """Tell whether `key` is from a link that `task_url` made for this task, and has not expired."""
    until, _, signature = key.partition("-")
    if not (settings.api_token and key.isascii()):
        return False
    return hmac.compare_digest(signature, _signature(settings, task_id, until)) and now < int(until)


def _signature(settings: Settings, task_id: int, until: str) -> str:
    return hmac.digest(settings.api_token.encode(), f"task {task_id} {until}".encode(), "sha256")[:16].hex()

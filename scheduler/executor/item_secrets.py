"""Keeps secrets out of the items that a `command` source prints.

An item is stored, shown and logged with a marker such as `***{SHOP_TOKEN}` where the secret was. The
secret is put back only for the item's own steps. Both directions use one table, from marker to secret.
"""

import re
from collections.abc import Mapping

from scheduler.executor.failure import Failed

_MARKER = re.compile(r"\*\*\*\{(\w+):?\d*\}")


def marker(name: str, form: int) -> str:
    """Return what stands for a variable's value. `form` numbers its encodings; 0 is the plain one."""
    return f"***{{{name}:{form}}}" if form else f"***{{{name}}}"


class SecretHider:
    """Replaces the secrets in items by their markers."""

    def __init__(self, secrets: Mapping[str, str]) -> None:
        self._markers = {secret: marker for marker, secret in reversed(list(secrets.items()))}
        longest_first = sorted(self._markers, key=len, reverse=True)
        self._pattern = re.compile("|".join(map(re.escape, longest_first)))

    def hide(self, item: str) -> str:
        """Return the item as it may be stored."""
        refuse_markers(item)
        if not self._markers:
            return item
        return self._pattern.sub(lambda found: self._markers[found[0]], item)


def refuse_markers(item: str) -> None:
    """Fail if a new item already holds a marker, by which it could have a secret filled in."""
    if "***" in item and (found := _MARKER.search(item)):
        raise Failed("step.item_has_marker", final=True, marker=found[0][:100])


def reveal(item: str, secrets: Mapping[str, str] | None) -> str:
    """Return a stored item as its source printed it. `secrets` is None for other kinds of source."""
    if secrets is None or "***" not in item:
        return item

    def secret_of(found: re.Match[str]) -> str:
        if found[0] not in secrets:
            raise Failed("step.item_secret_gone", final=True, name=found[1])
        return secrets[found[0]]

    return _MARKER.sub(secret_of, item)

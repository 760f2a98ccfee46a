"""Decides which values are masked in what steps print, and in which forms."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from urllib.parse import quote, quote_plus, unquote

from scheduler import fields
from scheduler.executor.item_secrets import marker
from scheduler.executor.output import encode
from scheduler.reasons import Refusal

SHORTEST_SECRET = 4  # masking "1" or "on" would hide nothing, and ruin the log
SHORTEST_SERVICE_SECRET = 6  # these are masked for every skill, so a short one would do more harm
_SECRET_NAME = re.compile(r"(TOKEN|SECRET|KEY|PASSWORD|PASSWD|PASS|PWD|HOOK|COOKIE)(_|$)", re.IGNORECASE)
_PATH_NAME = re.compile(r"(PATH|FILE|DIR)$", re.IGNORECASE)  # SSH_KEY_FILE only says where a secret is
_SECRET_URLS = ("CRONBEAT_ALERT_URLS", "CRONBEAT_PING_URL", "CRONBEAT_DATABASE_URL")
_URL_SCHEME = re.compile(r"[a-z][a-z0-9+]*://", re.IGNORECASE)
_CREDENTIAL_IN_URL = re.compile(
    r"""
    ^[^:]*://[^/:@]*:[^/@]+@                            # a password
    | (key|token|secret|password|pass)=                 # a parameter that says what it is
    | \b(?=[a-z]*[0-9])(?=[0-9]*[a-z])[a-z0-9]{16}      # a long key of letters and digits
    | \b[0-9a-f]{8}(-[0-9a-f]{4}){3}-                   # a UUID, as in a Feishu robot's address
    """,
    re.IGNORECASE | re.VERBOSE,
)

NamedSecrets = tuple[tuple[str, str], ...]  # (variable, value)


def service_secrets(environ: Mapping[str, str], step_environ: Mapping[str, str]) -> NamedSecrets:
    """Return the secrets that the service holds and steps do not inherit.

    A step can still read them from `.env`. They are the settings that hold a credential, and the owner's
    own entries in that file whose names say that they do, or that are URLs with a credential in them.
    """
    withheld = sorted(environ.keys() - step_environ.keys())
    return _secrets_among(tuple((name, environ[name]) for name in withheld))


@lru_cache(maxsize=8)
def _secrets_among(variables: NamedSecrets) -> NamedSecrets:
    found = []
    for name, value in variables:
        if name in _SECRET_URLS or _has_secret_name(name) or _is_secret_url(name, value):
            found.append((name, value.strip()))
        if name == "CRONBEAT_ALERT_URLS":
            found += [(f"{name}_{number}", url) for number, url in enumerate(_alert_urls(value), 1)]
        elif name == "CRONBEAT_DATABASE_URL" or _is_secret_url(name, value):
            found += [(f"{name}_{number}", text) for number, text in enumerate(_passwords(value), 1)]
    return tuple((name, value) for name, value in found if len(value) >= SHORTEST_SERVICE_SECRET)


def _has_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name)) and not _PATH_NAME.search(name)


def _is_secret_url(name: str, value: str) -> bool:
    """Tell whether a value is a URL that holds a credential, as a job's own alert target does."""
    if name == "CRONBEAT_PUBLIC_URL":  # every link starts with it, whatever its host is called
        return False
    return bool(_URL_SCHEME.match(value) and _CREDENTIAL_IN_URL.search(value))


def _alert_urls(value: str) -> tuple[str, ...]:
    with suppress(Refusal):
        return fields.urls(value)
    return ()


def _passwords(url: str) -> Iterator[str]:
    """Yield a database URL's password, as written and decoded.

    One that is also the user's or the database's name, such as `cronbeat`, is no secret.
    """
    for password in re.findall(r"(?:://[^/:@]*:(?=[^/]*@)|password=)([^@&]+)", url):
        if url.count(password) == 1:
            yield from (password, unquote(password))


@lru_cache(maxsize=256)
def printed_forms(secrets: NamedSecrets) -> Mapping[str, str]:
    """Return every form in which a step is likely to print these secrets, each under a marker of its own."""
    table = {}
    for name, secret in secrets:
        forms = [secret, json.dumps(secret)[1:-1], quote(encode(secret), safe=""), quote_plus(encode(secret))]
        forms += [line.strip() for line in secret.splitlines()]
        if len(secret) >= SHORTEST_SECRET:
            for number, form in enumerate(forms):
                if len(form) >= SHORTEST_SECRET:
                    table[marker(re.sub(r"\W", "_", name), number)] = form
    return table

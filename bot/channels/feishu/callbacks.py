"""Takes Feishu's events over HTTP.

The SDK's dispatcher is not used, because it decrypts before it checks and tells a stranger what went wrong.
"""

import base64
import json
import time
from hashlib import sha256
from hmac import compare_digest

from aiohttp import web
from Crypto.Cipher import AES
from Crypto.Util.Padding import unpad

from bot.channels.base import Json
from bot.channels.feishu.connection import Receive
from bot.settings import Settings

MAX_AGE = 8 * 3600  # Feishu's last resend comes after about 7 h
MAX_CHALLENGE = 4096


async def serve(settings: Settings, receive: Receive, request: web.Request) -> web.Response:
    """Verify a request, hand its event on, and answer with the acknowledgement."""
    try:
        event = _verified(settings, request, await request.read())
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return web.json_response({"error": "unauthorized"}, status=401)  # the same for every cause
    if event.get("type") == "url_verification":
        return web.json_response({"challenge": event.get("challenge")})
    answer = await receive(event)
    return web.json_response(answer or {}, status=500 if answer is None else 200)


def decrypt(key: str, encrypted: str) -> bytes:
    """Decrypt the `encrypt` field of a request with the app's Encrypt Key."""
    raw = base64.b64decode(encrypted)
    cipher = AES.new(sha256(key.encode()).digest(), AES.MODE_CBC, raw[:16])
    return unpad(cipher.decrypt(raw[16:]), 16)


def _verified(settings: Settings, request: web.Request, body: bytes) -> Json:
    """Return the request's event if its signature, token, app and age are right, and raise if not."""
    stamp, nonce, signature = (
        request.headers.get(f"X-Lark-{name}", "")
        for name in ("Request-Timestamp", "Request-Nonce", "Signature")
    )
    key, token = settings.feishu_encrypt_key, settings.feishu_verification_token
    if signature:
        _require(_same(signature, sha256(f"{stamp}{nonce}{key}".encode() + body).hexdigest()))
    else:
        _require(len(body) <= MAX_CHALLENGE)  # the one thing that Feishu sends unsigned
    event: Json = json.loads(decrypt(key, json.loads(body)["encrypt"]))
    if event.get("type") == "url_verification":
        _require(_same(event["token"], token))
        return event
    header = event["header"]
    _require(bool(signature) and _same(header["token"], token) and header["app_id"] == settings.feishu_app_id)
    seconds = int((stamp if stamp.isdecimal() else header["create_time"])[:10])
    _require(abs(time.time() - seconds) <= MAX_AGE)
    return event


def _same(given: str, expected: str) -> bool:
    return compare_digest(given.encode(), expected.encode())


def _require(holds: bool) -> None:
    if not holds:
        raise ValueError

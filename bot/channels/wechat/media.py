"""Uploads files to WeChat's CDN, encrypted as it asks."""

import asyncio
import base64
import hashlib
import io
import json
import secrets
from pathlib import Path
from urllib.parse import quote, urlencode

import aiohttp
from Crypto.Cipher import AES
from Crypto.Util.Padding import pad
from yarl import URL

from bot.channels.base import Json, Undelivered
from bot.channels.link import unreachable
from bot.channels.uploads import MB, FileRefused, MediaKind, time_allowed
from bot.channels.wechat.api import Answer, Client, Refused
from bot.reply import File
from bot.settings import Settings
from scheduler.reasons import make_reason

MAX_SIZE = 25 * MB  # our own limit, since a file is encrypted in memory. WeChat states none
KINDS = (
    MediaKind("image", MAX_SIZE, (".png", ".jpg", ".jpeg", ".gif", ".webp", ".bmp")),
    MediaKind("video", MAX_SIZE, (".mp4",)),
    MediaKind("file", MAX_SIZE),
)
_UPLOAD_TYPES = {"image": 1, "video": 2, "file": 3}
_ITEM_TYPES = {"image": 2, "file": 4, "video": 5}


class _UploadAddress(Answer):
    upload_full_url: str | None = None
    upload_param: str | None = None


async def upload(client: Client, settings: Settings, file: File, kind: str) -> str:
    """Upload a file as one of `KINDS`, and return, as JSON, the item of a message that shows it."""
    key, file_key = secrets.token_bytes(16), secrets.token_hex(16)
    size, digest, encrypted = await asyncio.to_thread(_encrypt, file.path, key)
    request = {
        "filekey": file_key,
        "media_type": _UPLOAD_TYPES[kind],
        "to_user_id": settings.wechat_user_id,
        "rawsize": size,
        "rawfilemd5": digest,
        "filesize": len(encrypted),
        "no_need_thumb": True,
        "aeskey": key.hex(),
    }
    try:
        address = await client.call("getuploadurl", _UploadAddress, request)
    except Refused as refusal:
        if refusal.is_stale:
            raise
        raise Undelivered(make_reason("wechat.file_refused"), "give_up") from None
    query = urlencode({"encrypted_query_param": address.upload_param, "filekey": file_key}, quote_via=quote)
    url = (address.upload_full_url or "").strip() or f"{settings.wechat_cdn_url}/upload?{query}"
    media = {
        "encrypt_query_param": await _post(client.http, url, encrypted),
        "aes_key": base64.b64encode(key.hex().encode()).decode(),  # of the hex digits, not of the bytes
        "encrypt_type": 1,
    }
    details: dict[str, Json] = {
        "image": {"mid_size": len(encrypted)},
        "video": {"video_size": len(encrypted)},
        "file": {"file_name": file.name, "len": str(size)},
    }
    return json.dumps({"type": _ITEM_TYPES[kind], f"{kind}_item": {"media": media, **details[kind]}})


def _encrypt(path: str, key: bytes) -> tuple[int, str, bytes]:
    """Return a file's size, its MD5 and its encrypted content."""
    content = Path(path).read_bytes()
    digest = hashlib.md5(content, usedforsecurity=False).hexdigest()
    return len(content), digest, AES.new(key, AES.MODE_ECB).encrypt(pad(content, AES.block_size))


async def _post(http: aiohttp.ClientSession, url: str, content: bytes) -> str:
    """Post encrypted content to the CDN, and return the value by which a phone fetches it."""
    try:
        async with http.post(
            URL(url, encoded=True),  # it is signed as it stands
            data=io.BytesIO(content),
            headers={"Content-Type": "application/octet-stream"},
            timeout=aiohttp.ClientTimeout(time_allowed(len(content))),
        ) as response:
            status, reference = response.status, response.headers.get("x-encrypted-param")
    except (aiohttp.ClientError, TimeoutError) as error:
        raise Undelivered(unreachable(error)) from None
    if status in range(400, 500):
        raise FileRefused(make_reason("wechat.file_refused"), "give_up")
    if status != 200 or not reference:
        raise Undelivered(make_reason("wechat.odd_answer", status=status))
    return reference

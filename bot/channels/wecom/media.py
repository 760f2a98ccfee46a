"""Uploads files to WeCom, in chunks over the robot's connection."""

import asyncio
import base64
import math

from bot.channels.uploads import MB, FileRefused, MediaKind, time_allowed
from bot.channels.wecom.connection import Connection, WeComError
from bot.reply import File

CHUNK = 256 * 1024  # half of what WeCom allows, so that a ping behind one is still answered in time
MIN_SIZE = 5
KINDS = (
    MediaKind("image", 10 * MB, (".png", ".jpg", ".jpeg", ".gif"), MIN_SIZE),
    MediaKind("video", 10 * MB, (".mp4",), MIN_SIZE),
    MediaKind("file", 20 * MB, min_size=MIN_SIZE),
)


async def upload(connection: Connection, file: File, kind: str) -> str:
    """Upload a file as one of `KINDS`, one chunk at a time, and return its `media_id`."""

    async def request(step: str, **body: object) -> dict[str, str]:
        try:
            return await connection.request(f"aibot_upload_media_{step}", body, seconds=time_allowed(CHUNK))
        except WeComError as error:
            if error.remedy == "retry":
                raise
            raise FileRefused(error.why, "give_up") from None

    chunks = math.ceil(file.size / CHUNK)
    with await asyncio.to_thread(open, file.path, "rb") as content:
        begun = await request(
            "init", type=kind, filename=file.name, total_size=file.size, total_chunks=chunks
        )
        for index in range(chunks):
            data = base64.b64encode(await asyncio.to_thread(content.read, CHUNK)).decode()
            await request("chunk", upload_id=begun["upload_id"], chunk_index=index, base64_data=data)
    return (await request("finish", upload_id=begun["upload_id"]))["media_id"]

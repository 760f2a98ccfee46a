"""Uploads files to Feishu. An upload is one call of the monthly quota, and needs the scope `im:resource`."""

from bot.channels.base import Undelivered
from bot.channels.feishu.api import BAD_FILE, MISSING_SCOPE, Api, FeishuError
from bot.channels.uploads import MB, FileRefused, MediaKind
from bot.reply import File
from scheduler.reasons import make_reason

# The names are those of the messages that show them.
PICTURE, VIDEO, FILE = "image", "media", "file"
KINDS = (
    MediaKind(
        PICTURE, 10 * MB, (".jpg", ".jpeg", ".png", ".webp", ".gif", ".bmp", ".ico", ".tif", ".tiff", ".heic")
    ),
    MediaKind(VIDEO, 30 * MB, (".mp4",)),
    MediaKind(FILE, 30 * MB),
)
_FILE_TYPES = {
    "pdf": "pdf",
    "doc": "doc",
    "docx": "doc",
    "xls": "xls",
    "xlsx": "xls",
    "ppt": "ppt",
    "pptx": "ppt",
}


async def upload(api: Api, file: File, kind: str) -> str:
    """Upload a file as one of `KINDS`, and return its key."""
    try:
        if kind == PICTURE:
            answer = await api.upload("im/v1/images", {"image_type": "message"}, "image", file)
            return str(answer["data"]["image_key"])
        ending = file.name.rpartition(".")[2].lower()
        file_type = "mp4" if kind == VIDEO else _FILE_TYPES.get(ending, "stream")
        answer = await api.upload(
            "im/v1/files", {"file_type": file_type, "file_name": file.name}, "file", file
        )
        return str(answer["data"]["file_key"])
    except FeishuError as error:
        if error.code == MISSING_SCOPE:
            raise Undelivered(
                make_reason("channel.feishu_missing_scopes", scopes=["im:resource"]), "give_up"
            ) from None
        if error.code in BAD_FILE:
            raise FileRefused(error.why, "give_up") from None
        raise


def content(kind: str, key: str) -> dict[str, str]:
    """Return the content of the message that shows an upload."""
    return {"image_key" if kind == PICTURE else "file_key": key}

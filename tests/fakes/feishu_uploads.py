"""Checks an upload as Feishu does. Each function returns the Uploaded, or an error code."""

import struct

from tests.fakes.chat import Uploaded, picture_format

SCOPES = {"im:resource", "im:resource:upload"}
FILE_TYPES = {"mp4", "opus", "pdf", "doc", "xls", "ppt", "stream"}


def picture(form):
    if form.get("image_type") != "message" or "image" not in form:
        return 234001
    content = form["image"]
    if not content:
        return 234010
    if len(content) > 10 << 20:
        return 234006
    if not picture_format(content):
        return 234011
    if picture_format(content) == "png" and max(struct.unpack(">II", content[16:24])) > 12_000:
        return 234039
    return Uploaded("picture", "", content)


def file(form):
    if form.get("file_type") not in FILE_TYPES or not form.get("file_name") or "file" not in form:
        return 234001
    if not form["file"]:
        return 234010
    if len(form["file"]) > 30 << 20:
        return 234006
    return Uploaded("video" if form["file_type"] == "mp4" else "file", form["file_name"], form["file"])


async def read_form(request):
    """The fields of a multipart body: text, or bytes for a file."""
    form = {}
    async for part in await request.multipart():
        content = bytes(await part.read())
        form[part.name] = content if part.filename else content.decode()
    return form

"""Fills the templates. Call it off the event loop: the first call loads Jinja2."""

from datetime import datetime
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any
from zoneinfo import ZoneInfo

from aiohttp import web

from bot.locales import Lang, Translator, printable
from bot.web.base import RUNTIME

if TYPE_CHECKING:
    from jinja2 import Environment

FOLDER = Path(__file__).parent
CHOICES = {"lang": ("zh", "en"), "theme": ("auto", "light", "dark")}
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self';"
    " media-src 'self';"
    " connect-src 'self'; form-action 'self'; base-uri 'self'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",  # an address may hold a link's key
    "X-Content-Type-Options": "nosniff",
}
_NO_TASK_STATUS = ("planned", "overrun", "crowded", "avoided", "done")


def translator_of(request: web.Request) -> Translator:
    """Return a translator for the language that the visitor chose, else the browser's, else the service's."""
    runtime = request.app[RUNTIME]
    preferred = [
        request.cookies.get("cronbeat_lang", ""),
        *request.headers.get("Accept-Language", "").split(","),
    ]
    known: dict[str, Lang] = {"zh": "zh", "en": "en"}
    codes = (each.strip()[:2].lower() for each in preferred)
    lang = next((known[code] for code in codes if code in known), runtime.settings.lang)
    return Translator(lang, runtime.catalog.tz, runtime.now(), on_a_page=True)


def render_page(request: web.Request, template: str, status: int = 200, /, **values: Any) -> web.Response:
    tr: Translator = values.pop("t", None) or translator_of(request)

    def clock(at: float, tz: str = tr.tz) -> str:
        """Format a time without its zone, which the foot of the page names."""
        local, today = (datetime.fromtimestamp(each, ZoneInfo(tz)) for each in (at, tr.now))
        return f"{local:{'' if local.year == today.year else '%Y-'}%m-%d %H:%M:%S}".removesuffix(":00")

    theme = request.cookies.get("cronbeat_theme")
    common = {
        "t": tr,
        "clock": clock,
        "status_word": lambda status: tr(f"{'web' if status in _NO_TASK_STATUS else 'status'}.{status}"),
        "qr_code": _qr_code,
        "theme": theme if theme in CHOICES["theme"] else "auto",
        "root": root_of(request),
        "here": request.raw_path[1:],
        "visitor": None,
    }
    html = printable(_templates().get_template(f"{template}.html").render(common | values))
    return web.Response(text=html, status=status, content_type="text/html", headers=HEADERS)


def _qr_code(content: str) -> str:
    """Return a QR code as an SVG element. It is dark on light in every theme, which scanners expect."""
    import segno

    return str(segno.make_qr(content, error="L").svg_inline(omitsize=True, light="#fff", svgclass="qr"))


def root_of(request: web.Request) -> str:
    """Return the relative path to the dashboard's root, so that a proxy may serve it under any path."""
    return "../" * (request.rel_url.raw_path.count("/") - 1) or "./"


@cache
def _templates() -> "Environment":
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    loader = FileSystemLoader(FOLDER / "templates")
    return Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )

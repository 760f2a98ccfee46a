"""Does the work of `check_site`: fetches a page as a browser would, and judges it and its certificate."""

import html
import re
import signal
import ssl
import time
import zlib
from contextlib import suppress
from http.client import HTTPException, HTTPSConnection
from typing import Any
from urllib import request
from urllib.error import HTTPError
from urllib.parse import SplitResult, quote, urlsplit, urlunsplit

from scheduler.executor.failure import Failed
from scheduler.executor.io_child.request import LEGAL_IN_URL, REDIRECTS, basic_login
from scheduler.reasons import Reason, make_reason

MAX_PAGE = 8 * 1024 * 1024  # bytes that are searched
_DAY = 86400
_HEADERS = {"User-Agent": "Mozilla/5.0 (compatible; cronbeat)", "Accept": "*/*"}


class _Certificates(request.HTTPSHandler):
    """Makes verified HTTPS connections, and notes when the certificate of each ends."""

    def __init__(self) -> None:
        request.AbstractHTTPHandler.__init__(self)
        self.ends: list[tuple[float, str]] = []  # with the host

    def https_open(self, req: request.Request) -> Any:
        ends, host = self.ends, urlsplit(req.full_url).hostname or ""

        class Connection(HTTPSConnection):
            def connect(self) -> None:
                super().connect()
                certificate: Any = self.sock.getpeercert()
                ends.append((ssl.cert_time_to_seconds(certificate["notAfter"]), host))

        return self.do_open(Connection, req)


class _Login(request.BaseHandler):
    """Sends the user and password of the checked URL to its own site, and to no other after a redirect."""

    def __init__(self, site: SplitResult, header: str) -> None:
        self._origins = {(site.scheme, site.netloc.lower()), ("https", site.netloc.lower())}
        self._header = header

    def http_request(self, req: request.Request) -> request.Request:
        to = urlsplit(req.full_url)
        if (to.scheme, to.netloc.lower()) in self._origins:
            req.add_unredirected_header("Authorization", self._header)
        return req

    https_request = http_request


def check(url: str, contains: str, cert_days: int, seconds: float) -> str:
    """Fail unless the page answers in time, holds the text, and has certificates with days to spare.

    Returns a line for the log. All the ways of being down share one code, so that an outage is one alert
    however its symptoms change. The certificate has its own, so that its warning hides no outage.
    """
    host, certificates = urlsplit(url).netloc.rpartition("@")[2], _Certificates()
    if why := _why_down(url, contains, seconds, certificates):
        raise Failed("guard.site_down", host=host, why=why)
    if certificates.ends and cert_days:
        ends_at, its_host = min(certificates.ends)
        if (left := ends_at - time.time()) < cert_days * _DAY:
            raise Failed("guard.certificate", final=True, host=its_host, at=ends_at, days=int(left // _DAY))
    return f"{host}: OK"


def _why_down(url: str, contains: str, seconds: float, certificates: _Certificates) -> Reason | None:
    def give_up(*_: object) -> None:
        raise TimeoutError

    signal.signal(signal.SIGALRM, give_up)
    signal.setitimer(signal.ITIMER_REAL, seconds)  # a socket's timeout would let a page trickle for ever
    try:
        page, charset = _fetch(url, certificates)
    except HTTPError as error:
        error.close()
        is_redirect = error.code in REDIRECTS
        return make_reason("guard.site_redirects" if is_redirect else "guard.site_status", status=error.code)
    except (OSError, HTTPException, ValueError, zlib.error) as error:
        cause = getattr(error, "reason", None) or error
        if isinstance(cause, TimeoutError) and seconds:
            return make_reason("guard.site_slow", seconds=seconds)
        if isinstance(cause, ssl.SSLCertVerificationError):
            return make_reason("guard.site_untrusted", error=cause.verify_message.rstrip("."))
        return make_reason("guard.site_unreachable", error=str(cause)[:200] or type(cause).__name__)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
    if contains and not _holds(page, charset, contains):
        return make_reason("guard.site_lacks", text=contains[:200])
    return None


def _fetch(url: str, certificates: _Certificates) -> tuple[bytes, str | None]:
    """Return the start of the page at the end of all redirects, and the charset that its header names."""
    given = urlsplit(url)
    host = given.netloc.rpartition("@")[2].encode("idna").decode()
    site = SplitResult(
        given.scheme, host, quote(given.path, LEGAL_IN_URL), quote(given.query, LEGAL_IN_URL), ""
    )
    opener = request.OpenerDirector()  # `build_opener` would also follow a redirect to FTP
    for handler in (
        request.ProxyHandler(),
        request.UnknownHandler(),
        request.HTTPHandler(),
        certificates,
        request.HTTPCookieProcessor(),
        request.HTTPRedirectHandler(),
        request.HTTPDefaultErrorHandler(),
        request.HTTPErrorProcessor(),
    ):
        opener.add_handler(handler)
    if given.username or given.password:
        opener.add_handler(_Login(site, basic_login(given)))
    with opener.open(request.Request(urlunsplit(site), headers=_HEADERS)) as response:
        page = response.read(MAX_PAGE)
        if response.length and len(page) < MAX_PAGE:
            raise HTTPException("the answer was cut short")
        if response.headers.get("Content-Encoding") == "gzip":  # some servers send it unasked
            page = zlib.decompressobj(wbits=31).decompress(page, MAX_PAGE)
        return page, response.headers.get_content_charset()


def _holds(page: bytes, charset: str | None, text: str) -> bool:
    """Tell whether the page has the text, read in a charset that it names, in UTF-8, or in GBK.

    Many Chinese sites name none, or the wrong one. A wrong reading gives other characters, and no match.
    """
    in_page = re.search(rb"""charset=["']?([\w-]{1,30})""", page[:4096], re.IGNORECASE)
    named = [charset, in_page[1].decode() if in_page else None]
    for encoding in dict.fromkeys(filter(None, [*named, "utf-8", "gb18030"])):
        with suppress(LookupError, ValueError):
            source = page.decode(encoding, "replace")
            if text in source or text in html.unescape(source):
                return True
    return False

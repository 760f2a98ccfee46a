"""Sends an `http` step's request, and prints the answer."""

import base64
import sys
from http.client import HTTPException
from typing import Any
from urllib import request
from urllib.parse import SplitResult, quote, unquote, urljoin, urlsplit, urlunsplit

from scheduler.executor.failure import Failed

MAX_REDIRECTS = 5
REDIRECTS = (301, 302, 303, 307, 308)
LEGAL_IN_URL = "%/:?@!$&'()*+,;=[]"


class _AnyStatus(request.HTTPErrorProcessor):
    """Makes urllib return every response as it is, and follow no redirect.

    Its own redirects would hand our headers to any host, and turn a POST into a GET.
    """

    def http_response(self, request: Any, response: Any) -> Any:
        return response

    https_response = http_response


_opener = request.build_opener(_AnyStatus)


def basic_login(url: SplitResult) -> str:
    """Return the `Authorization` header for the user and the password in a URL."""
    login = f"{unquote(url.username or '')}:{unquote(url.password or '')}"
    return "Basic " + base64.b64encode(login.encode()).decode()


def send(method: str, url: str, headers: dict[str, Any], body: bytes | None) -> None:
    """Send the request, follow the redirects that are safe, and print the body. Fail unless it is 2xx."""
    host = ""
    try:
        for redirects_left in reversed(range(MAX_REDIRECTS + 1)):
            parts = urlsplit(url)
            host = parts.netloc.rpartition("@")[2]
            if parts.username:
                headers = {"Authorization": basic_login(parts)} | headers
            url = urlunsplit(
                (parts.scheme, host, quote(parts.path, LEGAL_IN_URL), quote(parts.query, LEGAL_IN_URL), "")
            )
            sent = request.Request(url, body, {"User-Agent": "cronbeat"} | headers, method=method)
            with _opener.open(sent) as response:
                status, target = response.status, urljoin(url, response.headers.get("Location", ""))
                to = urlsplit(target)
                same_origin = (to.scheme, to.netloc.lower()) == (parts.scheme, host.lower())
                keeps_method = status in (307, 308) or method in ("GET", "HEAD")
                if (
                    status in REDIRECTS
                    and "Location" in response.headers
                    and redirects_left
                    and to.scheme in ("https", parts.scheme)
                    and (status == 303 or (keeps_method and (same_origin or body is None)))
                ):
                    url, headers = target, headers if same_origin else {}
                    if not keeps_method:
                        method, body = "GET", None
                    continue
                while chunk := response.read1(65536):
                    sys.stdout.buffer.write(chunk)
                    sys.stdout.buffer.flush()
                if response.length and method != "HEAD":
                    raise HTTPException("the answer was cut short")
            if not 200 <= status < 300:
                raise Failed("step.http_status", host=host, status=status)
            return
    except (OSError, HTTPException) as error:
        cause = getattr(error, "reason", None) or error
        raise Failed("step.http_error", host=host, error=str(cause)[:200] or type(cause).__name__) from None
    except ValueError:
        raise Failed("step.bad_url", final=True) from None

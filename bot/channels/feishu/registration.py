"""Creates a Feishu app by a scanned code, and checks it.

lark-oapi has this flow too, but it sets no timeout and gives up at the first network error.
"""

import base64
import gzip
from collections.abc import Callable
from urllib.parse import urlencode
from uuid import uuid4

import msgspec

from bot.channels.base import Undelivered
from bot.channels.feishu import checks
from bot.channels.feishu.api import DOMAINS, Api
from bot.channels.feishu.channel import DIRECT_CHAT_OPENED, Feishu
from bot.channels.feishu.outgoing import Outgoing
from bot.channels.registration import Code, Credentials, Dialogue, Findings, request, wait_for_scan
from bot.reply import Reply, cut
from bot.settings import Settings
from scheduler.reasons import Refusal, make_reason

ACCOUNTS = {"feishu": "https://accounts.feishu.cn", "lark": "https://accounts.larksuite.com"}
INTERVAL, LIFE = 5, 600  # seconds, where Feishu's answer does not say
SLOW_DOWN = 5  # seconds added to the interval each time that Feishu asks
# What the default app lacks. Feishu ignores this where it has not rolled it out, so `check` looks afterwards.
ADDONS = {"scopes": {"tenant": ["im:message.urgent"]}, "events": {"items": {"tenant": [DIRECT_CHAT_OPENED]}}}


class _User(msgspec.Struct):
    open_id: str | None = None
    tenant_brand: str | None = None


class _Answer(msgspec.Struct):
    """The answer to any of the three actions: `init`, `begin` and `poll`."""

    supported_auth_methods: list[str] | None = None
    device_code: str | None = None
    verification_uri_complete: str | None = None
    interval: float | None = None
    expires_in: float | None = None
    expire_in: float | None = None  # both spellings are in use
    client_id: str | None = None
    client_secret: str | None = None
    user_info: _User | None = None
    error: str | None = None
    error_description: str | None = None

    def refusal(self) -> Refusal:
        if self.error == "access_denied":
            return Refusal("connect.denied")
        if self.error == "expired_token":
            return Refusal("connect.expired")
        if self.error:
            return Refusal("connect.failed", detail=cut(f"{self.error} {self.error_description or ''}", 200))
        return Refusal("connect.not_offered")


async def register(settings: Settings, dialogue: Dialogue) -> Credentials:
    return await _Registration(settings.feishu_domain).run(dialogue.show)


class _Registration:
    """One code, from its issue to its scan. It follows the person to Lark, or from Lark to Feishu."""

    def __init__(self, domain: str) -> None:
        brands = {url: brand for brand, url in DOMAINS.items()}
        self._configured = self._domain = brands.get(domain, domain)  # a brand, or a private base URL
        self._interval: float = INTERVAL
        self._device_code = ""
        self._open_id: str | None = None

    async def run(self, show: Callable[[Code], None]) -> Credentials:
        offer = await self._ask(action="init")
        if "client_secret" not in (offer.supported_auth_methods or ()):
            raise offer.refusal()
        begun = await self._ask(
            action="begin",
            archetype="PersonalAgent",
            auth_method="client_secret",
            request_user_info="open_id",
        )
        if not (begun.device_code and begun.verification_uri_complete):
            raise begun.refusal()
        self._device_code, self._interval = begun.device_code, begun.interval or INTERVAL
        link, life = _with_presets(begun.verification_uri_complete), begun.expires_in or begun.expire_in
        code = Code(link, link, life or LIFE)
        show(code)
        return await wait_for_scan(self._poll, code.life, lambda: self._interval)

    async def _poll(self) -> Credentials | None:
        answer = await self._ask(action="poll", device_code=self._device_code)
        user = answer.user_info or _User()
        self._open_id = user.open_id or self._open_id
        brand, moved = user.tenant_brand or self._domain, False
        if self._domain in ACCOUNTS and brand in ACCOUNTS and brand != self._domain:
            self._domain, moved = brand, True
        if answer.client_id and answer.client_secret:
            values = {"FEISHU_APP_ID": answer.client_id, "FEISHU_APP_SECRET": answer.client_secret}
            if self._domain != self._configured:
                values["FEISHU_DOMAIN"] = self._domain
            return Credentials(values, f"feishu:{self._open_id}" if self._open_id else None)
        if answer.error == "slow_down":
            self._interval += SLOW_DOWN
        elif answer.error and answer.error != "authorization_pending" and not moved:
            raise answer.refusal()
        return None

    async def _ask(self, **form: str) -> _Answer:
        base = ACCOUNTS.get(self._domain, self._domain)
        return await request(f"{base}/oauth/v1/app/registration", _Answer, form)


def _with_presets(link: str) -> str:
    """Return the link with what the page that creates the app should fill in."""
    addons = base64.urlsafe_b64encode(gzip.compress(msgspec.json.encode(ADDONS), mtime=0))
    presets = {
        "from": "sdk",
        "tp": "sdk",
        "source": "cronbeat",
        "name": "cronbeat",
        "createOnly": "true",  # an app that another program uses would share its events with us
        "addons": addons.decode().rstrip("="),
    }
    return link + ("&" if "?" in link else "?") + urlencode(presets)


async def check(settings: Settings, person: str | None, hello: Reply, *, service_is_up: bool) -> Findings:
    """Check the app and its scopes over the HTTP API, and greet the person in their direct chat."""
    api, findings = Api(settings, lambda: None), Findings()
    try:
        try:
            findings.fault = await checks.find_fault(api, None)
            findings.notes += await checks.missing_features(api)
        except Undelivered as error:
            findings.fault = error.why
        if person and not findings.fault:
            outgoing = Outgoing(api, Feishu.chat_rate, Feishu.app_rate)
            await outgoing.send(person.removeprefix("feishu:"), hello, uuid4().hex)
            findings.greeted = True
    except Undelivered as error:
        findings.notes.append(make_reason("connect.no_hello", why=error.why))
    finally:
        await api.close()
    return findings

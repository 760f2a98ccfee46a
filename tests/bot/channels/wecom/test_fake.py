"""The maker's SDK talks to the fake, so the fake cannot drift towards our own client."""

import asyncio
import ssl
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from unittest.mock import Mock

import aibot
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import serialization as pem
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from tests.fakes.wecom import BOT_ID, SECRET, FakeWeCom
from tests.world import until

CARD = {
    "card_type": "button_interaction",
    "task_id": "t-1",
    "main_title": {"title": "hello"},
    "button_list": [{"text": "Go", "key": "go"}],
}


def self_signed(path):
    """The SDK speaks only TLS."""
    key, name, now = Ed25519PrivateKey.generate(), x509.Name.from_rfc4514_string("CN=fake"), datetime.now(UTC)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    address = x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))])
    path.write_bytes(
        builder.add_extension(address, critical=False).sign(key, None).public_bytes(pem.Encoding.PEM)
        + key.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.NoEncryption())
    )
    server = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    server.load_cert_chain(path)
    return server, ssl.create_default_context(cafile=path)


def markdown(text):
    return {"chat_type": 2, "msgtype": "markdown", "markdown": {"content": text}}


async def test_the_makers_sdk_converses_with_the_fake_and_meets_its_limits(tmp_path, monkeypatch):
    server, trust = self_signed(tmp_path / "fake.pem")
    monkeypatch.setattr("aibot.ws._SSL_CONTEXT", trust)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    fake, frames = await FakeWeCom().start(server), asyncio.Queue()
    options = aibot.WSClientOptions(
        bot_id=BOT_ID, secret=SECRET, ws_url=f"wss://{fake.address}/", logger=Mock()
    )
    client = aibot.WSClient(options)
    for event in ("message.text", "event.template_card_event"):
        client.on(event, frames.put_nowait)
    try:
        await client.connect()
        asked = await fake.tell("list")
        question = await frames.get()
        await client.reply(question, {"msgtype": "markdown", "markdown": {"content": "**hello**"}})
        await client.reply_template_card(question, CARD)
        (answer,) = fake.posted
        assert (answer.text, answer.answers, answer.buttons) == ("hello", asked, [("Go", "go")])

        await fake.press(answer, "Go")
        await client.update_template_card(await frames.get(), CARD | {"sub_title_text": "gone"})
        assert fake.updates[0]["template_card"]["sub_title_text"] == "gone"

        for _ in range(28):
            await client.send_message(fake.group, markdown("more"))
        card = {"chat_type": 2, "msgtype": "template_card"}
        for chat, body, code in [
            (fake.group, markdown("the 31st"), 846607),
            (fake.other_group, markdown("nobody wrote here"), 846607),
            (fake.group, markdown("长" * 7000), 40058),
            (fake.group, card | {"template_card": CARD}, 40058),  # its task_id is used
            (fake.group, card | {"template_card": CARD | {"task_id": "t-2", "colour": "red"}}, 40058),
        ]:
            with pytest.raises(RuntimeError, match=str(code)):
                await client.send_message(chat, body)
    finally:
        client.disconnect()
        await until(lambda: fake.socket is None or fake.socket.closed)
        await fake.close()

"""A reminder comes in the language in which it was set."""

import pytest

from bot.alerts.environment import translator
from bot.alerts.render import Renderer
from storage.messages import Said


@pytest.mark.parametrize(
    ("service", "messages", "name", "button"),
    [
        ("en", ["明天8点提醒我开会"], "开会", "完成"),
        ("en", ["提醒我明天8点前开会", "好"], "开会", "完成"),
        ("zh", ["remind me tomorrow at 8am to pay"], "pay", "Done"),
    ],
)
async def test_its_buttons_follow_its_own_language(talk, service, messages, name, button):
    await talk.start(CRONBEAT_LANG=service)
    for text in messages:
        await talk.say(text)
    message = await talk.post(Said.kind, await talk.task(await talk.row(name), "succeeded"), text=name)
    renderer = Renderer(talk.runtime.settings, talk.runtime.catalog, translator(talk.runtime))
    rendered = await talk.runtime.store.read(lambda: renderer.render(message))
    assert rendered.reply.sections[-1].buttons[0].label == button

import pytest

from bot.locales import Translator
from scheduler.reasons import Refusal


def refusal(action, *args, **kwargs):
    """The English words of the action's refusal, which must have Chinese ones too."""
    with pytest.raises(Refusal) as caught:
        action(*args, **kwargs)
    english, chinese = (Translator(lang, "UTC", 0).of(caught.value.reason) for lang in ("en", "zh"))
    assert chinese != english
    return english

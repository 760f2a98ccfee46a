import pytest

from bot.locales import Words
from scheduler.coded import Refusal


def refusal(action, *args, **kwargs):
    """The English words of the action's refusal, which must have Chinese ones too."""
    with pytest.raises(Refusal) as caught:
        action(*args, **kwargs)
    english, chinese = (Words(lang, "UTC", 0).of(caught.value.coded) for lang in ("en", "zh"))
    assert chinese != english
    return english

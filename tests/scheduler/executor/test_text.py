"""Placeholders, masking and capping, which need no process."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scheduler.executor.output import CappedBuffer, Masker
from scheduler.placeholders import fill, names


@pytest.mark.parametrize(
    ("text", "filled", "found"),
    [
        ("{item}/{名字}", "{out}/小明", {"item", "名字"}),
        ("{{item}} {{{out}}}", "{item} {/o}", {"out"}),
        ("${item} ${HOME}", "${item} ${HOME}", set()),
        ('{"a": 1} {} x{2,3} {3}', '{"a": 1} {} x{2,3} {3}', set()),
        ("{itme}", "{itme}", {"itme"}),
    ],
)
def test_placeholders_are_filled_in_one_pass(text, filled, found):
    assert fill(text, {"item": "{out}", "out": "/o", "名字": "小明"}) == filled
    assert names(text) == found


_letters = st.text("abc", max_size=8).map(str.encode)


@pytest.mark.slow
@settings(derandomize=True, max_examples=200, database=None, deadline=None)
@given(st.lists(_letters.filter(bool), min_size=1, max_size=3), st.lists(_letters, max_size=8))
def test_masking_does_not_depend_on_how_the_stream_is_split(secrets, chunks):
    masker = Masker(secrets)
    masked = b"".join(map(masker.feed, chunks)) + masker.feed(b"", last=True)
    assert masked == Masker(secrets).feed(b"".join(chunks), last=True)
    assert not any(secret in masked for secret in secrets)


def test_a_capped_stream_keeps_head_and_tail_and_counts_the_rest():
    capped = CappedBuffer(200)
    for chunk in (b"h" * 100, b"m" * 5000, b"m" * 7, b"t" * 36):
        capped.add(chunk)
    assert capped.kept() == b"h" * 100 + b"\n[cronbeat: 5007 bytes left out]\n" + b"t" * 36

"""Large and odd bodies: what is parsed of them, and that the rest costs no memory."""

import json
import random
import tracemalloc
from contextlib import suppress
from urllib.parse import parse_qsl

import pytest

from bot.web import parsing
from bot.web.parsing import JsonText, parse_form
from bot.web.webhooks import filters
from scheduler.config import Options
from scheduler.reasons import Refusal
from tests.bot.web.helpers import bearer, github, post, stored

JSON = {"Content-Type": "application/json"}
SIZE = 4 << 20
CROWDS = {
    "lists": b"[" + b"[]," * (SIZE // 3) + b"0]",
    "objects": b'{"a":[' + b"{}," * (SIZE // 3) + b"0]}",
    "keys": b"{" + b"".join(b'"%d":0,' % n for n in range(SIZE // 10)) + b'"":0}',
    "digits": b"1" * SIZE,
    "wide text": '{"a":"😀'.encode() + b"a" * SIZE + b'"}',
}


@pytest.mark.parametrize("name", CROWDS)
def test_what_no_filter_reads_is_not_built(name):
    JsonText(CROWDS[name], 64).with_keys({"ref"}, whole_list=False)  # loads the library
    tracemalloc.start()
    try:
        text = JsonText(CROWDS[name], 64)
        assert text.unless_other_keys({"items"}) is None
        assert not text.with_keys({"ref"}, whole_list=False)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < SIZE / 4


@pytest.mark.slow
async def test_large_payloads_are_still_taken_and_filtered(world, start_web):
    client = await start_web()
    await world.data("edit deploy hook_events=push.made hook_filter=ref=main,commits.by=b")
    rows = [{"n": n, "tags": [1, 2]} for n in range(150_000)]  # more than would ever be parsed
    for ref, status in [("other", 200), ("main", 202)]:
        payload = {"rows": rows, "action": "made", "ref": ref, "commits": [{"by": "a"}, {"by": "b"}]}
        body = json.dumps(payload).encode()
        got, answer = await post(client, github(world.secret, body) | JSON, body)
        assert got == status
    assert await stored(world, answer) == (None, body)


@pytest.mark.slow
async def test_a_large_body_is_refused_only_for_a_stated_cause(world, start_web):
    client = await start_web()
    headers = bearer(world.secret) | JSON
    assert (await post(client, headers, CROWDS["lists"]))[0] == 202
    await world.data("edit deploy hook_filter=a=1")
    for body, status, words in [
        (CROWDS["lists"], 413, "1,000,000"),
        (CROWDS["objects"], 413, "under a"),
        (b'{"items": [' + b"1," * SIZE + b"1]}", 413, "under items"),
        (b'{"items": [' + b'"abcdefgh",' * 200_000 + b"1]}", 413, "CRONBEAT_HOOK_ITEMS"),
        (b"[" * SIZE, 413, "1,000,000"),
        (b'{"b":' * SIZE, 422, "CRONBEAT_HOOK_DEPTH"),
        (CROWDS["keys"][:-1], 422, "not valid JSON"),
    ]:
        got, answer = await post(client, headers, body)
        assert got == status, answer
        assert words in answer["error"]
    assert len(await world.data("tasks")) == 1


def test_forms_are_read_as_urllib_reads_them_wherever_a_piece_ends(monkeypatch):
    monkeypatch.setattr(parsing, "_UNQUOTED_AT_ONCE", 5)
    chance = random.Random(1)
    for _ in range(3000):
        body = "".join(
            chance.choices(["%", "%41", "%2", "%25", "+", "=", "&", "a", "4"], k=chance.randrange(20))
        )
        expected = dict(parse_qsl(body, encoding="latin-1"))
        assert list(parse_form(body.encode()).values()) == [
            each.encode("latin-1") for each in expected.values()
        ]


def test_a_form_with_too_many_fields_is_not_read():
    assert parse_form(b"a=1&" * SIZE) is None


@pytest.mark.timeout(30)  # at this size, work that grows with the square of it takes minutes
def test_random_texts_neither_crash_nor_hang():
    pieces = ["[", "]", "{", "}", ",", ":", '"', "\\", "1", "-", "e", " ", "%", "&", "=", "\0", "密", "null"]
    pieces += ['"alerts":', '"status":', '"a":', '{"status":1},', '"\\ud800"']
    options = Options(hook_events=("*",), hook_filter=("a.0=*x*", "alerts.status=1"))
    chance = random.Random(2)
    parsed = 0
    for trial in range(3000):
        repeats = 600_000 if trial % 100 == 0 else 1
        head, middle, tail = ("".join(chance.choices(pieces, k=chance.randrange(3))) for _ in range(3))
        opening, closing = chance.choice([("", ""), ("[", "]"), ('{"alerts":[', "]}"), ('{"a":"', '"}')])
        body = (opening + head + middle * repeats + tail + closing).encode()
        parse_form(body)
        fields = None
        with suppress(ValueError, Refusal):
            fields = JsonText(body, 64).with_keys(filters.keys_read(options), whole_list=True)
            parsed += 1
        assert filters.why_ignored("", fields, options) in (None, "filter")
        assert isinstance(filters.alerts_id(fields, options), str)
    assert parsed > 100

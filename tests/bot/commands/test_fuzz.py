"""No message crashes a verb, or takes more time than its length explains."""

import random
import time

import pytest

from bot.commands import commands, lines, parser
from bot.commands.dispatch import LONGEST
from tests.bot.commands.client import ADMIN

# Far above the tens of milliseconds that a message takes, and below the seconds of a quadratic parser.
SLOW = 1.0
WORDS = "1 0 一 半 小时 到 until j T1 A1 all 1-9 tag= skill= @a:b --yes every 每 failed admin here after"
SIGNS = '* j* *a , 、 = a= a=「 a=" @ ``` - : # ² ٣'
PIECES = [*WORDS.split(), *SIGNS.split(), "\u0301\u0316", "\u200b", "\ud800", "\0", "\n", " "]


def timed(action, *arguments):
    start = time.thread_time()
    action(*arguments)
    return time.thread_time() - start


@pytest.fixture
def verbs(client):
    client.ok("add j 0 2 * * * copy")
    client.ok("run j")
    return sorted(commands().keys() - {"doctor"})  # it takes no words


def test_short_messages_of_odd_pieces(client, verbs):
    chance = random.Random(1)
    for verb in verbs:
        for _ in range(25):
            pieces = chance.choices(PIECES, k=chance.randint(0, 5))
            text = f"{verb} {chance.choice(['j ', 'T1 ', ''])}{chance.choice([' ', '']).join(pieces)}"
            assert client.reply(text, ADMIN).text, text


@pytest.mark.slow
def test_the_longest_messages_of_one_repeated_piece(client, verbs):
    chance = random.Random(2)
    for verb in verbs:
        for piece in ["1", "j ", *(each + chance.choice([" ", ""]) for each in chance.sample(PIECES, 3))]:
            text = f"{verb} {chance.choice(['j ', 'T1 ', ''])}{piece * LONGEST}"[:LONGEST]
            assert timed(client.reply, text, ADMIN) < SLOW, text[:30]


@pytest.mark.slow
def test_the_parser_on_ten_times_the_longest_message():
    for piece in PIECES:
        for start in ("x ", "x a="):
            assert timed(parser.from_text, start + f"{piece}" * (10 * LONGEST // len(piece))) < SLOW, piece
    for piece in (" a=「", ' a="x"y', " a=b"):
        assert timed(parser.from_text, "x" + piece * 2 * LONGEST + "」" + " " * LONGEST + "x") < SLOW, piece


def test_splitting_the_longest_messages_into_lines(client):
    for line in ("\n", "list\n", "a=「\n", "run x\n", "add \n"):
        text = ("add j manual remind text=hi\n" + line * LONGEST)[:LONGEST]
        assert timed(lines.split, text, lambda word: False) < SLOW, line


def test_pause_with_a_message_of_digits(client):
    assert timed(client.refusal, "pause " + "1" * 19_900) < SLOW

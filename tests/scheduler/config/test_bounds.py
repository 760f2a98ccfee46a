"""No file and no value makes the parsers crash, or take time out of proportion to its size."""

import random
import re
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from bot import envfile
from scheduler.config import patterns, read_catalog
from scheduler.config.steps import unfilled
from scheduler.reasons import Refusal
from tests.refusals import refusal

SLOW_PATTERN, SLOW_VALUE = "(a|aa|a?a)+", "a" * 200 + "!"
PIECES = [*"\"'\\ \n\t#=.,[]{}$/-ac1“”‘＂＃＝中", '\\"', '"""', "'''", "a.", "sh ", "export ", "${", "\\\\"]
TOML_PLACES = [
    "@",
    'a = "@',
    'a = """@',
    "[skills.s]\nparams = { t = '' }\nsteps = [{ run = '''@''' }]",
    "[skills.s]\nparams = { t = '' }\nsteps = [{ run = ['sh', '''-@'''] }]",
    "[skills.s]\nsteps = [{ http = '''https://@''' }]",
    "[skills.s]\nsource = { dir = '''@''' }",
    "[defaults]\nalert_urls = '''@'''",
    "[defaults]\nhook_filter = '''@'''",
]


@contextmanager
def linear_time():
    """These inputs take hundredths of a second in linear time, and many seconds in quadratic time."""
    began = time.thread_time()
    with suppress(Refusal):
        yield
    assert time.thread_time() - began < 2


def load(text):
    catalog = read_catalog(text, home=Path("/home"), tz="UTC")
    for skill in catalog.skills.values():
        assert set(skill.params_in_code) <= skill.params.keys()
        list(unfilled(skill))
    return catalog


def repetitive_text(chance, length=40_000):
    unit = "".join(chance.choices(PIECES, k=chance.randint(1, 3)))
    return chance.choice(PIECES) + unit * (length // len(unit)) + chance.choice(PIECES)


@pytest.mark.slow
@pytest.mark.parametrize(
    "text",
    [
        'a = "' + '\\"' * 40_000,
        'a = """' + '\\"""\n' * 20_000,
        "a." * 40_000 + "a = 1",
        "a。" * 40_000 + "a = 1",
        "[skills.s]\nsteps = [{ run = ['sh', '-" + "c" * 60_000 + "1'] }]",
        "[skills.s]\nsteps = [{ run = [" + "'sh', " * 20_000 + "] }]",
        "[skills.s]\nsteps = [{ http = 'http://h', json = " + "{ a = " * 280 + "1" + " }" * 280 + " }]",
    ],
    ids=range(7),
)
def test_known_hard_toml_is_quick(text):
    with linear_time():
        load(text)


@pytest.mark.parametrize("seed", range(3))
def test_repetitive_files_are_quick_and_never_crash(tmp_path, seed):
    chance = random.Random(seed)
    for place in TOML_PLACES * 2:
        with linear_time():
            load(place.replace("@", repetitive_text(chance)))
    for start in ("", "A=", 'A="', "A=“", "A=x") * 2:
        (tmp_path / ".env").write_text(start + repetitive_text(chance))
        with linear_time():
            envfile.read(tmp_path / ".env")


def test_a_long_run_of_spaces_in_env_is_read_like_a_short_one(tmp_path):
    gap, path = " " * 100_000, tmp_path / ".env"
    path.write_text(f"{gap}A=1{gap}\nB=2{gap}# note\n# a{gap}b\n")
    with linear_time():
        values = {key: each.value for key, each in envfile.read(path).items()}
    assert values == {"A": "1", "B": "2"}
    path.write_text(f"A=x{gap}y # note\nexport{gap}b.c{gap}={gap}'x{gap}y'\nD=it's{gap}\\\nE={gap}# note\n")
    with linear_time():
        values = {key: each.value for key, each in envfile.read(path).items()}
    assert values == {"A": f"x{gap}y", "b.c": f"x{gap}y", "D": f"it's{gap}\\", "E": ""}


def catalog_with(pattern):
    return load(f"[skills.s]\nparams = {{ t = {{ pattern = '{pattern}' }} }}\nsteps = [{{ say = 'x' }}]")


def test_a_pattern_that_backtracks_is_answered_or_refused():
    message = refusal(catalog_with("([a-z0-9]+-?)+").snapshot, "s", {"t": "a" * 40 + "!"})
    assert "([a-z0-9]+-?)+" in message


def test_a_slow_pattern_is_stopped_once_and_lets_other_threads_run(monkeypatch):
    monkeypatch.setattr(patterns, "_results", {})
    catalog, params, messages = catalog_with(SLOW_PATTERN), {"t": SLOW_VALUE}, []
    assert not catalog.patterns_checked("s", params)
    thread = threading.Thread(target=lambda: messages.append(refusal(catalog.snapshot, "s", params)))
    thread.start()
    turns = 0
    while thread.is_alive():
        thread.join(0.001)
        turns += 1

    assert "was stopped after 0.5" in messages[0]
    assert turns > 20
    assert catalog.patterns_checked("s", params)
    monkeypatch.setattr(patterns, "_run", None)
    assert refusal(catalog.snapshot, "s", params) == messages[0]


def test_patterns_count_as_checked_when_a_snapshot_would_run_none(monkeypatch):
    monkeypatch.setattr(patterns, "_results", {})
    catalog = catalog_with("[a-z]+")
    assert catalog.patterns_checked("unknown", {"t": "x"})
    assert catalog.patterns_checked("remind", {"text": "x"})
    assert catalog.patterns_checked("s", {"t": ["not text"]})
    assert not catalog.patterns_checked("s", {"t": "x"})
    catalog.snapshot("s", {"t": "x"})
    assert catalog.patterns_checked("s", {"t": "x"})


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_patterns_mean_what_they_mean_to_python():
    chance = random.Random(2)
    pieces = [*"ae{}[]()|*+?^-,1中", "{e}", "{1,2}", "{,2}", "{}", r"\{", r"\w", r"\d", r"\N{DIGIT ONE}"]
    compared = 0
    for _ in range(1500):
        pattern = "".join(chance.choices(pieces, k=chance.randint(1, 5)))
        with suppress(re.error):
            compiled = re.compile(pattern)
            for text in ("a", "e", "aa", "1", "中", "a{e}", "a{}", pattern):
                assert patterns.matches(pattern, text) == bool(compiled.fullmatch(text)), (pattern, text)
            compared += 1
    assert compared > 500

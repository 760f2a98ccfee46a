import codecs
import random
import tomllib

import pytest

from bot.locales import Translator
from scheduler.config import encoding_warnings, read_text
from scheduler.config.files import MAX_BYTES, decode_file
from scheduler.config.toml import read_toml
from tests.refusals import refusal

CLEAN = """\
# 站会，别改
[jobs."站会"]
schedule = "0 9 * * 1-5"
params = { text = "他说：“开会”，好", n = 3 }
backoff = ["1m", "5m"]
"""


@pytest.mark.parametrize(
    "raw",
    [
        codecs.BOM_UTF8 + CLEAN.encode(),
        CLEAN.replace("\n", "\r\n").encode("gbk"),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        CLEAN.encode("utf-16-le"),
        CLEAN.encode("utf-16-be"),
    ],
)
def test_any_editor_saves_the_same_text(tmp_path, raw):
    (tmp_path / "file").write_bytes(raw)
    assert read_text(tmp_path / "file") == CLEAN


@pytest.mark.parametrize(
    ("clean", "typed"),
    [
        ('[jobs."站会"]', "[jobs.站会]"),
        ('[jobs."站会"]', "【jobs。站会】"),
        ('schedule = "0 9 * * 1-5"', "schedule　＝\xa0“0 9 * * 1-5”  ＃ 每天"),
        ('"0 9 * * 1-5"', "‘0 9 * * 1-5’"),
        ('"0 9 * * 1-5"', '"0 9 * * 1-5”'),
        (", n = 3 }", "，ｎ = ３ ｝"),
        ('["1m", "5m"]', "［“1m”、“5m”］"),
        (CLEAN, f"```toml\n{CLEAN}```\n"),
    ],
)
def test_an_input_method_s_signs_are_mended_but_never_inside_a_string(clean, typed):
    assert read_toml(CLEAN.replace(clean, typed), "f") == tomllib.loads(CLEAN)


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("a = 1\ntimeout = 5m", "f, line 2: this is not valid TOML"),
        ('a = 1\n\nb = "s3cret', "f, line 3: this is not valid TOML"),
        ('dir = "C:\\Users\\me"', "line 1: in double quotes a backslash"),
        ("[a]\n[b]\n[a]\n", "line 3: this key or table is already written"),
        ("a = " + "[" * 5000, "not valid TOML"),
        ("a = " + "9" * 5000, "not valid TOML"),
    ],
    ids=range(6),
)
def test_broken_toml_names_its_line_and_does_not_repeat_it(text, says):
    message = refusal(read_toml, text, "f")
    assert says in message
    assert "s3cret" not in message


def test_files_that_are_not_text(tmp_path):
    assert read_text(tmp_path / "missing") == ""
    assert "cannot be read" in refusal(read_text, tmp_path)
    (tmp_path / "latin").write_bytes(b"a=1\nb=caf\xe9\n")
    assert "line 2: this is not UTF-8" in refusal(read_text, tmp_path / "latin")
    (tmp_path / "big").write_bytes(b"#" * (MAX_BYTES + 1))
    assert "larger than 4 MB" in refusal(read_text, tmp_path / "big")


SHORT_FILES = [
    "A={}",
    "# {}\n",
    "WECOM_BOT_NAME={}\n",
    "[jobs.{}]\n",
    "0 2 * * * /srv/{}.sh\n",
    "A=“{}”，＃！",
]
COMMON = "点估没下正核把各表或数起这个技能备份站会告警重试提醒每天客户报小助手"


@pytest.mark.parametrize(
    ("codec", "name"),
    [
        ("utf-8", "UTF-8"),
        ("utf-8-sig", "UTF-8"),
        ("gbk", "GBK"),
        ("utf-16", "UTF-16"),
        ("utf-16-le", "UTF-16"),
        ("utf-16-be", "UTF-16"),
    ],
)
def test_short_files_are_read_right_and_their_encoding_is_named(codec, name):
    chance = random.Random(1)
    for _ in range(300):
        text = chance.choice(SHORT_FILES).format("".join(chance.choices(COMMON, k=chance.randint(1, 5))))
        raw = text.encode(codec)
        if codec == "gbk" and "\ufffd" not in raw.decode(errors="replace"):
            continue  # these bytes are also valid UTF-8, which comes first
        found = decode_file(raw, "f")
        assert (found.text, found.encoding) == (text, name)


@pytest.mark.parametrize("text", ["#\n", "A=1\n", "A=😀😀", "A=±§¶×÷", "X=\x1b[0m\x07", "# coding: gbk\nA=é"])
def test_utf_8_is_never_taken_for_anything_else(text):
    assert decode_file(text.encode(), "f") == (text, "utf_8")


def test_the_owner_is_told_of_a_file_that_is_not_utf_8(tmp_path):
    (tmp_path / ".env").write_text("A=é")
    assert encoding_warnings(tmp_path) == []
    (tmp_path / "cronbeat.toml").write_bytes('dir = "résumés"\n'.encode("cp1252"))
    (tmp_path / ".env").write_bytes("A=1".encode("utf-16"))
    toml, env = map(Translator("en", "UTC", 0).of, encoding_warnings(tmp_path))
    assert "cronbeat.toml is not UTF-8, and was read as GBK" in toml
    assert ".env is not UTF-8, and was read as UTF-16" in env

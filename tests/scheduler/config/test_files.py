import codecs
import tomllib

import pytest

from scheduler.config import read_text
from scheduler.config.files import MAX_BYTES, read_toml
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

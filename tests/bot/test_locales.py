"""Both catalogues are complete, and hold every code that the source names."""

import re
from pathlib import Path
from string import Formatter

from bot.locales import FOLDER, catalogue
from bot.runtime import PARTS

ROOT = Path(__file__).parents[2]
AREAS = {path.stem for path in FOLDER.glob("*.toml")}
TEXTS = {f"{area}.{key}": texts for area in AREAS for key, texts in catalogue(area).items()}
SOURCE = "\n".join(
    path.read_text(encoding="utf-8")
    for floor in ("bot", "scheduler", "storage")
    for path in (ROOT / floor).rglob("*")
    if path.suffix in (".py", ".html")
)


def names(text):
    return {name for _, name, _, _ in Formatter().parse(text) if name}


def test_every_text_has_both_languages_with_the_same_values():
    for code, texts in TEXTS.items():
        assert texts.keys() == {"en", "zh"}, code
        assert names(texts["en"]) == names(texts["zh"]), code
        if re.search(r"[a-z]{3} [a-z]{3}", re.sub(r"\{.*?\}", "", texts["en"])):
            assert re.search(r"[\u4e00-\u9fff]", texts["zh"]), code


def test_every_code_in_the_source_has_a_text():
    calls = r"""(?:Refusal|make_reason|tr|Failed|\bt)\(\s*["'](\w+\.\w*[a-z])["']"""
    used = set(re.findall(calls, SOURCE))
    assert len(used) > 300
    assert not used - TEXTS.keys()


def test_every_background_part_has_a_name_in_status_and_on_the_dashboard():
    codes = {code for part in PARTS for code in (f"service.part_{part}", f"web_system.{part}")}
    assert codes - TEXTS.keys() == set()


def test_the_dashboards_own_wording_replaces_a_text_and_needs_no_other_values():
    for code, texts in catalogue("web_wording").items():
        assert names(texts["en"]) <= names(TEXTS[code]["en"]), code


def test_chinese_texts_give_the_alert_commands_as_the_chinese_manual_does():
    for code, texts in TEXTS.items():
        assert not re.search(r"告警 (here|off|test)", texts["zh"]), code

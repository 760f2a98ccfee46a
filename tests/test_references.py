"""The reference pages and `.env.example` name what the code has, with its defaults."""

import re
from pathlib import Path

import pytest

from bot.cli.program import app
from bot.commands import commands
from bot.locales import Translator, catalogue
from bot.settings import VARIABLES, Settings, load
from scheduler import fields as f
from scheduler.config import Options, read_catalog
from scheduler.config.steps import COMMON_KEYS, STEP_KEYS
from scheduler.config.tables import JobTable, SkillTable, SourceTable
from scheduler.executor.supervisor.run_attempt import STEP_FUNCTIONS
from scheduler.lifecycle.admit import POLICIES
from storage.migrations import TABLES
from storage.states import Trigger

ROOT = Path(__file__).parent.parent


def rows(page, heading=""):
    """A table's first column, to its second."""
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    if heading:
        text = text.split(f"## {heading}\n")[1].split("\n## ")[0]
    return {key: cell.strip() for key, cell in re.findall(r"(?m)^\| `(\w+)` \|([^|]*)\|", text)}


def defaults_of(cls, table):
    """Those that the table gives as a value and not in words."""
    values = {key: cell.strip("`") for key, cell in table.items() if cell.startswith("`")}
    return f.read_keys(cls, values), {key: getattr(cls, key) for key in values}


def test_commands():
    text = (ROOT / "docs/commands.md").read_text(encoding="utf-8").replace("\\|", "|")
    documented = re.findall(r"(?m)^\| `(.+?)` \| (\w+) \| (admin|member|anyone) \|", text)
    usage = {verb: Translator("en", "UTC", 0)(row.help).splitlines()[0] for verb, row in commands().items()}
    assert set(documented) == {(usage[verb], row.name("zh"), row.who) for verb, row in commands().items()}
    own = {each.name for each in [*app.registered_commands, *app.registered_groups]} - usage.keys()
    assert own <= set(re.findall(r"`cronbeat (\w+)", text))


def test_options():
    table = rows("options.md")
    assert table.keys() == f.readers(Options).keys()
    documented, real = defaults_of(Options, table)
    assert documented == real


def test_settings():
    table = rows("settings.md")
    assert table.keys() == VARIABLES.keys()
    documented, real = defaults_of(Settings, {VARIABLES[key]: cell for key, cell in table.items()})
    assert documented == real


def test_env_example_lists_every_setting_with_its_default(tmp_path):
    environ = {"CRONBEAT_HOME": str(tmp_path)}
    bare = load(environ)
    example = (ROOT / ".env.example").read_text(encoding="utf-8")
    (tmp_path / ".env").write_text(re.sub(r"(?m)^#(?=\w+=)", "", example), encoding="utf-8")
    full = load(environ)
    assert full.environ.keys() - environ == VARIABLES.keys()
    assert vars(full) | {"environ": None} == vars(bare) | {"environ": None}


@pytest.mark.parametrize(
    ("heading", "cls"),
    [("A skill's keys", SkillTable), ("Sources", SourceTable), ("Jobs in the file", JobTable)],
)
def test_keys_of_the_file(heading, cls):
    assert rows("skills.md", heading).keys() == f.readers(cls).keys()


def test_keys_of_a_pipelines_steps():
    text = (ROOT / "docs/pipelines.md").read_text(encoding="utf-8")
    keys = re.findall(r"`(\w+)`", " ".join(re.findall(r"(?m)^\| (`[^|]*) \|", text)))
    assert {*COMMON_KEYS, *STEP_KEYS["ask"]} <= set(keys)


def test_built_in_skills(tmp_path):
    documented = {
        name: re.findall(r"\w+", cell) for name, cell in rows("skills.md", "Built-in skills").items()
    }
    skills = read_catalog("", home=tmp_path, tz="UTC").skills
    assert documented == {name: list(skill.params) for name, skill in skills.items()}


@pytest.mark.parametrize("page", ["skills.md", "pipelines.md", "options.md"])
def test_examples_load(page, tmp_path):
    text = "".join(re.findall(r"(?s)```toml\n(.*?)```", (ROOT / "docs" / page).read_text(encoding="utf-8")))
    assert read_catalog(text, home=tmp_path, tz="UTC").jobs


def test_the_architecture_lists_every_table():
    text = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    section = text.split("## Tables\n")[1].split("\n## ")[0]
    first_column = " ".join(re.findall(r"(?m)^\|([^|]*)\|", section))
    assert set(re.findall(r"`(\w+)`", first_column)) == {table._meta.table_name for table in TABLES}


def test_the_source_files_that_the_docs_name_exist():
    pages = [ROOT / "CONTRIBUTING.md", *ROOT.glob("docs/*.md")]
    text = "".join(page.read_text(encoding="utf-8") for page in pages)
    named = re.findall(r"`((?:bot|scheduler|storage|tests)/[a-z_/]+(?:\.py|\.toml)?)`", text)
    assert named
    assert [path for path in named if not (ROOT / path).exists()] == []


@pytest.mark.parametrize("trigger", Trigger)
def test_a_trigger_has_its_policy_and_its_wording(trigger):
    assert trigger in POLICIES
    assert f"by_{trigger}" in catalogue("why")


def test_each_kind_of_step_that_can_be_written_can_be_run(tmp_path):
    built_in = read_catalog("", home=tmp_path, tz="UTC").skills.values()
    assert (
        STEP_KEYS.keys() | {step.kind for skill in built_in for step in skill.steps} == STEP_FUNCTIONS.keys()
    )

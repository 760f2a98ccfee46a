"""Reads and checks `cronbeat.toml`: skills, their options, and the jobs kept in the file."""

from scheduler.skills.catalog import Catalog
from scheduler.skills.files import read_text
from scheduler.skills.model import Declared, Recipe, Skill, Source, Stage, Step
from scheduler.skills.names import check_name
from scheduler.skills.options import Options
from scheduler.skills.reader import FILE, read_catalog
from scheduler.skills.stored import dump_recipe, load_recipe

__all__ = [
    "FILE",
    "Catalog",
    "Declared",
    "Options",
    "Recipe",
    "Skill",
    "Source",
    "Stage",
    "Step",
    "check_name",
    "dump_recipe",
    "load_recipe",
    "read_catalog",
    "read_text",
]

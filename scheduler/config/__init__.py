"""Reads and checks `cronbeat.toml`: skills, their options, and the jobs kept in the file.

reader.py     reads the whole file; skills.py and steps.py read its parts, and tables.py has their keys
catalog.py    the result, which binds a skill to a job's parameters and options
model.py      skills and steps, once read; options.py has the options, and builtin.py the built-in skills
"""

from scheduler.config.builtin import MONITOR
from scheduler.config.catalog import Catalog
from scheduler.config.files import FILE, encoding_warnings, read_text
from scheduler.config.model import Declared, Skill, Source, Step, TaskSnapshot
from scheduler.config.names import check_name
from scheduler.config.options import Options
from scheduler.config.reader import read_catalog
from scheduler.config.stored import dump_snapshot, load_snapshot

__all__ = [
    "FILE",
    "MONITOR",
    "Catalog",
    "Declared",
    "Options",
    "Skill",
    "Source",
    "Step",
    "TaskSnapshot",
    "check_name",
    "dump_snapshot",
    "encoding_warnings",
    "load_snapshot",
    "read_catalog",
    "read_text",
]

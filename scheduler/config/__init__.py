"""Reads and checks `cronbeat.toml`: skills, their options, and the jobs kept in the file."""

from scheduler.config.builtin import MONITOR
from scheduler.config.catalog import Catalog
from scheduler.config.files import FILE, encoding_warnings, read_text
from scheduler.config.model import Declared, Skill, Source, Stage, Step, TaskSnapshot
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
    "Stage",
    "Step",
    "TaskSnapshot",
    "check_name",
    "dump_snapshot",
    "encoding_warnings",
    "load_snapshot",
    "read_catalog",
    "read_text",
]

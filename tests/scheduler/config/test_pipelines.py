"""Mistakes in a pipeline's keys: each refusal names the key, and the way out."""

from pathlib import Path

import pytest

from scheduler.config import read_catalog
from tests.refusals import refusal


def read(text):
    return read_catalog(text, home=Path("/home"), tz="UTC")


@pytest.mark.parametrize(
    ("step", "key", "way_out"),
    [
        ('run = "a", name = " "', ".name", "empty"),
        (f'run = "a", name = "{"x" * 65}"', ".name", "64"),
        ('run = "a", checkpoint = "maybe"', ".checkpoint", "true"),
        ('run = "a", chekpoint = true', "", "checkpoint"),
        ('run = "a", uses = "two gpus"', ".uses", "letters"),
        ('run = "a", uses = ["gpu", "tape"]', ".uses", "text"),
        ('run = "a", timeout = "soon"', ".timeout", "with a unit"),
        ('run = "a", heartbeat_timeout = "soon"', ".heartbeat_timeout", "with a unit"),
        ('run = "a", backoff = ["soon"]', ".backoff", "with a unit"),
        ('run = "a", retries = -1', ".retries", "0"),
        ('run = "a", show = "{item}"', "", "show"),
        ('run = ["sh", "-c", "ls {work}"]', ".run", "CRONBEAT_WORK"),
        ('ask = ""', ".ask", "empty"),
        ('ask = "Publish {nmae}?"', ".ask", "name"),
        ('ask = "Go?", optional = true', "", "optional"),
        ('ask = "Go?", uses = "gpu"', "", "the step that does the work"),
        ('say = "Hi", uses = "gpu"', "", "the step that does the work"),
        ('ask = "Go?", who = ["Ann"]', ".who", "feishu:"),
        ('ask = "Go?", who = []', ".who", "remove who"),
        ('ask = "Go?", timeout = "1h"', "", "wait ="),
        ('run = "a", uses = ["gpu"]', ".uses", "a step of its own"),
        ('run = "a", table = true', "", "a key of send steps"),
        ('ask = "Go?", wait = "0"', ".wait", "0"),
        ('ask = "Go?", wait = "for ever"', ".wait", "with a unit"),
        ('ask = "Go?", show = "/etc/hostname"', ".show", "{work}"),
        ('ask = "Go?", show = "{out}/a.png"', ".show", "output"),
        ('ask = "Go?", show = "{wrok}/a.png"', ".show", "work"),
    ],
)
def test_a_mistake_in_a_step(step, key, way_out):
    text = refusal(read, f'[skills.s]\nsteps = [{{ run = "first" }}, {{ {step} }}]')
    assert f"skills.s.steps[2]{key}" in text
    assert way_out in text.partition(f"steps[2]{key}")[2]


@pytest.mark.parametrize(
    ("toml", "key", "way_out"),
    [
        ('resources = { gpu = "many" }', "resources.gpu", "number"),
        ("resources = { gpu = -1 }", "resources.gpu", "0"),
        ('resources = { "my gpu" = 1 }', "resources.my gpu", "letters"),
        ("resources = { gpu = 1, GPU = 2 }", "GPU", "case"),
        ('resources = ["gpu"]', "resources", "table"),
        ("resource = { gpu = 1 }", "resource", "resources"),
        ('skills.s = { uses = "gpu", steps = [{ run = "a", uses = "tape" }] }', "steps[1].uses", "Move uses"),
    ],
)
def test_a_mistake_in_the_resources(toml, key, way_out):
    text = refusal(read, toml)
    assert way_out in text.partition(key)[2], text


@pytest.mark.parametrize(
    ("in_skill", "in_job", "way_out"),
    [
        ('archive = "originals"', "", "source = { archive = … }"),
        ("checkpoint = true", "", "steps = [{ … }]"),
        ('wait = "1d"', "", "steps = [{ … }]"),
        ("", 'uses = "gpu"', "under [skills.NAME]"),
        ("", 'exclude = ["drafts"]', "source = { exclude = … }"),
    ],
)
def test_a_key_in_the_wrong_table_is_told_where_it_belongs(in_skill, in_job, way_out):
    skill = f'[skills.s]\nsteps = [{{ run = "a" }}]\n{in_skill}'
    text = refusal(read, f'{skill}\n[jobs.j]\nschedule = "manual"\nskill = "s"\n{in_job}')
    assert ("skills.s" if in_skill else "jobs.j") in text
    assert way_out in text

"""The small forms of a job's page, for the verbs that take more than the job's name."""

from collections.abc import Callable
from dataclasses import replace

from bot.locales import Translator
from bot.rendering.buttons import button
from bot.reply import Field, Form, Reply, Section
from bot.web.base import HttpRefusal, job_named
from bot.web.dashboard import job_fields
from bot.web.dashboard.pages.request import PageRequest, Values
from scheduler.config import Catalog
from storage.models import Job


def _words(tr: Translator, key: str, *, required: bool = True) -> Field:
    """Return a field for a phrase. Its choices are only examples, which one press fills in."""
    examples = tr(f"web_actions.{key}_examples").split("|")
    return Field(key, tr(f"web_actions.{key}"), "words", examples, required=required)


def _word(tr: Translator, key: str, default: str = "", *, required: bool = True) -> Field:
    return Field(key, tr(f"web_actions.{key}"), "word", default=default, required=required)


def _pair(tr: Translator, key: str, hint: str = "") -> Field:
    return Field(key, tr(f"web_actions.{key}"), hint=hint)


def _for_new_tasks(job: Job, catalog: Catalog, tr: Translator) -> list[Field]:
    """Return the job's parameters, where an empty one keeps the job's value, and a line for options."""
    skill = catalog.find(job.skill)
    params = job_fields.param_fields(skill, job.params) if skill else []
    options = Field("options", tr("web_actions.options"), "word", hint="limit=3 dedupe=false")
    return [
        *(replace(each, default="", hint=each.default or each.hint, required=False) for each in params),
        options,
    ]


def _run(job: Job, catalog: Catalog, tr: Translator) -> list[Field]:
    fields = _for_new_tasks(job, catalog, tr)
    if any(field.key == "date" for field in fields):
        return fields
    return [*fields[:-1], _pair(tr, "date", tr("web_actions.date_hint")), fields[-1]]


def _backfill(job: Job, catalog: Catalog, tr: Translator) -> list[Field]:
    redo = Field("redo", tr("web_actions.redo"), choices=job_fields.YES_OR_NO, hint="false")
    return [_words(tr, "days"), redo, *_for_new_tasks(job, catalog, tr)]


def _plan(job: Job, catalog: Catalog, tr: Translator) -> list[Field]:
    hints = {"avg": "2m", "count": "100", "window": "3h", "concurrency": "2"}
    return [_pair(tr, key, hint) for key, hint in hints.items()]


_FIELDS: dict[str, Callable[[Job, Catalog, Translator], list[Field]]] = {
    "run": _run,
    "try": lambda job, catalog, tr: [_word(tr, "items", "3"), *_for_new_tasks(job, catalog, tr)],
    "backfill": _backfill,
    "skip": lambda job, catalog, tr: [_word(tr, "times", "1")],
    "pause": lambda job, catalog, tr: [_words(tr, "period")],
    "mute": lambda job, catalog, tr: [_words(tr, "period")],
    "rename": lambda job, catalog, tr: [_word(tr, "new_name", job.name)],
    "plan": _plan,
    "why": lambda job, catalog, tr: [_word(tr, "file", required=False)],
}


def verbs_for(job: Job, catalog: Catalog) -> list[str]:
    """Return the verbs whose forms make sense for a job."""
    skill = catalog.find(job.skill)
    left_out = set()
    if job.is_monitor or not skill:
        left_out |= {"run", "try", "backfill", "plan"}
    if not skill or not skill.source:
        left_out.add("why")  # its form asks about a file. The plain verb has a button
    if job.origin != "chat":
        left_out.add("rename")
    return [verb for verb in _FIELDS if verb not in left_out]


def read(request: PageRequest) -> Values:
    job, verb, tr = job_named(request.arguments["job"]), request.arguments["verb"], request.tr
    if verb not in _FIELDS:
        raise HttpRefusal(404, "http.not_found")
    press = button(tr, verb, job.name)
    form = Form(press.command, _FIELDS[verb](job, request.runtime.catalog, tr), press.label)
    about = Section(tr(f"web_actions.about_{verb}"))
    return {"reply": Reply(f"{press.label} {job.name}", [about], form=form)}

"""Jobs as JSON: what `export` writes and `import` reads back, and the way in for OpenClaw's lists."""

import json
import re
from collections.abc import Mapping
from typing import Any

from bot.cli.transfer import openclaw
from bot.cli.transfer.imported import ImportedJob, SecretVariables, job_name
from scheduler import fields as f
from scheduler.config import Catalog
from scheduler.config.options import ONLY_IN_THE_FILE, check_written
from scheduler.definitions import options_of, schedule_of
from scheduler.reasons import Reason, Refusal, make_reason
from storage.models import Job

VERSION = 1
# A line that opens JSON, unlike a log line such as `[plugins] loaded`. With a `//` comment, it is not valid.
_OPENING = re.compile(r"(?m)^[ \t]*+(?=\{|\[[ \t]*+[{\]\r\n]|//)")


def exported(job: Job, catalog: Catalog, now: float) -> dict[str, Any]:
    """Return a job as `export` writes it, without its secrets."""
    try:
        schedule = schedule_of(job, catalog).portable()  # "tomorrow" must not move with the day of the import
    except Refusal:
        schedule = job.schedule
    return {
        "name": job.name,
        "schedule": schedule,
        "tz": options_of(job, catalog).tz,
        "skill": job.skill,
        "params": job.params,
        "options": {key: value for key, value in job.options.items() if key not in ONLY_IN_THE_FILE},
        "chats": job.chats,
        "paused": job.pause_ends(now) is not None,
    }


def looks_like_json(text: str) -> bool:
    """Tell whether a text opens as JSON does, or has a list of jobs in JSON after other lines."""
    lines = (line.strip() for line in text.split("\n"))
    first = next((line for line in lines if line and not line.startswith(("```", "//"))), "")
    if first.startswith(("{", "[")):
        return True
    opening = _OPENING.search(text)
    return opening is not None and re.search(r'"(jobs|schedule)":', text[opening.end() :]) is not None


def _decode(text: str, file: str) -> Any:
    """Return the one JSON document in a text, passing over the lines before and after it.

    Those are a chat's code fences, or what OpenClaw's plugins log to standard output.
    """
    opening = _OPENING.search(text)
    start = opening.end() if opening else 0
    try:
        document, end = json.JSONDecoder().raw_decode(text, start)
        if _OPENING.search(text, end) or text[end:].partition("\n")[0].strip():  # it may hold more jobs
            raise json.JSONDecodeError("Extra data", text, len(text) - len(text[end:].lstrip()))
    except (ValueError, RecursionError) as error:
        raise Refusal("transfer.bad_json", file=file, line=getattr(error, "lineno", 1)) from None
    return document


def read(
    text: str, file: str, catalog: Catalog, *, tz: str, now: float, secrets: SecretVariables
) -> tuple[list[ImportedJob], list[Reason]]:
    """Return the jobs of a JSON list, ours or OpenClaw's, and the warnings about the list as a whole."""
    document = _decode(text, file)
    if isinstance(document, list):
        document = {"jobs": document}
    if not isinstance(document, dict) or not isinstance(document.get("jobs"), list):
        raise Refusal("transfer.no_jobs", file=file)
    if document.get("cronbeat", VERSION) != VERSION:
        raise Refusal("transfer.newer", file=file)
    jobs = []
    for at, source in enumerate(document["jobs"], 1):
        job = ImportedJob(at, "")
        jobs.append(job)
        try:
            if "prompt" in source and "payload" not in source:
                job.name, job.why = job_name(str(source.get("name", ""))), make_reason("transfer.hermes")
            elif "skill" in source:
                _read_ours(job, source, catalog)
            else:
                preview = (document.get("deliveryPreviews") or {}).get(source.get("id"), {})
                openclaw.read(job, source, preview, tz=tz, now=now, secrets=secrets)
        except Refusal as refusal:
            job.why = refusal.reason
        except KeyError as error:
            job.why = make_reason("field.missing_key", key=error.args[0])
        except (TypeError, ValueError, AttributeError, ArithmeticError, OSError):
            job.why = make_reason("transfer.odd_job")
    return jobs, [_more_pages(document)] if document.get("hasMore") else []


def _more_pages(document: Mapping[str, Any]) -> Reason:
    """Return the warning for one page of OpenClaw's list, with the command that imports the next."""
    count, offset = len(document["jobs"]), document.get("nextOffset")
    params = json.dumps({"includeDisabled": True, "offset": offset if isinstance(offset, int) else count})
    command = f"openclaw gateway call cron.list --params '{params}' --json | cronbeat import -"
    return make_reason("transfer.more_pages", n=count, command=command)


def _read_ours(job: ImportedJob, source: Mapping[str, Any], catalog: Catalog) -> None:
    job.name, job.keeps_name = f.text(source["name"]), True
    job.schedule, job.skill = f.text(source["schedule"]), f.text(source["skill"])
    job.params = f.mapping(source.get("params", {}))
    job.options = check_written(source.get("options", {}))
    job.chats = list(f.several(f.text)(source.get("chats", [])))
    job.enabled = not f.flag(source.get("paused", 0))
    if secret := ONLY_IN_THE_FILE & job.options.keys():
        raise Refusal("skill.only_in_the_file", key=min(secret))
    if job.skill == "monitor":
        raise Refusal("transfer.monitor", name=job.name)
    if source.get("tz") and source["tz"] != catalog.options(job.skill, job.options).tz:
        job.options["tz"] = f.zone(source["tz"])

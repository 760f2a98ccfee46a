"""Jobs as JSON: what `export` writes and `import` reads back, and the way in for OpenClaw's lists."""

import json
from collections.abc import Mapping
from typing import Any

from bot.cli.transfer import openclaw
from bot.cli.transfer.entry import Entry, Vault
from scheduler import fields as f
from scheduler.config import Catalog
from scheduler.config.options import ONLY_IN_THE_FILE, check_written
from scheduler.definitions import options_of, schedule_of
from scheduler.reasons import Refusal, make_reason
from storage.models import Job

VERSION = 1


def written(job: Job, catalog: Catalog, now: float) -> dict[str, Any]:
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


def read(text: str, file: str, catalog: Catalog, *, tz: str, now: float, vault: Vault) -> list[Entry]:
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise Refusal("transfer.bad_json", file=file, line=getattr(error, "lineno", 1)) from None
    document = {"jobs": document} if isinstance(document, list) else document
    if not isinstance(jobs := document.get("jobs"), list):
        raise Refusal("transfer.no_jobs", file=file)
    if document.get("cronbeat", VERSION) != VERSION:
        raise Refusal("transfer.newer", file=file)
    entries = [Entry(at, "") for at in range(1, len(jobs) + 1)]
    for entry, job in zip(entries, jobs, strict=True):
        try:
            if "skill" in job:
                _read_ours(entry, job, catalog)
            else:
                openclaw.read(entry, job, tz=tz, now=now, vault=vault)
        except Refusal as refusal:
            entry.why = refusal.reason
        except KeyError as error:
            entry.why = make_reason("field.missing_key", key=error.args[0])
        except (TypeError, ValueError, AttributeError, ArithmeticError, OSError):
            entry.why = make_reason("transfer.odd_job")
    return entries


def _read_ours(entry: Entry, job: Mapping[str, Any], catalog: Catalog) -> None:
    entry.name, entry.named = f.text(job["name"]), True
    entry.schedule, entry.skill = f.text(job["schedule"]), f.text(job["skill"])
    entry.params, entry.options = f.mapping(job.get("params", {})), check_written(job.get("options", {}))
    entry.chats, entry.enabled = (
        list(f.several(f.text)(job.get("chats", []))),
        not f.flag(job.get("paused", 0)),
    )
    if secret := ONLY_IN_THE_FILE & entry.options.keys():
        raise Refusal("skill.only_in_the_file", key=min(secret))
    if entry.skill == "monitor":
        raise Refusal("transfer.monitor", name=entry.name)
    if job.get("tz") and job["tz"] != catalog.options(entry.skill, entry.options).tz:
        entry.options["tz"] = f.zone(job["tz"])

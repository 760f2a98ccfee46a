"""The one form that adds a job or edits one."""

from functools import cache
from typing import NamedTuple
from zoneinfo import available_timezones

from bot.channel_registry import channel_of
from bot.locales import Translator
from bot.reply import Field
from bot.web.base import HttpRefusal, job_named
from bot.web.dashboard import job_fields
from bot.web.dashboard.pages.request import PageRequest, Values
from scheduler.config import MONITOR, Catalog
from scheduler.config.model import Skill
from storage import job_chats, people
from storage.models import Job
from storage.outbox import subscriptions
from storage.queries import job_lists

CHATS_OFFERED = 50


class SkillChoice(NamedTuple):
    name: str
    description: str
    fields: list[Field]
    option_defaults: dict[str, str]  # those that differ from the installation's


class ChatChoice(NamedTuple):
    id: str
    name: str
    jobs: list[str]  # a few of those that it has, by which people know it
    is_chosen: bool


def read(request: PageRequest) -> Values:
    if not request.is_admin:
        raise HttpRefusal(403, "web_form.read_only")
    catalog, tr = request.runtime.catalog, request.tr
    job = job_named(request.arguments["job"]) if request.arguments.get("job") else None
    defaults = job_fields.option_defaults(catalog, "", tr)
    return {
        "job": job,
        "skills": [_skill_choice(skill, job, catalog, defaults, tr) for skill in _skills(request, job)],
        "chats": _chats(request, job),
        "declared_chats": catalog.options(job.skill, job.options).chat if job else (),
        "groups": job_fields.option_groups(job.options if job else {}, tr),
        "defaults": defaults,
        "zones": _zones(),
    }


def _skills(request: PageRequest, job: Job | None) -> list[Skill]:
    """Return the skills to choose from: the installation's own first. A monitor stays a monitor."""
    catalog, current = request.runtime.catalog, job.skill if job else None
    monitor = catalog.skill(MONITOR)
    if job and job.is_monitor:
        return [monitor]
    skills = sorted(catalog.skills.values(), key=lambda skill: skill.builtin)
    if not request.runtime.settings.allow_shell and current != "shell":
        skills = [skill for skill in skills if skill.name != "shell"]
    return skills if job else [*skills, monitor]


def _skill_choice(
    skill: Skill, job: Job | None, catalog: Catalog, defaults: dict[str, str], tr: Translator
) -> SkillChoice:
    description = skill.description
    if skill.name == MONITOR:
        description = tr("web_form.monitor")
    elif skill.builtin:
        description = tr(f"help.skill_{skill.name}")
    own = dict(job_fields.option_defaults(catalog, skill.name, tr).items() - defaults.items())
    return SkillChoice(
        skill.name, description, job_fields.param_fields(skill, job.params if job else {}), own
    )


def _chats(request: PageRequest, job: Job | None) -> list[ChatChoice]:
    """Return the job's chats, and then the others that the bot has met on a channel that is turned on."""
    chosen = job.chats if job else []
    channels = request.runtime.channels.keys() - {"terminal"}
    with_jobs = [
        chat for channel in sorted(channels) for chat in job_chats.of_channel(channel, CHATS_OFFERED)
    ]
    met = [*with_jobs, *subscriptions.all_chats(), *job_lists.known_chats()]
    others = list(dict.fromkeys(chat for chat in met if channel_of(chat) in channels))
    offered = list(dict.fromkeys([*chosen, *others[:CHATS_OFFERED]]))
    names = people.names(offered)
    return [
        ChatChoice(chat, names.get(chat, ""), job_chats.first_jobs(chat, 3), chat in chosen)
        for chat in offered
    ]


@cache
def _zones() -> list[str]:
    return sorted(zone for zone in available_timezones() if "/" in zone or zone == "UTC")

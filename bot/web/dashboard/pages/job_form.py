"""The form for a job."""

from bot.web.dashboard.pages.request import PageRequest, Values


def read(request: PageRequest) -> Values:
    runtime = request.runtime
    skills = list(runtime.catalog.skills.values())
    if not runtime.settings.allow_shell:
        skills = [skill for skill in skills if skill.name != "shell"]
    return {"skills": sorted(skills, key=lambda skill: skill.builtin)}

"""Turns the job form into an `add`, `watch` or `edit` command, and previews what that would save.

Both read the form through `SubmittedJob`, so the times that are explained are those that are saved.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from bot.commands import Context, job_replies, warnings
from bot.commands.editing import with_old_days
from bot.commands.parser import from_text, phrase
from bot.reply import Reply
from scheduler.config import MONITOR, Catalog, check_name
from scheduler.config.params import as_text
from scheduler.definitions import schedule_of
from scheduler.reasons import Refusal
from scheduler.schedules import parse
from storage import jobs as stored
from storage.models import Job

_HIDDEN_PASSWORD = ":***@"


@dataclass(frozen=True)
class SubmittedJob:
    """The form's fields, and the job that they edit, if any.

    An edit sends only the fields that `changed` lists, so it never takes back what someone else has changed
    since the form was opened.
    """

    form: Mapping[str, str]
    job: Job | None
    catalog: Catalog

    def command(self, now: float) -> list[str]:
        """Return the command that saves the form. Refuses what the command would misread."""
        pairs = self._pairs()
        arguments = [f"{key}={value}" for key, value in pairs.items()]
        schedule = self._new_schedule()
        if schedule or not self.job:  # the command could take a mistake in it for a name or a pair
            tz = self.catalog.options(self._skill(), self._options_after()).tz
            parse(schedule, tz=tz, anchor=now, calendar=self.catalog.calendar)
        if self.job:
            if not schedule and not pairs:
                raise Refusal("web_form.unchanged")
            return ["edit", self.job.name, schedule, *arguments]
        name = check_name(self._text("name"))
        if not self._skill():
            raise Refusal("web_form.no_skill")
        if self._skill() == MONITOR:
            return ["watch", name, schedule, *arguments]
        return ["add", name, schedule, self._skill(), *arguments]

    def preview(self, ctx: Context) -> Reply:
        """Return the schedule in words with its next runs, and the warnings that saving would give."""
        draft = self._draft(ctx)
        if not draft.schedule:
            return ctx.reply("")
        schedule = schedule_of(draft, self.catalog)
        found = warnings.about_job(ctx, draft, schedule)
        runs = schedule.upcoming(ctx.now, job_replies.RUNS_SHOWN)
        title, *rest = job_replies.explanation(ctx, schedule, runs, found)
        return ctx.reply(title, *rest, tone="warn" if found else "info")

    def _draft(self, ctx: Context) -> Job:
        """Return the job as it would be, unsaved."""
        columns: dict[str, Any] = {
            "skill": self._skill(),
            "params": (self.job.params if self.job else {}) | self._params(),
            "options": self._options_after(),
            "chats": self._chats(),
        }
        schedule = self._new_schedule()
        if not self.job:
            columns |= {"name": self._text("name"), "schedule": schedule, "anchor": ctx.now}
        elif schedule:
            columns |= {"schedule": with_old_days(ctx, self.job, schedule) or schedule, "anchor": ctx.now}
        return stored.draft(self.job, columns)

    def _text(self, name: str) -> str:
        return self.form.get(name, "").strip()

    def _changed(self) -> list[str]:
        return self.form.get("changed", "").splitlines()

    def _new_schedule(self) -> str:
        """Return the schedule as the command will read it, or nothing if an edit leaves it alone."""
        if self.job and "schedule" not in self._changed():
            return ""
        return phrase(self._text("schedule").split())

    def _skill(self) -> str:
        if self.job and "skill" not in self._changed():
            return self.job.skill
        return self._text("skill")

    def _given(self, prefix: str, *, only_changed: bool) -> dict[str, str]:
        """Return the fields whose names have a prefix. One that was emptied is changed, and has no value."""
        names = self._changed() if only_changed else list(self.form)
        return {
            name.removeprefix(prefix): self.form.get(name, "") for name in names if name.startswith(prefix)
        }

    def _params(self) -> dict[str, str]:
        skill = self.catalog.find(self._skill())
        has_new_skill = not self.job or self.job.skill != self._skill()
        given = self._given("param.", only_changed=True)
        if has_new_skill:  # `edit` keeps the job's own values, of which the form may hide a part
            kept = self.job.params if self.job else {}
            filled = self._given("param.", only_changed=False)
            given |= {key: value for key, value in filled.items() if key not in kept}
        for key, value in given.items():
            if _HIDDEN_PASSWORD in value:
                raise Refusal("web_form.hidden_password", key=key)
            if not value and skill and skill.params.get(key) is not None:
                given[key] = as_text(skill.params[key])
        return given

    def _options(self) -> dict[str, str]:
        """Return the options that are set, or emptied: in their own fields, or in the line of pairs."""
        given = {
            key: value.strip() for key, value in self._given("option.", only_changed=bool(self.job)).items()
        }
        if "tz" in self._changed() or (self._text("tz") and not self.job):
            given["tz"] = self._text("tz")
        line = from_text(self._text("options"))
        if line.words or line.mentions:
            raise Refusal("web_form.not_pairs", text=self._text("options")[:100])
        for key, value in line.pairs.items():
            if given.get(key) not in (None, "", value):
                raise Refusal("web_form.twice", key=key, one=given[key], other=value)
        return {key: value for key, value in (given | line.pairs).items() if value or self.job}

    def _options_after(self) -> dict[str, Any]:
        """Return the options that the job would have. Refuses a bad value."""
        given = self._options()
        _, checked = self.catalog.split(self._skill(), {key: value for key, value in given.items() if value})
        kept = {
            key: value for key, value in (self.job.options if self.job else {}).items() if key not in given
        }
        return kept | checked

    def _chats(self) -> list[str]:
        ticked = self._given("chat.", only_changed=bool(self.job))
        kept = [chat for chat in (self.job.chats if self.job else []) if chat not in ticked]
        return kept + [chat for chat, value in ticked.items() if value]

    def _pairs(self) -> dict[str, str]:
        pairs = self._options()
        if self._chats() != (self.job.chats if self.job else []):
            pairs["chat"] = ",".join(["none", *self._chats(), pairs.get("chat", "")]).rstrip(",")
        params = self._params()
        if self.job and self.job.skill != self._skill():
            old = self.catalog.find(self.job.skill)
            if "skill" in params or (old and "skill" in old.params):  # `skill=` would set that parameter
                raise Refusal("web_form.skill_is_a_parameter")
            pairs["skill"] = self._skill()
        return pairs | params

"""The words and buttons of the reports that end a backfill and a trial."""

import json
import os
from collections.abc import Mapping

from bot.locales import Translator, printable, size_text
from bot.quoting import quoted_if_needed
from bot.rendering.buttons import button
from bot.reply import Button
from storage.messages import BackfillReport, TrialReport
from storage.models import Job
from storage.states import TaskStatus

_NAMED = 10  # of a trial's files


def backfill_paragraphs(body: BackfillReport, reason: str | None, tr: Translator) -> list[str]:
    days = body.first if body.first == body.last else tr("timing.days", first=body.first, last=body.last)
    lines = [tr("timing.backfill_counts", days=days, succeeded=body.succeeded, failed=body.failed)]
    if body.cancelled:
        lines.append(tr("timing.backfill_cancelled", count=body.cancelled))
    if body.failures:
        named = [f"{task} ({day})" for task, day in body.failures]
        if body.failed > len(named):
            named.append("…")
        lines.append(tr("timing.backfill_failures", tasks=named))
    if reason:
        lines.append(tr("alert.reason", reason=reason))
    return ["\n".join(lines)]


def trial_paragraphs(body: TrialReport, reason: str | None, tr: Translator, *, minimal: bool) -> list[str]:
    """Return how it went, its results unless `minimal`, and what the rest will need."""
    if body.status == TaskStatus.SUCCEEDED and not body.done and not body.rest:
        return [tr("timing.trial_nothing")]
    outcome = [tr("timing.trial_counts", done=body.done, failed=body.failed, seconds=body.seconds)]
    if reason:
        outcome.append(tr("alert.reason", reason=reason))
    names = [os.path.basename(path) for path in body.files[:_NAMED]]
    if len(body.files) > _NAMED:
        names.append(tr("alert.and_more", count=len(body.files) - _NAMED))
    results = [] if minimal else [printable(body.output), printable("\n".join(names))]
    return ["\n".join(outcome), *results, _about_the_rest(body, tr)]


def buttons(body: BackfillReport | TrialReport, job: Job, task: str, tr: Translator) -> list[Button]:
    found = [button(tr, "logs", task)] if body.reason else []
    if job.is_removed:
        return found
    if isinstance(body, TrialReport) and body.rest and body.done:
        pairs = _pairs(body.params)
        if pairs is not None:
            found.insert(0, button(tr, "run", job.name, *pairs, label="timing.run_rest"))
    elif isinstance(body, BackfillReport) and body.failed:
        found += [button(tr, "retry", label, about=day) for label, day in body.failures[:3]]
    return found


def _about_the_rest(body: TrialReport, tr: Translator) -> str:
    if not body.rest:
        return tr("timing.trial_no_rest") if body.status == TaskStatus.SUCCEEDED else ""
    lines = [tr("timing.trial_repeats" if body.repeats else "timing.trial_rest", count=body.rest)]
    if body.rest_bytes:
        lines.append(
            tr("timing.trial_time_and_disk", seconds=body.rest_seconds, size=size_text(body.rest_bytes))
        )
    elif body.rest_seconds is not None:
        lines.append(tr("timing.trial_time", seconds=body.rest_seconds))
    if body.rest_range:
        lines.append(tr("forecast.range", low=body.rest_range[0], high=body.rest_range[1]))
    return "\n".join(lines)


def _pairs(params: Mapping[str, object]) -> list[str] | None:
    """Return parameters as a command takes them, or None if one of them cannot be typed."""
    pairs = []
    for key, value in params.items():
        typed = quoted_if_needed(value if isinstance(value, str) else json.dumps(value))
        if typed is None:
            return None
        pairs.append(f"{key}={typed}")
    return pairs

"""Applies a job's `hook_events` and `hook_filter` to a payload, and recognises a repeated notification."""

import json
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from scheduler.config import Options

_EVENT_KEYS = ("type", "event", "status")
_ALERT_STATUS = ("alerts", "status")


class _Condition(NamedTuple):
    path: tuple[str, ...]
    pattern: str
    negated: bool


def keys_read(options: Options) -> set[str]:
    """Return the keys at the top of a payload that the functions here read for this job."""
    keys = {"alerts", "status"}
    if options.hook_events:
        keys |= {*_EVENT_KEYS, "action"}
    return keys | {condition.path[0] for condition in _conditions(options)}


def why_ignored(header_event: str, fields: Any, options: Options) -> str | None:
    """Return `event` or `filter` if the job does not want this delivery, and else None."""
    if options.hook_events and not _is_wanted_event(header_event, fields, options.hook_events):
        return "event"
    if not options.hook_filter:
        return None
    conditions = _conditions(options)
    return None if _meets(_without_other_alerts(fields, conditions), conditions) else "filter"


def alerts_id(fields: Any, options: Options) -> str:
    """Return an ID for a notification of Alertmanager or Grafana, or "" for any other payload.

    They send no delivery ID, and repeat a notification while its alerts fire. Only the alerts that the job
    wants go into the ID, so that a change in another alert of the group starts no task.
    """
    if not _is_notification(fields):
        return ""
    alerts = fields["alerts"]
    if options.hook_events or options.hook_filter:
        conditions = _conditions(options)
        about_alerts = [each for each in conditions if each.path[0] == "alerts"]
        current = _without_other_alerts(fields, conditions)["alerts"]
        wanted = [alert for alert in current if _meets({"alerts": [alert]}, about_alerts)]
        alerts = wanted or alerts
    try:
        states = [ascii((alert["fingerprint"], alert["startsAt"], alert["status"])) for alert in alerts]
    except KeyError:
        return ""
    return "".join(sorted(states))


def _is_wanted_event(header_event: str, fields: Any, patterns: Sequence[str]) -> bool:
    event = header_event
    if not event and isinstance(fields, dict):
        event = next((str(fields[key]) for key in _EVENT_KEYS if fields.get(key)), "")
    event = _normal_event(event)
    wanted = [_normal_event(pattern) for pattern in patterns]
    if any(fnmatchcase(event, pattern) for pattern in wanted):
        return True
    for action in _values(fields, ["action"]):
        # Cut short, or a long event would be copied for every entry of a long list of actions.
        name = f"{event[:200]}.{action.lower()}"
        if any(fnmatchcase(name, pattern) for pattern in wanted):
            return True
    return False


def _normal_event(name: str) -> str:
    """Return an event's name in lower case, with GitLab's `Merge Request Hook` as `merge_request`."""
    return name.lower().removesuffix(" hook").replace(" ", "_")


def _conditions(options: Options) -> list[_Condition]:
    conditions = []
    for entry in options.hook_filter:
        path, _, pattern = entry.partition("=")
        conditions.append(_Condition(tuple(path.rstrip("!").split(".")), pattern, path.endswith("!")))
    return conditions


def _meets(fields: Any, conditions: Sequence[_Condition]) -> bool:
    """Tell whether every path has a value that one of its patterns matches, and no `!=` pattern matches."""
    matched: dict[tuple[str, ...], bool] = {}
    for path, pattern, negated in conditions:
        found = any(fnmatchcase(value, pattern) for value in _values(fields, path))
        if not negated:
            matched[path] = found or matched.get(path, False)
        elif found:
            return False
    return all(matched.values())


def _is_notification(fields: Any) -> bool:
    """Tell whether a payload has the list of alerts that Alertmanager and Grafana send."""
    if not isinstance(fields, dict) or not isinstance(fields.get("alerts"), list):
        return False
    return all(isinstance(alert, dict) and "status" in alert for alert in fields["alerts"])


def _without_other_alerts(fields: Any, conditions: Sequence[_Condition]) -> Any:
    """Return the payload without the alerts whose status the job does not ask about.

    A group's notification is `firing` while any of its alerts is, and also lists those that have just been
    resolved. They count only if the filter names their status.
    """
    if not _is_notification(fields):
        return fields
    about_status = [each for each in conditions if each.path == _ALERT_STATUS]
    if any(each.negated for each in about_status):
        return fields
    if about_status:
        kept = [alert for alert in fields["alerts"] if _meets({"alerts": alert}, about_status)]
    elif fields.get("status") == "firing":
        kept = [alert for alert in fields["alerts"] if alert["status"] != "resolved"]
    else:
        return fields
    return fields | {"alerts": kept}


def _values(value: Any, path: Sequence[str]) -> Iterator[str]:
    """Yield the texts at a dotted path. A list stands for each of its entries, unless a number picks one."""
    if isinstance(value, list):
        if path and path[0].isdecimal():
            if int(path[0]) < len(value):
                yield from _values(value[int(path[0])], path[1:])
        else:
            for each in value:
                yield from _values(each, path)
    elif isinstance(value, dict):
        if path and path[0] in value:
            yield from _values(value[path[0]], path[1:])
    elif not path:
        yield value if isinstance(value, str) else json.dumps(value)

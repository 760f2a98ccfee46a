"""The options, which `[defaults]`, a skill, a job or one `run` may set. The most specific wins."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any

from scheduler import fields as f
from scheduler.config import amounts
from scheduler.reasons import Refusal

OUTPUT_ENCODINGS = ("utf-8", "gbk", "gb18030", "big5", "shift_jis", "euc-kr", "cp1252", "utf-16-le")
AUTO = -1.0  # `window = "auto"`


def _window(value: Any) -> float:
    return AUTO if str(value).casefold() == "auto" else f.positive_duration(value)


def _condition(value: Any) -> str:
    """Read one condition of `hook_filter`: `path=value` or `path!=value`."""
    if not re.fullmatch(r"[^=!\s]+!?=.*", f.text(value)):
        raise Refusal("skill.condition", value=value)
    return f.text(value)


def _person(value: Any) -> str:
    """Read a person as `channel:id`. A mention in a chat arrives so, after an `@`."""
    person = f.text(value).strip().removeprefix("@")
    if not re.fullmatch(r"[a-z]+:[^\s,]{1,200}", person):
        raise Refusal("alert.not_a_person", value=f.text(value)[:100])
    return person


def _windows(value: Any) -> tuple[str, ...]:
    """Read the texts of windows: a TOML array, or several with `;` between them."""
    from scheduler.schedules.windows import parse_windows

    given = value if isinstance(value, list | tuple) else re.split("[;；]", f.text(value))
    texts = tuple(text for each in given if (text := f.text(each).strip()).casefold() not in ("", "none"))
    parse_windows(texts, "UTC")
    return texts


def _time_of_day(value: Any) -> str:
    """Read a time such as `8:00`, `08:00:30`, `8am` or 早上8点, and return it as `08:00:00`."""
    from scheduler.schedules.time_of_day import read_time_of_day

    second = read_time_of_day(value) if isinstance(value, str) else None
    if second is None:
        raise Refusal("forecast.not_a_time", value=str(value)[:100])
    return f"{second // 3600:02}:{second // 60 % 60:02}:{second % 60:02}"


def _backoff(value: Any) -> tuple[float, ...]:
    return f.several(f.duration)(value) or (0,)


@dataclass(frozen=True)
class Options:
    """The value of every option. Durations are seconds.

    None in `heartbeat` and `kill_grace` leaves the choice to the kind of step.
    """

    batch_size: Annotated[int, f.whole(1)] = 50
    concurrency: Annotated[int | None, f.optional(f.whole(1))] = None
    heartbeat: Annotated[str | None, f.choice("activity", "explicit", "process")] = None
    heartbeat_interval: Annotated[float, f.positive_duration] = 300
    heartbeat_timeout: Annotated[float, f.positive_duration] = 1800
    timeout: Annotated[float, f.duration] = 3600
    overtime: Annotated[float, f.duration] = 7200
    kill_grace: Annotated[float | None, f.duration] = None
    output_encoding: Annotated[str, f.choice(*OUTPUT_ENCODINGS)] = "utf-8"
    memory: Annotated[int | None, f.optional(amounts.size)] = None
    nice: Annotated[int, amounts.niceness] = 0
    min_free: Annotated[amounts.FreeSpace | None, f.optional(amounts.free_space)] = None
    policy: Annotated[str, f.choice("must_succeed", "skippable")] = "must_succeed"
    retries: Annotated[int, f.whole(0, 1000)] = 3
    backoff: Annotated[tuple[float, ...], _backoff] = (60, 300, 900)
    no_retry: Annotated[tuple[int, ...], f.several(f.whole(1, 599))] = ()
    hold: Annotated[float, f.duration] = 3600
    alert_after: Annotated[int, f.whole(0)] = 3
    dedupe: Annotated[bool, f.flag] = False
    window: Annotated[float | None, f.optional(_window)] = None
    deadline: Annotated[float | None, f.optional(f.positive_duration)] = None
    finish_by: Annotated[str | None, f.optional(_time_of_day)] = None
    limit: Annotated[int | None, f.optional(f.whole(1))] = None
    tz: Annotated[str, f.zone] = "UTC"
    overlap: Annotated[str, f.choice("skip", "queue", "replace", "allow")] = "skip"
    backlog: Annotated[int, f.whole(1)] = 1000
    catchup: Annotated[str, f.choice("latest", "all", "none")] = "latest"
    exact: Annotated[bool, f.flag] = False
    avoid: Annotated[tuple[str, ...], _windows] = ()
    jitter: Annotated[float | None, f.optional(f.duration)] = None
    on: Annotated[str, f.choice("success", "failure", "any")] = "success"
    chat: Annotated[tuple[str, ...], f.several(f.text)] = ()
    notify: Annotated[str, f.choice("failure", "always", "output", "change", "never")] = "failure"
    unusual: Annotated[str, f.choice("alert", "hold", "off")] = "alert"
    keep: Annotated[int | None, f.optional(f.whole(1))] = None
    urgent: Annotated[bool, f.flag] = True
    owner: Annotated[tuple[str, ...], f.several(_person)] = ()
    alert_urls: Annotated[tuple[str, ...], f.urls] = ()
    hook_params: Annotated[tuple[str, ...], f.several(f.text)] = ()
    hook_events: Annotated[tuple[str, ...], f.several(f.text)] = ()
    hook_filter: Annotated[tuple[str, ...], f.several(_condition)] = ()
    mark_done: Annotated[bool, f.flag] = False
    forget_mounts: Annotated[bool, f.flag] = False

    @property
    def posts_output(self) -> bool:
        return self.notify in ("output", "change")


ONLY_FOR_A_RUN = frozenset({"mark_done", "forget_mounts"})
ONLY_IN_THE_FILE = frozenset({"alert_urls"})  # they are secrets


def check_written(table: Mapping[str, Any], beside: Iterable[str] = ()) -> dict[str, Any]:
    """Check the options in a table of the file, and return them as written. `beside` are its other keys."""
    written = {key: value for key, value in table.items() if key not in beside}
    for key in written:
        if key in ONLY_FOR_A_RUN:
            raise Refusal("skill.only_for_a_run", key=key)
        f.check_key(key, [*f.readers(Options), *beside])
    f.read_keys(Options, written)
    return written


def resolve(written: Mapping[str, Any], *, tz: str, reads_folder: bool) -> Options:
    """Read options as written, and add the defaults that depend on other values."""
    implied: dict[str, Any] = {"tz": tz, "dedupe": reads_folder}
    given = f.read_keys(Options, written)
    if "timeout" in given:
        implied["overtime"] = 0
    if given.get("policy") == "skippable":
        implied |= {"retries": 2, "backoff": (0,)}
    return Options(**implied | given)

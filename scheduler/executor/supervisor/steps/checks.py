"""The steps of the built-in skills `check_site` and `check_disk`. The I/O child does their work."""

from scheduler.executor.spec import StepSpec
from scheduler.executor.supervisor.attempt import AttemptContext

_SHARE_OF_TIMEOUT = 0.75  # so that a slow site is reported as that, before the attempt times out


def site(attempt: AttemptContext, step: StepSpec) -> None:
    params, seconds = attempt.spec["params"], attempt.spec["timeout"] * _SHARE_OF_TIMEOUT
    arguments = (params["url"].strip(), params["contains"], params["cert_days"], seconds)
    attempt.output.result(attempt.call_io_child("check site", *arguments, for_step=True))


def disk(attempt: AttemptContext, step: StepSpec) -> None:
    attempt.output.result(attempt.call_io_child("check disk", step["value"], step["extra"]["min_free"]))

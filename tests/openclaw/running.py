from tests.openclaw.gateway import TIMEOUT


def run_to_end(service, job):
    """Run a job and return its task. On a busy machine a turn takes longer than `service.cli` waits."""
    service.spawn("run", job, "--wait").wait(TIMEOUT)
    return service.json("tasks", job)[0]

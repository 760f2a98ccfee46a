import pytest

from bot.web.webhooks.filters import why_ignored
from scheduler.config import Options

PUSH = {
    "action": "opened",
    "ref": "refs/heads/main",
    "forced": False,
    "n": 3,
    "commits": [{"by": "a"}, {"by": "b"}],
}


@pytest.mark.parametrize(
    ("entries", "passes"),
    [
        ("ref=refs/heads/main", True),
        ("ref=refs/heads/mai", False),
        ("ref=refs/tags/* ref=*/main", True),
        ("ref=*/main n=4", False),
        ("forced=false n=3", True),
        ("ref!=*/main", False),
        ("absent!=x", True),
        ("absent=*", False),
        ("ref.deeper=*", False),
        ("commits.by=b", True),
        ("commits.0.by=b", False),
        ("commits.9.by=*", False),
        ("commits.by!=b", False),
    ],
)
def test_filters(entries, passes):
    assert why_ignored("push", PUSH, Options(hook_filter=entries.split())) == (None if passes else "filter")


@pytest.mark.parametrize(
    ("wanted", "passes"),
    [
        ("issues", True),
        ("Issues Hook", True),
        ("issues.opened", True),
        ("issues.closed", False),
        ("iss*", True),
    ],
)
def test_events(wanted, passes):
    assert why_ignored("issues", PUSH, Options(hook_events=("push", wanted))) == (None if passes else "event")


def test_a_body_with_no_fields_passes_no_filter():
    assert why_ignored("", None, Options(hook_filter=("ref=*",))) == "filter"

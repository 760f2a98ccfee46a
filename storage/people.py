"""Who may command, what they sent, and what they changed."""


def prune(before: float, now: float) -> None:
    """Drop what is older than the history that we keep."""

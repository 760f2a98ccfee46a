"""The states of a task and its items."""

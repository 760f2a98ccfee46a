"""From a task to its result: pull, execute, confirm, compensate."""

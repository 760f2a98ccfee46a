"""What starts a task. Each trigger builds a `NewTask`, and hands it to `lifecycle.admit`.

The trigger `after JOB` listens to the end of a task, so it is in `lifecycle/followers.py`.
CONTRIBUTING.md says how to add one.
"""

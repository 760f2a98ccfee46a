"""Keeps the jobs table in step with what the owner declares, in `cronbeat.toml` and `OPENCLAW_CRON_*`.

watcher.py     notices a change, and decides whether it is a good version
reconcile.py   adds, edits and removes the declared jobs
"""

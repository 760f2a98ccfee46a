"""The life of a task, from `admit` to `finish`. It uses no threads and no files, and is handed the time.

Call its functions inside a transaction. A Refusal means that the caller must undo that transaction.

    admit.py      the only way in: pause, overlap and backlog
    advance.py    from stage to stage; waits.py says what a task waits for in between
    results.py    attempts that went well; failures.py has those that did not, and rules.py the retry rules
    checkpoints.py, approvals.py, resources.py    what happens between the segments of an item's steps
    delays.py     `avoid` and `jitter`; backfills.py and trials.py have what is special about those tasks
    successes.py, held_output.py, history.py    successes that look wrong, and results that may go
    forecast.py   how long items will take; workload.py reads its data, and finish_by.py acts on it
    cancel.py, retry.py, ignore.py    what people decide
    sending.py    the files that steps send
    snapshots.py, stage_context.py    what a task runs with; inline_steps.py runs the steps that only post
    anomalies.py, notices.py, questions.py    what people are told; strikes.py sets failing files aside
    followers.py, monitors.py, one_offs.py    what is special about those kinds of job
    finish.py     the only way out; it emits TaskEnded to the listeners below
"""

from scheduler.lifecycle import (
    admit,
    backfills,
    checkpoints,
    events,
    followers,
    notices,
    one_offs,
    sending,
    strikes,
    successes,
    trials,
    unstarted_files,
)

events.subscribe(
    sending.release_after_task,
    notices.alert_on_failure,
    notices.report_recovery,
    notices.post_output,
    notices.post_summary,
    successes.review,
    strikes.count,
    checkpoints.discard_after_task,
    unstarted_files.renew,
    followers.start,
    backfills.report,  # after the followers, whose tasks join the backfill
    trials.report,
    admit.start_next_in_queue,
    one_offs.retire_after_task,
)

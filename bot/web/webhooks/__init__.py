"""`POST /hooks/JOB`: a webhook becomes a stored task.

`route.py` takes each request through these steps:

    credentials.py   is the sender who it says, and what does it call this delivery and its event?
    payloads.py      does the body hold our `items` and `params`, or a third party's payload?
    filters.py       do the job's `hook_events` and `hook_filter` want it?
    limits.py        is there room for it, in the job's rate and on the disk?
"""

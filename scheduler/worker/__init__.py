"""The worker: the thread that claims items, runs them under supervisors, and stores what they report.

loop.py           the thread, and when it commits
commit_batch.py   what it writes in one commit; fair_choice.py picks the next items
pool.py           the supervisor processes; background.py runs listing.py and publishing.py in threads
rescue.py         takes back the items of workers that are gone; leases.py says which those are
cleanup.py        removes the files that crashes leave
"""

"""The trigger `on new files`.

trigger.py   keeps a watcher for each such job, and alerts when a folder cannot be read
watcher.py   one job's thread: it finds files, and waits for them to settle
changes.py   hears of changes from the kernel, where the folder is on a local disk
offers.py    records settled files, and gives those that need work to a task
"""

"""Runs the steps of an attempt under a supervisor process.

Each folder holds the code of one process: `service` starts a `supervisor`, which starts the steps, an
`io_child` and a `python_child`. The modules at the top are shared by those processes.
"""

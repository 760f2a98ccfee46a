"""A supervisor's child process that calls the functions of `python` steps."""

"""A supervisor's child process for file and network calls, which can hang and so must be killable."""

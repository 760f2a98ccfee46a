"""One module for each kind of step. Its `perform` returns when the step has succeeded, or raises `Failed`."""

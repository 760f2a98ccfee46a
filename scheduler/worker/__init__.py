"""The worker: the thread that claims items, runs them under supervisors, and stores the results."""

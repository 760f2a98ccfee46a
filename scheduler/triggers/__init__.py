"""What starts a task. Each trigger builds a `NewTask`, and hands it to `lifecycle.admit`.

A new trigger needs a member of `storage.states.Trigger`, and a row in `lifecycle.admit.POLICIES`.
"""

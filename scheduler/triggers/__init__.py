"""What starts a task. Each trigger builds a `NewTask` and hands it to `lifecycle.admit`."""

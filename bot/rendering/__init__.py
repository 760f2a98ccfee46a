"""Jobs and tasks in words, with their buttons. Commands, alerts and the dashboard all show them."""

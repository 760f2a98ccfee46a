"""What commands, the dashboard and the metrics read."""

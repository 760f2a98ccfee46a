"""Turns due jobs into tasks and runs them to the end. Knows no chat and no HTTP server."""

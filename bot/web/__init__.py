"""The HTTP server: webhooks, pings, the API and the dashboard."""

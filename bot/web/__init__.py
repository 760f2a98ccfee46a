"""The HTTP door: webhooks, pings, the API and the dashboard. Only `links` is light enough for any command."""

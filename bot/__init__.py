"""The entry points (chat, command line, HTTP), the alerts, and the wiring of the service."""

"""The executor's code that runs in the service: it builds specs, and starts supervisors."""

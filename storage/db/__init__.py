"""The database itself: connection, transactions, dialects, migrations and backups."""

"""The database itself: connection, transactions, dialects, locks and signals. It knows no table of ours."""

"""The supervisor process, which runs one attempt at a time. It uses only the standard library."""

"""The dashboard: pages made on the server, and commands sent through the same table as a chat's."""

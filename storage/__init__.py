"""The only place with peewee or SQL."""

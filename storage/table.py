"""The base of every table, and our kinds of column. Times are seconds since the epoch."""

import json
from typing import Any, Self

import peewee

from storage.database import db

NEVER = 1e11  # a time that does not come


class Table(peewee.Model):
    class Meta:
        database = db
        legacy_table_names = False

    def change(self, **values: Any) -> None:
        """Store these columns, if they differ from what this row holds."""
        changed = {name: value for name, value in values.items() if getattr(self, name) != value}
        if changed:
            for name, value in changed.items():
                setattr(self, name, value)
            type(self).update(**changed).where(self._pk_expr()).execute()  # type: ignore[attr-defined]

    def again(self) -> Self:
        """This row as it is stored now."""
        return type(self).get(self._pk_expr())  # type: ignore[attr-defined]


class Id(peewee.BigAutoField):
    """Never used twice, even after the row is pruned."""

    def ddl(self, ctx: Any) -> Any:
        bound = self.model._meta.database
        if isinstance(db.obj if bound is db else bound, peewee.SqliteDatabase):
            return peewee.SQL('"id" INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT')
        return super().ddl(ctx)


class Json(peewee.Field):
    """ASCII JSON, which can hold any text: NUL, and the bytes of names that are not UTF-8."""

    field_type = "TEXT"

    def db_value(self, value: Any) -> str | None:
        return None if value is None else json.dumps(value, separators=(",", ":"))

    def python_value(self, value: str | None) -> Any:
        return None if value is None else json.loads(value)


class Raw(peewee.Field):
    """A file's name or a step's output, stored as the bytes that it was."""

    field_type = "BLOB"

    def db_value(self, value: Any) -> bytes | None:
        return None if value is None else encode(value)

    def python_value(self, value: bytes | None) -> str | None:
        return None if value is None else decode(value)


def encode(text: str) -> bytes:
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeEncodeError:  # half of a surrogate pair, which JSON can carry
        return text.encode(errors="replace")


def decode(raw: bytes) -> str:
    return bytes(raw).decode(errors="surrogateescape")


def counter() -> "peewee.BigIntegerField[int]":
    """The default is the database's too, so that prebuilt inserts can leave the column out."""
    return peewee.BigIntegerField(default=0, constraints=[peewee.SQL("DEFAULT 0")])


def amount() -> "peewee.DoubleField[float]":
    return peewee.DoubleField(default=0, constraints=[peewee.SQL("DEFAULT 0")])


def switch() -> "peewee.BooleanField[bool]":
    return peewee.BooleanField(default=False, constraints=[peewee.SQL("DEFAULT FALSE")])

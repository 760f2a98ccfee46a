"""The base of every table, and our kinds of column. Times are seconds since the epoch."""

import json
from collections.abc import Callable
from functools import cache
from typing import Any, Self

import peewee

from storage.db.database import db, execute

NEVER = 1e11  # a time that does not come


class Table(peewee.Model):
    class Meta:
        database = db
        legacy_table_names = False

    # The pipeline reads and changes single rows all day. peewee's builder takes ten times as long over such a
    # statement as the database does, so these are prebuilt.

    @classmethod
    def fetch(cls, key: object) -> Self | None:
        query, columns = _select(cls)
        if (found := execute(query, (key,)).fetchone()) is None:
            return None
        row = cls.__new__(cls)
        pairs = zip(columns, found, strict=True)
        row.__data__ = {name: value if value is None else read(value) for (name, read), value in pairs}
        row._dirty, row.__rel__ = set(), {}  # type: ignore[attr-defined]
        return row

    @classmethod
    def load(cls, key: object) -> Self:
        """A row that must exist."""
        if row := cls.fetch(key):
            return row
        raise LookupError(f"{cls.__name__} {key} is gone")

    def change(self, **values: Any) -> None:
        """Store these columns, if they differ from what this row holds."""
        data, fields = self.__data__, self._meta.fields
        if changed := {name: value for name, value in values.items() if data.get(name) != value}:
            stored = [fields[name].db_value(value) for name, value in changed.items()]
            execute(_update(type(self), tuple(changed)), (*stored, self.key_value))
            data.update(changed)

    def reload(self) -> Self:
        """This row as it is stored now."""
        return self.load(self.key_value)

    @property
    def key_value(self) -> object:
        return self.__data__[_key_column(type(self))]


@cache
def _select(table: type[Table]) -> tuple[str, list[tuple[str, Callable[[Any], Any]]]]:
    fields = table._meta.sorted_fields
    names = ", ".join(f'"{field.column_name}"' for field in fields)
    query = f'SELECT {names} FROM "{table._meta.table_name}" WHERE "{_key_column(table)}" = ?'
    return query, [(field.name, field.python_value) for field in fields]


@cache
def _update(table: type[Table], names: tuple[str, ...]) -> str:
    changes = ", ".join(f'"{table._meta.fields[name].column_name}" = ?' for name in names)
    return f'UPDATE "{table._meta.table_name}" SET {changes} WHERE "{_key_column(table)}" = ?'


@cache
def _key_column(table: type[Table]) -> str:
    assert table._meta.primary_key
    return str(table._meta.primary_key.column_name)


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

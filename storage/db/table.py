"""The base of every table, our kinds of column, and the one statement that changes a single row.

Times are seconds since the epoch. Only `storage` may import this module, so rows change only there.
"""

import json
from collections.abc import Callable, Mapping
from enum import StrEnum
from functools import cache
from typing import Any, Self, TypeVar, cast

import peewee

from storage.db.database import db, execute
from storage.states import IllegalMove

E = TypeVar("E", bound=StrEnum)
R = TypeVar("R", bound="Table")


class Table(peewee.Model):
    class Meta:
        database = db
        legacy_table_names = False

    # A worker reads and changes single rows all day. peewee's builder takes ten times as long over such a
    # statement as the database does, so `fetch` and `update_row` use prebuilt SQL.

    @classmethod
    def fetch(cls, key: object) -> Self | None:
        """Return the row with this primary key, if there is one."""
        query, columns = _select_sql(cls)
        found = execute(query, (key,)).fetchone()
        if found is None:
            return None
        row = cls.__new__(cls)
        pairs = zip(columns, found, strict=True)
        row.__data__ = {name: value if value is None else read(value) for (name, read), value in pairs}
        row._dirty, row.__rel__ = set(), {}  # type: ignore[attr-defined]
        return row

    @classmethod
    def load(cls, key: object) -> Self:
        """Return the row with this primary key, which must exist."""
        if row := cls.fetch(key):
            return row
        raise LookupError(f"{cls.__name__} {key} is gone")

    def reload(self) -> Self:
        """Return this row as it is stored now."""
        return self.load(self.__data__[_key_column(type(self))])


def update_row(row: Table, guard: str = "TRUE", /, **values: Any) -> None:
    """Store these columns, and set them on `row` too. Raises IllegalMove unless the SQL `guard` holds.

    Every column is written even if `row` has that value already, since `row` may have it from a
    transaction that was rolled back.
    """
    table, fields = type(row), row._meta.fields
    key = row.__data__[_key_column(table)]
    stored = [fields[name].db_value(value) for name, value in values.items()]
    if not execute(_update_sql(table, tuple(values), guard), (*stored, key)).rowcount:
        raise IllegalMove(f"{table.__name__} {key} does not meet `{guard}`, to change {', '.join(values)}")
    row.__data__.update(values)


def refresh_row(row: Table) -> None:
    """Set every column of `row` to what is stored now."""
    row.__data__.update(row.reload().__data__)


def copy_with(row: R, values: Mapping[str, Any]) -> R:
    """Return an unsaved copy of the row with other values in some columns."""
    return type(row)(**{**row.__data__, **values})


@cache
def _select_sql(table: type[Table]) -> tuple[str, list[tuple[str, Callable[[Any], Any]]]]:
    fields = table._meta.sorted_fields
    names = ", ".join(f'"{field.column_name}"' for field in fields)
    query = f'SELECT {names} FROM "{table._meta.table_name}" WHERE "{_key_column(table)}" = ?'
    return query, [(field.name, field.python_value) for field in fields]


@cache
def _update_sql(table: type[Table], names: tuple[str, ...], guard: str) -> str:
    changes = ", ".join(f'"{table._meta.fields[name].column_name}" = ?' for name in names)
    return f'UPDATE "{table._meta.table_name}" SET {changes} WHERE "{_key_column(table)}" = ? AND ({guard})'


@cache
def _key_column(table: type[Table]) -> str:
    assert table._meta.primary_key
    return str(table._meta.primary_key.column_name)


class Id(peewee.BigAutoField):
    """A primary key that is never used twice, even after its row is pruned."""

    def ddl(self, ctx: Any) -> Any:
        bound = self.model._meta.database
        if isinstance(db.obj if bound is db else bound, peewee.SqliteDatabase):
            return peewee.SQL('"id" INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT')
        return super().ddl(ctx)


class Json(peewee.Field):
    """A column of ASCII JSON, which can hold any text: NUL, and the bytes of names that are not UTF-8."""

    field_type = "TEXT"

    def db_value(self, value: Any) -> str | None:
        return None if value is None else json.dumps(value, separators=(",", ":"))

    def python_value(self, value: str | None) -> Any:
        return None if value is None else json.loads(value)


class Raw(peewee.Field):
    """A column for a file's name or a step's output, which is stored as the bytes that it was."""

    field_type = "BLOB"

    def db_value(self, value: Any) -> bytes | None:
        return None if value is None else encode(value)

    def python_value(self, value: bytes | None) -> str | None:
        return None if value is None else decode(value)


class _EnumField(peewee.Field):
    field_type = "TEXT"

    def __init__(self, enum: type[StrEnum], **options: Any) -> None:
        super().__init__(**options)
        self._members = {member.value: member for member in enum}

    def db_value(self, value: Any) -> str | None:
        return None if value is None else self._members[value].value

    def python_value(self, value: str | None) -> StrEnum | None:
        return None if value is None else self._members[value]


def encode(text: str) -> bytes:
    """Return the bytes that a `Raw` column stores for this text."""
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeEncodeError:  # half of a surrogate pair, which JSON can carry
        return text.encode(errors="replace")


def decode(raw: bytes) -> str:
    return bytes(raw).decode(errors="surrogateescape")


# The defaults below are the database's too, so that prebuilt inserts can leave the column out, and so that
# a migration can add it to rows that exist.


def enum_column(enum: type[E], default: E | None = None) -> "peewee.Field[E]":
    constraints = [peewee.SQL(f"DEFAULT '{default}'")] if default else None
    return cast("peewee.Field[E]", _EnumField(enum, default=default, constraints=constraints))


def optional_enum_column(enum: type[E]) -> "peewee.Field[E | None]":
    return cast("peewee.Field[E | None]", _EnumField(enum, null=True))


def counter_column() -> "peewee.BigIntegerField[int]":
    return peewee.BigIntegerField(default=0, constraints=[peewee.SQL("DEFAULT 0")])


def seconds_column() -> "peewee.DoubleField[float]":
    """A timestamp or a duration that starts at 0."""
    return peewee.DoubleField(default=0, constraints=[peewee.SQL("DEFAULT 0")])


def boolean_column() -> "peewee.BooleanField[bool]":
    return peewee.BooleanField(default=False, constraints=[peewee.SQL("DEFAULT FALSE")])

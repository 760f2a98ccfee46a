"""How the database can fail."""

from typing import Any


class Unavailable(Exception):
    """Locked, full or out of reach. Nothing was changed, and a later try may work."""

    def __init__(self, cause: object) -> None:
        super().__init__(str(cause).strip().partition("\n")[0])
        damaged = "not a database" in str(self) or "is malformed" in str(self)
        code = "database.damaged" if damaged else "database.unavailable"
        self.reason: dict[str, Any] = {"code": code, "cause": str(self)}


class Unusable(Exception):
    """Not a database that this release may touch."""

    def __init__(self, why: str, **data: Any) -> None:
        super().__init__(why, data)
        self.reason: dict[str, Any] = {"code": f"database.{why}", **data}


def is_outage(error: Exception) -> bool:
    """Told by name, since sqlite3, psycopg and peewee each have their own classes. Others are our bugs."""
    names = [kind.__name__ for kind in type(error).__mro__]
    return names[0] == "DatabaseError" or bool(
        {"OperationalError", "InterfaceError", "InternalError"} & {*names}
    )

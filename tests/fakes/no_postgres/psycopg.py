"""On the path of programs that use SQLite: they must work without the extra, and start a third sooner."""

raise ImportError("the postgres extra is not installed")

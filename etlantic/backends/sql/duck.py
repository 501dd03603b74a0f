"""Just enough of a SQLAlchemy dialect for DuckDB, which speaks PostgreSQL's SQL."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from types import SimpleNamespace
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import registry
from sqlalchemy.dialects.postgresql.base import PGDialect, PGIdentifierPreparer
from sqlalchemy.sql.compiler import DDLCompiler


class _Cursor:
    """Takes each result whole, as DuckDB allows no other work while one is unfinished."""

    def __init__(self, native: Any) -> None:
        self.native = native
        self.description: Any = None
        self.rowcount = -1
        self._rows: Iterator[Any] = iter(())

    def execute(self, statement: str, parameters: Sequence[object] = ()) -> None:
        self.description = self.native.execute(statement, parameters).description
        rows = self.native.fetchall()
        if rows and self.description[0][0] == "Count":
            self.rowcount = rows[0][0]
        self._rows = iter(rows)

    def executemany(self, statement: str, many: Iterable[Sequence[object]]) -> None:
        for parameters in many:
            self.execute(statement, parameters)

    def fetchone(self) -> Any:
        return next(self._rows, None)

    def fetchmany(self, size: int = 1) -> list[Any]:
        return list(islice(self._rows, size))

    def fetchall(self) -> list[Any]:
        return list(self._rows)

    def close(self) -> None:
        self._rows = iter(())


class _Driver:
    """DuckDB's own cursors are other connections, which would not see our temporary tables."""

    autocommit = True

    def __init__(self, native: Any) -> None:
        self.native = native
        self.interrupt = native.interrupt

    def cursor(self) -> _Cursor:
        return _Cursor(self.native)

    def close(self) -> None:
        """The connection may be the user's, and transactions are begun and ended in SQL."""

    commit = rollback = close


class _Preparer(PGIdentifierPreparer):
    def _requires_quotes(self, value: str) -> bool:
        return True  # DuckDB reserves more words than PostgreSQL does.


class DuckDBDialect(PGDialect):
    name = driver = "duckdb"
    default_paramstyle = "numeric_dollar"
    supports_statement_cache = True
    supports_native_decimal = True
    supports_native_enum = False
    ddl_compiler = DDLCompiler  # type: ignore[assignment]
    preparer = _Preparer
    _backslash_escapes = False

    @classmethod
    def import_dbapi(cls) -> Any:
        import duckdb

        return SimpleNamespace(paramstyle=cls.default_paramstyle, Error=duckdb.Error, Binary=bytes)

    def initialize(self, connection: sa.Connection) -> None:
        """PostgreSQL's questions about the server mean nothing here."""

    def do_execute(self, cursor: Any, statement: str, parameters: Any, context: Any = None) -> None:
        if context and (tables := context.execution_options.get("arrow_into")) is not None:
            tables.append(cursor.native.sql(statement, params=parameters).to_arrow_table())
        else:
            cursor.execute(statement, parameters)

    def has_table(
        self, connection: sa.Connection, table_name: str, schema: str | None = None, **options: Any
    ) -> bool:
        query = sa.text(
            "SELECT count(*) FROM information_schema.tables "
            "WHERE table_catalog IN (current_database(), 'temp') "
            "AND lower(table_name) = lower(:name) "
            "AND lower(table_schema) = lower(coalesce(:schema, current_schema()))"
        )
        return bool(connection.scalar(query, {"name": table_name, "schema": schema}))


registry.register("etlantic_duckdb", __name__, DuckDBDialect.__name__)


def open_file(path: str) -> Any:
    import duckdb

    native = duckdb.connect(path)
    native.execute("SET TimeZone = 'UTC'")
    return native


def connect(native: Any) -> sa.Connection:
    pool = sa.StaticPool(lambda: _Driver(native))  # type: ignore[arg-type]
    return sa.create_engine("etlantic_duckdb://", pool=pool, hide_parameters=True).connect()


def fetch_arrow(connection: sa.Connection, query: sa.Executable) -> Any:
    tables: list[Any] = []
    connection.execute(query, execution_options={"arrow_into": tables})
    return tables[0]

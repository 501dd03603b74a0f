"""Every operation builds a query. Only `aggregate`, `materialize` and a write run one."""

from __future__ import annotations

import re
import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql.base import PGDialect
from sqlalchemy.dialects.sqlite.base import SQLiteDialect

from etlantic.backends.sql import natives, rows, tables, types
from etlantic.backends.sql.columns import OPERATIONS, Translator, capabilities, literal
from etlantic.backends.sql.composed import Composed, compose
from etlantic.backends.sql.database import DUCKDB, SQLITE, Database, classify
from etlantic.backends.sql.describe import declares, describe
from etlantic.backends.sql.duck import DuckDBDialect
from etlantic.backends.sql.frames import Column, Origin, SqlFrame, exact
from etlantic.sdk import Engine, Expr, Failure, Frame, JobScope, Schema, arrow, expr, needs_extra
from etlantic.transform.compiler import Capabilities, Compiler

if TYPE_CHECKING:
    import pyarrow as pa
    from sqlglot import exp

# What, in a query, can give other rows on a second pass.
_VOLATILE = re.compile(
    r"\b(?:\w*random\w*|\w*uuid\w*|nextval|now|today|\w+_timestamp|timeofday|row_number|ntile)\s*\("
    r"|\b(?:current_(?:date|time|timestamp)|localtime\w*|limit|offset|fetch|distinct on)\b"
    r"|\b(?:table|using )sample\b|'now'",
    re.IGNORECASE,
)


class _Jobs(JobScope):
    def __init__(self, stop: Callable[[], None]) -> None:
        self._stop = stop

    def cancel(self) -> None:
        self._stop()


class SqlEngine(Engine):
    """`connection` is a URL, a DuckDB connection, or a SQLAlchemy Engine, Connection or Session.

    Without one, the engine is DuckDB in memory.
    """

    name = "sql"
    longest_chain = 16  # SQLAlchemy compiles a nested query by recursion.
    operations = OPERATIONS

    def __init__(self, connection: Any = None) -> None:
        self.database = Database(connection)
        self.dialect = self.database.dialect
        """`duckdb`, `postgresql` or `sqlite`."""
        self._adopted: dict[int, SqlFrame] = {}
        self._scratch: list[Callable[[sa.Connection], object]] = []

    def query(
        self,
        query: str | exp.Query,
        frames: Mapping[str, Frame] | None = None,
        parameters: Mapping[str, object] | None = None,
        schema: Schema | None = None,
    ) -> SqlFrame:
        """SQL text or a SQLGlot query, in which each name in `frames` is a table.

        `parameters` are bound to `:name` placeholders. Giving `schema` saves asking the database.
        """
        sources = {name: self.frame(each).statement for name, each in (frames or {}).items()}
        values = {name: literal(each, self.dialect) for name, each in (parameters or {}).items()}
        text = compose(query, sources, values, self.dialect)
        return self.over(text.columns().subquery(), schema)

    def frame(self, value: Frame) -> SqlFrame:
        """Any frame that `is_frame` accepts, as a `SqlFrame`."""
        if isinstance(value, SqlFrame):
            return value
        if id(value) not in self._adopted:  # The entry keeps `value` alive, and so its id.
            statement = natives.statement_of(value, self.dialect)
            source = statement.subquery()
            frame = self.over(source)
            if declares(source, frame.schema):
                frame = replace(frame, columns=dict(zip(frame.columns, source.c, strict=True)))
            origin = Origin(value, statement, source, frame.columns)
            self._adopted[id(value)] = replace(frame, origin=origin)
        return self._adopted[id(value)]

    def over(self, source: sa.FromClause, schema: Schema | None = None) -> SqlFrame:
        """The frame that reads all of a table or subquery."""
        if schema is None:
            with self.database.transaction() as connection:
                schema = describe(connection, source)
        columns: dict[str, Column] = {
            name: sa.column(exact(name), types.operand(type_)) for name, type_ in schema.items()
        }
        return SqlFrame(self, source, columns, schema)

    def describe(self, statement: sa.SelectBase) -> Schema:
        return self.over(statement.subquery()).types

    def text(self, frame: Frame) -> str:
        """The SQL of a frame, without its bound values."""
        known = isinstance(frame, SqlFrame)
        statement = frame.statement if known else natives.statement_of(frame, self.dialect)
        return str(statement.compile(dialect=self.named_dialect))

    def expression_text(self, expression: object) -> str:
        """A SQLAlchemy or Moltres expression for people to read, with its values if they print."""
        element = natives.expression_of(expression, self.dialect)
        options = {"literal_binds": True}
        try:
            return str(element.compile(dialect=self.named_dialect, compile_kwargs=options))
        except sa.exc.CompileError:
            return str(element.compile(dialect=self.named_dialect))

    def native(self, frame: Frame, like: Any = None) -> Any:
        """The rows in the form of the query that they came from, or of the Moltres frame `like`."""
        if like is None:
            return natives.as_native(self.frame(frame))
        return natives.as_moltres(self.frame(frame), like.database)

    @cached_property
    def named_dialect(self) -> sa.Dialect:
        """Writes `:name` for a bound value, whatever the driver."""
        kinds: dict[str, Any] = {DUCKDB: DuckDBDialect, SQLITE: SQLiteDialect}
        dialect: sa.Dialect = kinds.get(self.dialect, PGDialect)(paramstyle="named")
        return dialect

    def is_frame(self, value: object) -> bool:
        return isinstance(value, SqlFrame) or natives.is_native(value)

    def accept(self, frame: Frame, schema: Schema | None = None) -> SqlFrame:
        return self.frame(frame)

    def schema(self, frame: Frame) -> Schema:
        return self.frame(frame).schema

    def empty(self, schema: Schema) -> SqlFrame:
        nulls = (
            sa.cast(sa.null(), types.declare(type_, self.dialect)).label(exact(name))
            for name, type_ in schema.items()
        )
        return self.over(sa.select(*nulls).where(sa.false()).subquery(), schema)

    def select(self, frame: Frame, columns: Sequence[str]) -> SqlFrame:
        query = self.frame(frame)
        return replace(query, columns={name: query.column(name) for name in columns})

    def with_columns(self, frame: Frame, columns: Mapping[str, Expr]) -> SqlFrame:
        query = self._for(frame, list(columns.values()))
        translate = Translator(query)
        added = {name: translate(value) for name, value in columns.items()}
        known = {**query.types, **{name: translate.type_of(each) for name, each in columns.items()}}
        typed = {name: type_ for name, type_ in known.items() if type_}
        wider = replace(query, columns={**query.columns, **added}, types=typed)
        return wider.nested() if natives.has_window(added.values()) else wider

    def filter(self, frame: Frame, condition: Expr) -> SqlFrame:
        query = self._for(frame, [condition])
        if condition is expr.TRUE:
            return query
        where = Translator(query)(condition)
        if natives.has_window([where]):
            flag = f"_etlantic_{uuid.uuid4().hex[:8]}"
            kept = self.filter(self.with_columns(query, {flag: condition}), expr.col(flag))
            return self.select(kept, list(query.columns))
        return replace(query, conditions=(*query.conditions, where))

    def limit(self, frame: Frame, rows: int) -> SqlFrame:
        query = self.frame(frame)
        return query.nested(query.statement.limit(rows))

    def union(self, first: Frame, second: Frame) -> SqlFrame:
        top = self.frame(first)
        aligned = self.select(second, list(top.columns))
        return top.nested(sa.union_all(top.statement, aligned.statement))

    def anti_join(self, frame: Frame, other: Frame, on: Sequence[str]) -> SqlFrame:
        left, right = self.frame(frame).nested(), self.select(other, on)
        keys = {f"key_{index}": right.column(name) for index, name in enumerate(on)}
        found = right.selecting({**keys, "found": sa.literal_column("1")}).subquery()
        matches = (
            tables.same(left.column(name), found.c[key], self.dialect, _types(name, left, right))
            for name, key in zip(on, keys, strict=True)
        )
        joined = left.source.outerjoin(found, sa.and_(*matches))
        return replace(left, source=joined, conditions=(found.c.found.is_(None),)).nested()

    def aggregate(self, frame: Frame, measures: Mapping[str, Expr]) -> dict[str, Any]:
        frame = self._for(frame, list(measures.values()))
        translate = Translator(frame)
        raw = {
            f"m{index}": sa.type_coerce(translate(measure), sa.types.NULLTYPE)
            for index, measure in enumerate(measures.values())
        }
        with self.database.transaction() as connection:
            values = connection.execute(frame.selecting(raw)).one()
        return {
            name: translate.value_of(measure, value)
            for (name, measure), value in zip(measures.items(), values, strict=True)
        }

    def is_repeatable(self, frame: Frame) -> bool:
        compiled = self.frame(frame).statement.compile(dialect=self.named_dialect)
        clock = self.dialect == SQLITE and any(
            isinstance(value, str) and value == "now" for value in (compiled.params or {}).values()
        )
        return not (clock or _VOLATILE.search(str(compiled)))

    def materialize(self, frame: Frame) -> SqlFrame:
        frame, table = self.frame(frame), tables.scratch()
        with self.database.transaction(writes=True) as connection:
            tables.create_as(connection, table, frame.statement, "TEMPORARY")
        self._scratch.append(lambda connection: tables.drop(connection, table))
        return replace(self.over(table, frame.schema), origin=frame.origin)

    def to_arrow(self, frame: Frame) -> pa.RecordBatchReader:
        frame = self.frame(frame)
        with self.database.transaction() as connection:
            return arrow.stream(rows.fetch(connection, frame), frame.schema)

    def from_arrow(self, data: pa.Table | pa.RecordBatchReader) -> SqlFrame:
        held, table = arrow.table(data), tables.scratch()
        schema = arrow.from_schema(held.schema)
        with self.database.transaction(writes=self.dialect != DUCKDB) as connection:
            if self.dialect == DUCKDB:
                driver: Any = connection.connection.dbapi_connection
                driver.native.register(table.name, held)
                self._scratch.append(lambda _: driver.native.unregister(table.name))
            else:
                tables.create(connection, table, schema, "TEMPORARY")
                rows.load(connection, table.name, held, schema)
                self._scratch.append(lambda connection: tables.drop(connection, table))
        return self.over(table, schema)

    def scan_parquet(self, path: Path) -> SqlFrame | None:
        if self.dialect != DUCKDB:
            return None
        pattern = re.sub(r"[*?\[]", r"[\g<0>]", str(path))  # DuckDB reads a path as a glob.
        scan = Composed(
            "SELECT * FROM read_parquet(", sa.literal(pattern), ", hive_partitioning=0)"
        )
        return self.over(scan.columns().subquery())

    def sink_parquet(self, frame: Frame, path: Path) -> bool:
        if self.dialect != DUCKDB:
            return False
        frame = self.frame(frame)
        # A sum of integers has 128 bits, which DuckDB would write as a double.
        wide = (name for name, type_ in frame.schema.items() if type_ == "decimal(38,0)")
        exactly = {name: sa.cast(frame.column(name), sa.Numeric(38, 0)) for name in wide}
        query, file = frame.selecting({**frame.columns, **exactly}), sa.literal(str(path))
        with self.database.transaction() as connection:
            connection.execute(Composed("COPY (", query, ") TO ", file, " (FORMAT parquet)"))
        return True

    def asserting(
        self, frame: Frame, condition: Expr, column: str
    ) -> tuple[SqlFrame, Callable[[Exception], bool]] | None:
        """DuckDB keeps nothing between queries, so a counting pass would do the work twice."""
        if self.dialect != DUCKDB or self.frame(frame).origin is not None:
            return None
        token, type_ = f"invalid-row-{uuid.uuid4().hex}", self.frame(frame).type_of(column)
        checked = Expr("fail_if", (expr.col(column), ~condition.is_true()), token, type_)
        guarded = self.with_columns(frame, {column: checked})
        return guarded, lambda error: token in str(getattr(error, "orig", None) or error)

    @classmethod
    def capabilities(cls, options: Mapping[str, Any]) -> Capabilities | None:
        return capabilities(Database(options.get("connection")).dialect)

    def compiler(self) -> Compiler[Any]:
        with needs_extra("sql"):
            from etlantic.backends.sql.compiler import SqlCompiler

        return SqlCompiler(self)

    def classify(self, error: BaseException) -> Failure:
        if isinstance(error, sa.exc.StatementError):
            return classify(error)
        return super().classify(error)

    def jobs(self, run_id: str) -> JobScope:
        return _Jobs(self.database.interrupt)

    def close(self) -> None:
        """Drop the temporary tables, and close the connection if the engine opened it."""
        try:
            while self._scratch:
                with self.database.transaction() as connection:
                    self._scratch.pop()(connection)
        finally:
            self.database.close()

    def _for(self, frame: Frame, values: Sequence[Expr]) -> SqlFrame:
        """`frame`, able to compute the native expressions among `values`."""
        found = [node.value for value in values for node in value.walk() if node.op == "native"]
        expressions = [natives.expression_of(each, self.dialect) for each in found]
        return natives.reaching(self.frame(frame), expressions) if found else self.frame(frame)


def _types(name: str, *frames: SqlFrame) -> set[str]:
    return {frame.type_of(name) for frame in frames}

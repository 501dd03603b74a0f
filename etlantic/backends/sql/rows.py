"""The only places where rows pass through Python: to and from Arrow."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from etlantic.backends.sql import duck, types
from etlantic.backends.sql.database import DUCKDB, POSTGRESQL
from etlantic.backends.sql.frames import Column, SqlFrame, exact
from etlantic.sdk import Code, Schema, arrow, fault

if TYPE_CHECKING:
    import pyarrow as pa

BATCH_ROWS = 20_000


def fetch(connection: sa.Connection, frame: SqlFrame) -> pa.Table:
    """All at once: a stream would keep the run's one connection from any other work."""
    pa, schema, dialect = arrow.library(), frame.schema, connection.dialect.name
    if dialect == DUCKDB:
        return duck.fetch_arrow(connection, frame.statement)
    wanted = arrow.to_schema(schema)
    columns = {name: _readable(frame.column(name), schema[name], dialect) for name in schema}
    batches = [
        pa.record_batch(list(map(_array, wanted, zip(*part, strict=True))), schema=wanted)
        for part in connection.execute(frame.selecting(columns)).partitions(BATCH_ROWS)
    ]
    return pa.Table.from_batches(batches, wanted)


def load(connection: sa.Connection, name: str, data: pa.Table, schema: Schema) -> None:
    """Fill the table `name`, whose columns are those of `schema`."""
    dialect = connection.dialect.name
    columns = (
        sa.column(exact(key), types.converter(kind, dialect)) for key, kind in schema.items()
    )
    insert = sa.table(name, *columns).insert()
    for batch in data.to_batches(BATCH_ROWS):
        if rows := batch.to_pylist():
            connection.execute(insert, rows)


def _readable(column: Column, type_: str, dialect: str) -> Column:
    if dialect == POSTGRESQL and type_ in ("string", "array<string>"):
        return sa.cast(column, types.declare(type_, dialect))
    return sa.type_coerce(column, types.converter(type_, dialect))


def _array(field: pa.Field, values: tuple[Any, ...]) -> pa.Array:
    pa = arrow.library()
    try:
        if pa.types.is_integer(field.type):  # Arrow would cut the fraction off a float.
            return pa.array(values).cast(field.type)
        return pa.array(values, field.type)
    except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
        message = f"A value of '{field.name}' does not fit {arrow.from_type(field.type)}: {error}."
        raise fault(Code.UNSUPPORTED_TYPE, message, "Round or cast the column first.") from error

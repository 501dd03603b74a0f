"""A SQLAlchemy source, in the column types that SparkForge gets from pandas."""

from __future__ import annotations

from contextlib import suppress
from typing import Any
from uuid import UUID

from etlantic.sdk import needs_extra
from sparkforge_compat.sources.frames import to_spark
from sparkforge_compat.sources.models import SqlAlchemySource, is_given


def read(source: SqlAlchemySource, spark: Any) -> Any:
    with needs_extra("pandas"):
        import pandas as pd
        import pyarrow as pa

    from etlantic.backends.sql import open_url

    engine = open_url(str(source.url)) if source.engine is None else source.engine
    if is_given(source.query):
        rows = pd.read_sql(source.query, engine, dtype_backend="numpy_nullable")
    else:
        schema = source.schema or None
        rows = pd.read_sql_table(source.table, engine, schema, dtype_backend="numpy_nullable")
    columns = [_column(values) for _, values in rows.items()]
    return to_spark(pa.table(columns, names=list(rows.columns)), spark)


def _column(values: Any) -> Any:
    import pyarrow as pa

    if values.dtype == object:
        values = [str(value) if isinstance(value, UUID) else value for value in values]
    column = pa.array(values, from_pandas=True)
    if pa.types.is_null(column.type):
        return column.cast(pa.string())
    if pa.types.is_integer(column.type) and column.null_count:
        # SparkForge's tables hold these as doubles. One that a double would change stays whole.
        with suppress(pa.ArrowInvalid):
            return column.cast(pa.float64())
    return column

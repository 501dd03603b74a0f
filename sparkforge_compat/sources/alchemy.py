"""A SQLAlchemy source, in the column types that SparkForge gets from pandas.

pandas itself would round large integers beside a null or, with its nullable types, turn dates,
bytes and arrays into text.
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from contextlib import closing, nullcontext, suppress
from datetime import date, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any

from etlantic.sdk import needs_extra
from sparkforge_compat.sources.frames import to_spark
from sparkforge_compat.sources.models import SqlAlchemySource, is_given

Found = tuple[dict[str, str | None], Sequence[Sequence[Any]]]
"""Each column's Arrow type, where a table declares it, and the rows."""

_DECLARED = {
    bool: "bool",
    int: "int64",
    float: "double",
    Decimal: "double",
    date: "timestamp[us]",
    datetime: "timestamp[us]",
    bytes: "binary",
}


def read(source: SqlAlchemySource, spark: Any) -> Any:
    with needs_extra("sql"):
        import pyarrow as pa

    kinds, rows = _fetch(source)
    columns = [
        _column([row[index] for row in rows], kind) for index, kind in enumerate(kinds.values())
    ]
    return to_spark(pa.table(columns, names=list(kinds)), spark)


def _fetch(source: SqlAlchemySource) -> Found:
    with needs_extra("sql"):
        import sqlalchemy as sa

    engine: Any = source.url if source.engine is None else source.engine
    if isinstance(engine, str | sa.URL):
        engine = _open(engine)
    if hasattr(engine, "cursor"):  # A driver's own connection, which pandas takes too.
        with closing(engine.cursor()) as cursor:
            cursor.execute(source.query)
            return _untyped([column[0] for column in cursor.description]), cursor.fetchall()
    with engine.begin() if isinstance(engine, sa.Engine) else nullcontext(engine) as connection:
        if is_given(source.query):
            result = _query(connection, source.query)
            return _untyped(list(result.keys())), result.all()
        name, schema = str(source.table), source.schema or None
        table = sa.Table(
            name, sa.MetaData(), schema=schema, autoload_with=connection, resolve_fks=False
        )
        kinds = {str(column.name): _declared(column.type) for column in table.c}
        return kinds, connection.execute(table.select()).all()


def _open(url: Any) -> Any:
    from etlantic.backends.sql import open_url

    engine = open_url(url)
    file = engine.url.database if engine.name == "sqlite" else None
    if file and not file.startswith((":memory:", "file:")) and not Path(file).exists():
        raise FileNotFoundError(f"There is no database file {file}")  # Connecting would make one.
    return engine


def _query(connection: Any, query: Any) -> Any:
    if not isinstance(query, str):
        return connection.execute(query)
    # Under pandas, some drivers need each % doubled. A single one is no placeholder here.
    verbatim = "%" in query.replace("%%", "")
    return connection.exec_driver_sql(query, execution_options={"no_parameters": verbatim})


def _untyped(names: list[str]) -> dict[str, str | None]:
    if repeated := [name for name in names if names.count(name) > 1]:
        raise ValueError(f"The query gives two columns named '{repeated[0]}'")
    return dict.fromkeys(names)


def _declared(type_: Any) -> str | None:
    try:
        return _DECLARED.get(type_.python_type)
    except NotImplementedError:
        return None


def _column(values: list[Any], declared: str | None) -> Any:
    import pyarrow as pa

    try:
        column = pa.array([_plain(value) for value in values], from_pandas=True)
    except (pa.ArrowException, OverflowError):  # Values of several types, as JSON or SQLite has.
        return pa.array([None if value is None else _text(value) for value in values], pa.string())
    if pa.types.is_null(column.type) or pa.types.is_date(column.type):
        column = column.cast(declared or ("string" if column.type == pa.null() else column.type))
    if pa.types.is_integer(column.type) and column.null_count:
        # SparkForge's tables hold these as doubles. One that a double would change stays whole.
        with suppress(pa.ArrowInvalid):
            return column.cast(pa.float64())
    return column


def _plain(value: Any) -> Any:
    if value is None or isinstance(value, str | int | float | bytes | date | timedelta):
        return value
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, memoryview):
        return bytes(value)
    return float(value) if isinstance(value, Decimal) else _text(value)


def _text(value: Any) -> str:
    is_json = isinstance(value, dict | list)
    return json.dumps(value, default=str, ensure_ascii=False) if is_json else str(value)

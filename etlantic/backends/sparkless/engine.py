"""Sparkless lacks much of what the runtime needs, so it computes only the user's own code."""

from __future__ import annotations

from datetime import datetime
from functools import partial
from typing import Any

import pyarrow as pa
from sparkless.sql import types

from etlantic.backends.arrow import EagerEngine
from etlantic.backends.arrow.expressions import Evaluator, Values
from etlantic.sdk import Frame, arrow

_OUTCOME = "_etlantic_outcome"
_WIDER = {"tinyint": "bigint", "smallint": "bigint", "int": "bigint", "float": "double"}
"""Sparkless widens these when it stores them, so they would never match their own table."""
_CLASSES = {
    "boolean": "BooleanType",
    "int": "IntegerType",
    "bigint": "LongType",
    "float": "FloatType",
    "double": "DoubleType",
    "date": "DateType",
    "timestamp": "TimestampType",
    "timestamp_ntz": "TimestampType",
    "binary": "BinaryType",
}


class SparklessEngine(EagerEngine):
    name = "sparkless"

    def __init__(self, session: Any) -> None:
        self.session = session

    def is_frame(self, value: object) -> bool:
        return hasattr(type(value), "withColumn") and hasattr(type(value), "collect")

    def _table(self, frame: Frame) -> pa.Table:
        """Its timestamps have no zone. Taking them as UTC both ways leaves them as they were."""
        rows = [row.asDict() for row in frame.collect()]
        return pa.table(
            {
                field.name: _column([row[field.name] for row in rows], field.dataType)
                for field in frame.schema.fields
            }
        )

    def _frame(self, table: pa.Table) -> Frame:
        return self.session.createDataFrame(_plain(table.to_pylist()), _struct(table.schema))

    def _native(self, frame: Frame, expression: Any) -> Values:
        rows = frame.withColumn(_OUTCOME, expression).select(_OUTCOME).collect()
        return pa.array([row[_OUTCOME] for row in rows])

    def _evaluating(self, frame: Frame) -> tuple[pa.Table, Evaluator]:
        """A lazy frame may give its rows in another order each time, so rules see a fixed copy."""
        table = self._standard(frame)
        return table, Evaluator(table, partial(self._native, self._frame(table)))


def _column(values: list[Any], declared: Any) -> pa.Array:
    """Where the mock's schema and its values disagree, the values are right."""
    type_ = declared.simpleString()
    try:
        return pa.array(values, arrow.to_type(_WIDER.get(type_, type_)))
    except (pa.ArrowInvalid, pa.ArrowTypeError):
        return pa.array(values)


def _struct(fields: Any) -> Any:
    return types.StructType([types.StructField(each.name, _type(each.type)) for each in fields])


def _type(type_: pa.DataType) -> Any:
    if pa.types.is_struct(type_):
        return _struct(type_)
    if pa.types.is_map(type_):
        return types.MapType(_type(type_.key_type), _type(type_.item_type))
    if pa.types.is_list(type_):
        return types.ArrayType(_type(type_.value_type))
    if pa.types.is_decimal(type_):
        return types.DecimalType(type_.precision, type_.scale)
    return getattr(types, _CLASSES.get(arrow.from_type(type_), "StringType"))()


def _plain(value: Any) -> Any:
    match value:
        case datetime():
            return value.replace(tzinfo=None).isoformat()  # It nulls a datetime with a fraction.
        case dict():
            return {key: _plain(each) for key, each in value.items()}
        case [tuple(), *_]:
            return _plain(dict(value))
        case list():
            return list(map(_plain, value))
    return value

"""Correct the types that Sail announces for conditional expressions.

Sail says that `when(c, 0).otherwise(1.5)` has the type of its first branch, although it computes
Spark's common type: https://github.com/lakehq/sail/issues/2503
"""

from __future__ import annotations

import re
from typing import Any

import pyarrow as pa
from pyspark.sql.connect import proto
from pyspark.sql.pandas.types import from_arrow_type
from pyspark.sql.types import DataType, NumericType, StructField, StructType

_CONDITIONAL = re.compile(rb"(?i)when|if\b|nvl2")


def announce_computed_types(client: Any) -> None:
    """Make `frame.schema` give the numeric types that the frame's rows will have."""
    announced = client.schema

    def schema(plan: proto.Plan) -> StructType:
        fields: StructType = announced(plan)
        if not _CONDITIONAL.search(plan.SerializeToString()):
            return fields
        # The optimiser answers this without reading anything.
        empty = proto.Plan(root=proto.Relation(limit=proto.Limit(input=plan.root, limit=0)))
        computed = client.to_table(empty, {})[0].schema.types
        return StructType(
            [
                StructField(field.name, _type(field.dataType, real), field.nullable, field.metadata)
                for field, real in zip(fields, computed, strict=True)
            ]
        )

    vars(client)["schema"] = schema


def _type(announced: DataType, computed: pa.DataType) -> DataType:
    kinds = (pa.types.is_signed_integer, pa.types.is_floating, pa.types.is_decimal128)
    widened = isinstance(announced, NumericType) and any(is_kind(computed) for is_kind in kinds)
    return from_arrow_type(computed) if widened else announced

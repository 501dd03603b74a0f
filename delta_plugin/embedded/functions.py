"""Spell out casts that Spark makes by itself and Sail does not. On Spark they change nothing."""

from __future__ import annotations

from functools import cache, wraps
from typing import Any

from pyspark.sql.connect import functions


@cache
def add_implicit_casts() -> None:
    """`pyspark.sql.functions` looks its Connect twin up at each call, so earlier imports follow."""
    truncate = functions.date_trunc

    @wraps(truncate)
    def date_trunc(format: str, timestamp: Any) -> Any:
        # Of a string or a date, Sail makes a timestamp_ntz.
        column = functions.col(timestamp) if isinstance(timestamp, str) else timestamp
        return truncate(format, column.cast("timestamp"))

    vars(functions)["date_trunc"] = date_trunc

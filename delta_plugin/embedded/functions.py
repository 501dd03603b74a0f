"""Spell out casts that Spark makes by itself and Sail does not. On Spark they change nothing."""

from __future__ import annotations

from collections.abc import Callable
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
    for name in ("timestamp_seconds", "timestamp_millis", "timestamp_micros"):
        vars(functions)[name] = _in_session_zone(getattr(functions, name))


def _in_session_zone(function: Callable[..., Any]) -> Callable[..., Any]:
    """Sail would take the hour or the date of its result in UTC."""
    return wraps(function)(lambda *args, **named: function(*args, **named).cast("timestamp"))

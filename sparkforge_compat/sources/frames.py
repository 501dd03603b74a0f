"""Rows from a database, as a Spark frame."""

from __future__ import annotations

from typing import Any

from etlantic.sdk import expr, load_plugin
from sparkforge_compat.mock_backend import backend_for


def to_spark(rows: Any, spark: Any) -> Any:
    """Spark's own readers take a database's wall-clock times to be in the session's zone."""
    engine = load_plugin("engines", backend_for(spark).engine)(spark)
    frame = engine.from_arrow(rows)
    naive = (name for name, type_ in engine.schema(frame).items() if type_ == "timestamp_ntz")
    return engine.with_columns(
        frame, {name: expr.col(name).try_cast("timestamp") for name in naive}
    )

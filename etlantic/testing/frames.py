"""Small frames for tests, the same on every engine."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import pyarrow as pa

from etlantic.sdk import Engine, Frame, Schema, arrow


def table_of(schema: Schema, rows: Iterable[Sequence[object]]) -> pa.Table:
    named = [dict(zip(schema, row, strict=True)) for row in rows]
    return pa.Table.from_pylist(named, arrow.to_schema(schema))


def frame_of(engine: Engine, schema: Schema, rows: Iterable[Sequence[object]]) -> Frame:
    """A frame with these columns, from one tuple for each row."""
    return engine.from_arrow(table_of(schema, rows))


def rows_of(engine: Engine, frame: Frame) -> list[dict[str, Any]]:
    """The rows as dicts, in an order that does not depend on the engine."""
    return sorted(engine.to_arrow(frame).read_all().to_pylist(), key=repr)

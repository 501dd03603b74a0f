"""JSON and JSON Lines. Decimals, dates and NaN are written as text, and bytes as Base64."""

from __future__ import annotations

import base64
import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from etlantic.sdk import Schema, arrow
from etlantic.storage.json_rows import JsonLineRows, JsonRows
from etlantic.storage.reading import Reading
from etlantic.storage.text import Pass, TextFile


class Json(TextFile):
    """A list of objects, one for each row."""

    kind = "json"
    _frame_text = ("[\n", ",\n", "\n]\n")
    _rows = JsonRows

    def _names(self, expected: Schema) -> list[str]:
        return self._rows(self.path, None, Reading()).keys()

    def _reader(self, schema: Schema | None, reading: Reading) -> Pass:
        return self._rows(self.path, schema, reading)

    def _dump(self, rows: pa.RecordBatchReader, draft: Path, extends: bool) -> int:
        start, between, end = self._frame_text
        count = 0
        with draft.open("w", encoding="utf-8", newline="") as file:
            file.write(start)
            for count, line in enumerate(_lines(rows), 1):
                file.write(between + line if count > 1 else line)
            file.write(end if count or start else "")
        return count


class JsonLines(Json):
    """One object on each line."""

    kind = "jsonl"
    _frame_text = ("", "\n", "\n")
    _rows = JsonLineRows


def _lines(rows: pa.RecordBatchReader) -> Iterator[str]:
    encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False, default=_as_text).encode
    has_maps = any("map<" in type_ for type_ in arrow.from_schema(rows.schema).values())
    for batch in rows:
        for row in batch.to_pylist(maps_as_pydicts="strict" if has_maps else None):
            try:
                yield encode(row)
            except ValueError:
                yield encode(_finite(row))


def _as_text(value: Any) -> str:
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return str(value.isoformat() if hasattr(value, "isoformat") else value)


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _finite(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [_finite(inner) for inner in value]
    return json.dumps(value) if isinstance(value, float) and not math.isfinite(value) else value

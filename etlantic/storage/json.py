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
from etlantic.storage.rows import from_rows
from etlantic.storage.text import TextFile


class Json(TextFile):
    """A list of objects, one for each row."""

    kind = "json"
    _frame_text = ("[\n", ",\n", "\n]\n")

    def _values(self, text: str, decoder: json.JSONDecoder) -> list[Any]:
        values = decoder.decode(text) if text.strip() else None
        if not isinstance(values, list):
            raise ValueError("it must hold a list of objects, one for each row")
        return values

    def _rows(self, exact: bool = False) -> list[dict[str, Any]]:
        decoder = json.JSONDecoder(parse_float=_Number if exact else None)
        rows = self._values(self.path.read_text("utf-8-sig"), decoder)
        for index, row in enumerate(rows):
            if not isinstance(row, dict):
                raise ValueError(f"row {index + 1:,} is not an object")
        return rows

    def _names(self, expected: Schema) -> list[str]:
        return list({key: None for row in self._rows() for key in row})

    def _load(self, schema: Schema | None) -> pa.Table:
        exact = any("decimal" in type_ or "string" in type_ for type_ in (schema or {}).values())
        return from_rows(self._rows(exact), schema, str(self.path), self._spelling)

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

    def _values(self, text: str, decoder: json.JSONDecoder) -> list[Any]:
        values = []
        for number, line in enumerate(text.split("\n"), 1):
            try:
                values += [decoder.decode(line)] if line.strip() else []
            except json.JSONDecodeError as error:
                raise ValueError(f"{error.msg}: line {number:,} column {error.colno}") from error
        return values


class _Number(float):
    """A float that remembers its digits, in case its column is a decimal or a text."""

    def __init__(self, digits: str) -> None:
        self._digits = digits

    def __str__(self) -> str:
        return self._digits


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

"""JSON objects as typed rows. Arrow reads the lines that are like earlier ones; Python the rest."""

from __future__ import annotations

import json
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.json

from etlantic.diagnostics import limits
from etlantic.schema import INTEGERS
from etlantic.sdk import Schema, arrow
from etlantic.storage import blocks
from etlantic.storage.reading import Reading
from etlantic.storage.rows import (
    column,
    require_columns,
    require_one_spelling,
    respelled,
    without_empty_rows,
)
from etlantic.storage.values import Place

_SAMPLE_BYTES = 2**15
_NATIVE = (*INTEGERS, "double", "boolean")


class _Number(float):
    """A float that remembers its digits, in case its column is a decimal or a text."""

    def __init__(self, digits: str) -> None:
        self._digits = digits

    def __str__(self) -> str:
        return self._digits


class JsonRows:
    """A list of objects, which can only be parsed whole."""

    def __init__(self, path: Path, schema: Schema | None, reading: Reading) -> None:
        self._path = path
        self._label = str(path)
        self._schema = schema or {}
        self._reading = reading
        exact = any("decimal" in type_ or "string" in type_ for type_ in self._schema.values())
        self._decode = json.JSONDecoder(parse_float=_Number if exact else None).decode
        self._names: dict[str, str] = {}
        """The column of each key that has been met."""
        self._plain: dict[str, pa.DataType] = {}
        """The type in which each key's values stand in the file, if that is a simple one."""
        self._count = 0

    def __call__(self) -> Iterator[pa.Table]:
        self._count = 0
        with limits.recursing(self._label, limits.VALUE_DEPTH):
            yield from self._tables()
        if self._count:
            require_columns(self._names.values(), self._schema, self._label)
        else:
            yield arrow.to_schema(self._schema).empty_table()

    def keys(self) -> list[str]:
        return list({key: None for rows in self._objects() for row in rows for key in row})

    def _tables(self) -> Iterator[pa.Table]:
        for rows in self._objects():
            yield from self._from_objects(rows)

    def _objects(self) -> Iterator[list[dict[str, Any]]]:
        text = self._path.read_text("utf-8-sig")
        try:
            rows = self._decode(text) if text.strip() else None
        except json.JSONDecodeError as error:
            raise _malformed(error, f"line {error.lineno:,}") from error
        if not isinstance(rows, list):
            raise ValueError("it must hold a list of objects, one for each row")
        for number, row in enumerate(rows, 1):
            if not isinstance(row, dict):
                raise ValueError(f"row {number:,} is not an object")
        yield rows

    def _from_objects(self, rows: list[dict[str, Any]]) -> Iterator[pa.Table]:
        if not rows:
            return
        keys = list(self._names | {key: None for row in rows for key in row})
        limits.COLUMNS.check(len(keys), self._label)
        require_one_spelling(rows, keys, self._names, self._schema, self._label)
        self._names = dict(zip(keys, respelled(keys, self._schema, self._label), strict=True))
        columns = {
            name: self._column(key, [row.get(key) for row in rows])
            for key, name in self._names.items()
        }
        self._count += len(rows)
        yield arrow.table(pa.table(columns))

    def _column(self, key: str, values: list[Any]) -> pa.Array:
        name, kinds = self._names[key], set(map(type, values))
        if type_ := self._schema.get(name):
            typed = column(values, type_, self._place(name), self._reading)
            as_text = str in kinds or type_ not in _NATIVE
            self._plain[key] = pa.string() if as_text else typed.type
            return typed
        if kinds & {list, dict}:
            limits.check_depth(values, self._label, limits.VALUE_DEPTH, around=1)
        found = arrow.from_rows([{name: value} for value in values])[name]
        self._plain[key] = wide = self._reading.widened(found.type, name)
        return found if found.type == wide else pa.array(values, wide)

    def _place(self, name: str) -> Place:
        return Place(self._label, name, self._count)


class JsonLineRows(JsonRows):
    def _tables(self) -> Iterator[pa.Table]:
        pieces = self._blocks()
        yield from self._from_objects(self._decoded(next(pieces, b""), 0))
        for index, (block, parsed) in enumerate(blocks.ahead(self._by_arrow, pieces), 1):
            table = parsed.result()
            if table is not None and table.schema == pa.schema(self._plain):
                yield self._from_arrow(table)
            else:
                yield from self._from_objects(self._decoded(block, index))

    def _objects(self) -> Iterator[list[dict[str, Any]]]:
        return (self._decoded(block, index) for index, block in enumerate(self._blocks()))

    def _blocks(self) -> Iterator[bytes]:
        """The first is small, since only Python can read it."""
        with self._path.open("rb") as file:
            pieces = blocks.whole_lines(file, blocks.BLOCK_BYTES, self._label)
            first = next(pieces, b"").removeprefix(b"\xef\xbb\xbf")
            end = first.find(b"\n", _SAMPLE_BYTES) + 1
            yield from filter(None, (first[:end], first[end:]))
            yield from pieces

    def _decoded(self, block: bytes, index: int) -> list[dict[str, Any]]:
        def line_at(number: int) -> str:
            above = sum(len(each.splitlines()) for each in islice(self._blocks(), index))
            return f"line {above + number:,}"

        rows = []
        for number, line in enumerate(block.splitlines(), 1):
            if not (text := line.decode()).strip():
                continue
            if text.lstrip().startswith("["):
                raise ValueError(f"{line_at(number)} begins a list, which belongs in a .json file")
            try:
                rows.append(self._decode(text))
            except json.JSONDecodeError as error:
                raise _malformed(error, line_at(number)) from error
            if not isinstance(rows[-1], dict):
                raise ValueError(f"{line_at(number)} is not an object")
        return rows

    def _by_arrow(self, block: bytes) -> pa.Table | None:
        """None for a block with a new key, a value of another kind, or any fault."""
        types = (arrow.to_type(self._schema.get(name, "void")) for name in self._names.values())
        plain = pa.schema(dict(self._plain))
        nested = any(map(pa.types.is_nested, [*types, *plain.types]))
        if nested or not plain or not block.lstrip().startswith(b"{"):
            return None
        try:
            table = pyarrow.json.read_json(
                pa.BufferReader(block),
                pyarrow.json.ReadOptions(use_threads=False, block_size=len(block) + 1),
                pyarrow.json.ParseOptions(explicit_schema=plain, unexpected_field_behavior="error"),
            )
            table.validate(full=True)  # Arrow does not check that the text is UTF-8.
        except pa.ArrowInvalid:
            return None
        # It also takes a line of `null` for a row.
        return table if len(without_empty_rows(table)) == len(table) else None

    def _from_arrow(self, table: pa.Table) -> pa.Table:
        columns = {}
        for key, name in self._names.items():
            values = table[key]
            if name in self._schema and values.type == pa.string():
                values = self._reading.parse(values, self._schema[name], self._place(name))
            columns[name] = values
        self._count += len(table)
        return pa.table(columns)


def _malformed(error: json.JSONDecodeError, line: str) -> ValueError:
    near = error.doc[max(0, error.pos - 20) : error.pos + 20]
    return ValueError(f"{error.msg}: {line} column {error.colno}, near {near.strip()!r}")

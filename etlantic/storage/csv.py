"""CSV, as programs and spreadsheets write it. An empty cell is null, and `""` is an empty text."""

from __future__ import annotations

import csv
import io
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from etlantic.sdk import Code, Schema, arrow, fault, quoted
from etlantic.storage.rows import folded, respelled
from etlantic.storage.text import TextFile
from etlantic.storage.values import Place, infer, parse

_SEPARATORS = ",;\t|"
_HEAD_LINES = 100


@dataclass(frozen=True, slots=True)
class _Header:
    separator: str
    names: list[str]
    start: int
    """How many lines are above it."""
    end: int
    padded: bool
    """Whether a space follows each separator, and so is no part of a value."""


class Csv(TextFile):
    """The options are for what a file cannot show: `01/02/2024`, `1,234` or its encoding."""

    kind = "csv"

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        separator: str | None = None,
        encoding: str = "utf-8",
        skip_lines: int = 0,
        decimal: str | None = None,
        date_format: str | None = None,
    ) -> None:
        super().__init__(path, decimal=decimal, date_format=date_format)
        if separator is not None and len(separator.encode()) != 1:
            raise fault(Code.INVALID_ARGUMENT, f"separator is {separator!r}; give one character.")
        self._separator = separator
        self._encoding = encoding
        self._skip_lines = skip_lines

    def _head(self) -> list[str]:
        with self.path.open(encoding=self._encoding, newline="") as file:
            lines = islice(file, self._skip_lines + _HEAD_LINES)
            return [line.removeprefix("\ufeff") for line in lines]

    def _header(self, schema: Schema | None) -> _Header | None:
        """The row that has most of the expected names, or else the first row."""
        lines, wanted = self._head(), set(map(folded, schema or ()))
        tables = [list(self._rows(lines, each)) for each in self._separator or _SEPARATORS]
        if not all(tables):
            return None
        best = max(
            (row for rows in tables for row in rows),
            key=lambda row: (len(wanted & set(map(folded, row.names))), -row.start, len(row.names)),
        )
        if not wanted and sum(map(bool, best.names)) == 1 and _has_title(tables):
            raise fault(
                Code.UNREADABLE_FILE,
                f"Line {best.start + 1} of {self.path} looks like a title, not a header.",
                "Give Csv(path, skip_lines=...) or separator=, or the columns to expect.",
            )
        return best

    def _rows(self, lines: list[str], separator: str) -> Iterator[_Header]:
        start = self._skip_lines
        reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True)
        with suppress(csv.Error):  # A cell too long for this reader is data, and ends the search.
            for cells in reader:
                end = self._skip_lines + reader.line_num
                if "".join(cells).strip(f"{_SEPARATORS} \r\n"):
                    padded = lines[start].count(f"{separator} ") >= len(cells) - 1 > 0
                    yield _Header(separator, [cell.strip() for cell in cells], start, end, padded)
                start = end

    def _names(self, expected: Schema) -> list[str]:
        return header.names if (header := self._header(expected)) else []

    def _load(self, schema: Schema | None) -> pa.Table:
        label = str(self.path)
        header = self._header(schema)
        if header is None:
            raise ValueError("it is empty, with not even a header")
        names = respelled(header.names, schema, label)
        if repeated := {name for name in names if name and names.count(name) > 1}:
            raise ValueError(f"its header repeats {quoted(sorted(repeated))}")
        cells = _without_empty_rows(_cells(self._body(header), header))
        columns = {}
        for index, (name, texts) in enumerate(zip(names, cells.columns, strict=True)):
            if header.padded and index:
                texts = pc.utf8_ltrim(texts, " ")
                texts = pc.if_else(pc.equal(texts, ""), None, texts)
            if schema and name in schema:
                columns[name] = parse(texts, schema[name], Place(label, name), self._spelling)
            elif name or texts.null_count < len(texts):
                columns[name or f"column_{index + 1}"] = texts if schema else infer(texts)
        return pa.table(columns)

    def _body(self, header: _Header) -> pa.Buffer:
        """The text below the header, in UTF-8."""
        data = self.path.read_bytes()
        if self._encoding != "utf-8":
            data = data.decode(self._encoding).encode()
        above = islice(io.TextIOWrapper(io.BytesIO(data), "utf-8", newline=""), header.end)
        return pa.py_buffer(data).slice(sum(len(line.encode()) for line in above))

    def _dump(self, rows: pa.RecordBatchReader, draft: Path, extends: bool) -> int:
        schema = arrow.from_schema(rows.schema)
        if unfit := [name for name, type_ in schema.items() if "<" in type_ or type_ == "binary"]:
            message = f"CSV cannot hold the lists, records or bytes in {quoted(unfit)}."
            raise fault(Code.TYPE_NOT_HELD, message, "Use Parquet or JSON Lines.")
        header = self._header(schema) if extends else None
        separator = header.separator if header else self._separator or ","
        title = self._head()[: header.start] if header else ["\n"] * self._skip_lines
        count = 0
        with draft.open("w", encoding=self._encoding, newline="") as file:
            file.writelines(title)
            csv.writer(file, delimiter=separator, lineterminator="\n").writerow(schema)
            for batch in rows:
                file.write(self._text(batch, separator))
                count += batch.num_rows
        return count

    def _text(self, batch: pa.RecordBatch, separator: str) -> str:
        for index, field in enumerate(batch.schema):
            fractional = pa.types.is_floating(field.type) or pa.types.is_decimal(field.type)
            if fractional and self._spelling.decimal == ",":
                spelled = pc.replace_substring(batch.column(index).cast(pa.string()), ".", ",")
                batch = batch.set_column(index, field.name, spelled)
        sink = io.BytesIO()
        options = pyarrow.csv.WriteOptions(include_header=False, delimiter=separator)
        pyarrow.csv.write_csv(batch, sink, options)
        return sink.getvalue().decode()


def _has_title(tables: list[list[_Header]]) -> bool:
    """Whether, under some separator, rows of several values follow a first row of one."""
    return any(len(rows) > 1 and sum(map(bool, rows[-1].names)) > 1 for rows in tables)


def _cells(body: pa.Buffer, header: _Header) -> pa.Table:
    """Every value as text, under its column's number."""
    schema = arrow.to_schema({str(index): "string" for index in range(len(header.names))})
    if not body.size:
        return schema.empty_table()
    ragged = []

    def set_aside(row: Any) -> str:
        if row.text.strip(f"{header.separator} \t"):
            ragged.append(row)
        return "skip"

    table = pyarrow.csv.read_csv(
        pa.BufferReader(body),
        pyarrow.csv.ReadOptions(column_names=schema.names, block_size=4 << 20),
        pyarrow.csv.ParseOptions(
            delimiter=header.separator, newlines_in_values=True, invalid_row_handler=set_aside
        ),
        pyarrow.csv.ConvertOptions(
            column_types=schema,
            null_values=[""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        ),
    )
    if ragged:
        row = ragged[0]
        counts = f"{row.actual_columns} values where the header has {row.expected_columns}"
        raise ValueError(f"the row {row.text[:80]!r} has {counts}")
    last = table.columns[-1][-1].as_py() if table.num_rows else None
    if last and "\n" in last and not body[-64:].to_pybytes().rstrip().endswith(b'"'):
        raise ValueError(f"the quote before {last[:40]!r} is never closed")
    return table


def _without_empty_rows(cells: pa.Table) -> pa.Table:
    if not all(texts.null_count for texts in cells.columns):
        return cells
    return cells.filter(reduce(pc.or_, map(pc.is_valid, cells.columns)))

"""CSV, as programs and spreadsheets write it."""

from __future__ import annotations

import csv
import io
import os
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from etlantic.sdk import Code, Schema, arrow, fault, quoted
from etlantic.storage.blocks import ahead
from etlantic.storage.csv_cells import Header, find_header, read_cells
from etlantic.storage.reading import Reading
from etlantic.storage.rows import require_columns, respelled
from etlantic.storage.text import Pass, TextFile
from etlantic.storage.values import Place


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

    def _header(self, schema: Schema | None) -> Header | None:
        return find_header(self.path, self._encoding, self._skip_lines, self._separator, schema)

    def _names(self, expected: Schema) -> list[str]:
        return header.names if (header := self._header(expected)) else []

    def _reader(self, schema: Schema | None, reading: Reading) -> Pass:
        return partial(self._tables, schema, reading, set())

    def _tables(
        self, schema: Schema | None, reading: Reading, filled: set[int]
    ) -> Iterator[pa.Table]:
        """A column with no name is kept only if it is `filled`, with at least one value."""
        label, above = str(self.path), 0
        header = self._header(schema)
        if header is None:
            raise ValueError("it is empty, with not even a header")
        names = respelled(header.names, schema, label)
        require_columns(names, schema, label)
        if repeated := [name for name, times in Counter(names).items() if name and times > 1]:
            raise ValueError(f"its header repeats {quoted(sorted(repeated))}")
        for cells in read_cells(self.path, self._encoding, header):
            columns = {}
            for index, (name, texts) in enumerate(zip(names, cells.columns, strict=True)):
                if texts.null_count < len(texts):
                    filled.add(index)
                if schema and name in schema:
                    columns[name] = reading.parse(texts, schema[name], Place(label, name, above))
                elif name or index in filled:
                    given = name or f"column_{index + 1}"
                    columns[given] = texts if schema else reading.infer(texts, given)
            above += len(cells)
            yield pa.table(columns)

    def _dump(self, rows: pa.RecordBatchReader, draft: Path, extends: bool) -> int:
        schema = arrow.from_schema(rows.schema)
        if unfit := [name for name, type_ in schema.items() if "<" in type_ or type_ == "binary"]:
            message = f"CSV cannot hold the lists, records or bytes in {quoted(unfit)}."
            raise fault(Code.TYPE_NOT_HELD, message, "Use Parquet or JSON Lines.")
        header = self._header(schema) if extends else None
        separator = header.separator if header else self._separator or ","
        title = header.title if header else ["\n"] * self._skip_lines
        count = 0
        with draft.open("w", encoding=self._encoding, newline="") as file:
            file.writelines(title)
            csv.writer(file, delimiter=separator, lineterminator="\n").writerow(schema)
            for batch, text in ahead(partial(self._text, separator=separator), rows):
                file.write(text.result())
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

"""Find a CSV file's header, and read the cells below it as text."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from etlantic.diagnostics import limits
from etlantic.sdk import Code, Schema, arrow, fault
from etlantic.storage import blocks
from etlantic.storage.rows import folded, without_empty_rows

_SEPARATORS = ",;\t|"
_HEAD_LINES = 100
_HEAD_CHARACTERS = 2**21
_QUOTED = re.compile(r'(?:"[^"]*")+')


@dataclass(frozen=True, slots=True)
class Header:
    separator: str
    names: list[str]
    lines: list[str]
    """The first lines of the file."""
    start: int
    """How many lines are above it."""
    end: int

    @property
    def title(self) -> list[str]:
        return self.lines[: self.start]

    @property
    def is_padded(self) -> bool:
        """Whether a space follows each separator, and so is no part of a value."""
        return self.lines[self.start].count(f"{self.separator} ") >= len(self.names) - 1 > 0

    @property
    def quotes_all(self) -> bool:
        """Whether every cell is in quotes, so that `""` is the only way to write a null."""
        text = "".join(self.lines[self.start :]).removeprefix("\ufeff")
        outline, cut_short, _ = _QUOTED.sub("\0", text).partition('"')
        rows = outline.splitlines()[: -1 if cut_short else None]
        return set(filter(None, rows)) == {self.separator.join("\0" * len(self.names))}


def find_header(
    path: Path, encoding: str, skip: int, separator: str | None, schema: Schema | None
) -> Header | None:
    """The row that has most of the expected names, or else the first row."""
    lines, wanted = list(_head(path, encoding, skip)), set(map(folded, schema or ()))
    tables = [list(_rows(lines, skip, each)) for each in separator or _SEPARATORS]
    if not any(tables):
        return None
    rows = sorted((row for rows in tables for row in rows), key=lambda r: (r.start, -len(r.names)))
    best, most = rows[0], 0
    for row in rows:
        if most == len(wanted):
            break
        if (matched := len(wanted & set(map(folded, row.names)))) > most:
            best, most = row, matched
    if not wanted and sum(map(bool, best.names)) == 1 and _has_title(tables):
        raise fault(
            Code.UNREADABLE_FILE,
            f"Line {best.start + 1} of {path} looks like a title, not a header.",
            "Give Csv(path, skip_lines=...) or separator=, or the columns to expect.",
        )
    limits.COLUMNS.check(len(best.names), path)
    return best


def _head(path: Path, encoding: str, skip: int) -> Iterator[str]:
    with path.open(encoding=encoding, newline="") as file:
        lines, room = iter(partial(file.readline, _HEAD_CHARACTERS), ""), _HEAD_CHARACTERS
        yield from islice(lines, skip)
        for number, line in enumerate(islice(lines, _HEAD_LINES)):
            if (room := room - len(line)) <= 0:
                if not number:
                    raise ValueError("its first line is too long to be a header")
                return
            yield line


def _rows(lines: list[str], skip: int, separator: str) -> Iterator[Header]:
    start, texts = skip, (line.removeprefix("\ufeff") for line in lines[skip:])
    reader = csv.reader(texts, delimiter=separator, skipinitialspace=True)
    with suppress(csv.Error):  # A cell too long for this reader is data, and ends the search.
        for cells in reader:
            end = skip + reader.line_num
            if "".join(cells).strip(f"{_SEPARATORS} \r\n"):
                yield Header(separator, [cell.strip() for cell in cells], lines, start, end)
            start = end


def _has_title(tables: list[list[Header]]) -> bool:
    """Whether, under some separator, rows of several values follow a first row of one."""
    return any(len(rows) > 1 and sum(map(bool, rows[-1].names)) > 1 for rows in tables)


def read_cells(path: Path, encoding: str, header: Header) -> Iterator[pa.Table]:
    """Blocks of rows, at least one, with each value under its column's number."""
    parser = _Parser(header)
    size = blocks.BLOCK_BYTES * (1 + min(len(header.names) // 256, 3))  # A column has a fixed cost.
    with pa.transcoding_input_stream(pa.OSFile(str(path)), encoding, "utf-8") as file:
        file.read(len("".join(header.lines[: header.end]).encode()))
        unfinished, any_rows = b"", False
        for block, parsed in blocks.ahead(parser.parse, blocks.whole_lines(file, size, str(path))):
            # A block that begins inside quotes was parsed in vain.
            cells = parser.parse(block := unfinished + block) if unfinished else parsed.result()
            unfinished = block if cells is None else b""
            if len(unfinished) > limits.ROW_BYTES.most:
                break
            if cells is not None and len(cells):
                any_rows = True
                yield cells
    if unfinished:
        within = f" within {limits.ROW_BYTES}" * (len(unfinished) > limits.ROW_BYTES.most)
        opened = _QUOTED.sub("", unfinished.decode(errors="replace")).rpartition('"')[2]
        raise ValueError(f"the quote before {opened[:40]!r} is never closed{within}")
    if not any_rows:
        yield parser.schema.empty_table()


class _Parser:
    def __init__(self, header: Header) -> None:
        self.schema = arrow.to_schema({str(index): "string" for index in range(len(header.names))})
        self._separator = header.separator
        self._padded = header.is_padded
        self._last_row = header.separator * len(header.names) + "end of block"
        self._conversion = pyarrow.csv.ConvertOptions(
            column_types=self.schema,
            null_values=[""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=header.quotes_all,
        )

    def parse(self, block: bytes) -> pa.Table | None:
        """None if it ends inside quotes, which shows as an added last row that is not seen."""
        ragged = []

        def set_aside(row: Any) -> str:
            if row.text.strip(f"{self._separator} \t"):
                ragged.append(row)
            return "skip"

        text = b"\n".join((b"", block, self._last_row.encode()))
        cells = pyarrow.csv.read_csv(
            pa.BufferReader(text),
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=len(text) + 1, column_names=self.schema.names
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self._separator, newlines_in_values=True, invalid_row_handler=set_aside
            ),
            self._conversion,
        )
        if not ragged or ragged.pop().text != self._last_row:
            return None
        if ragged:
            row = ragged[0]
            counts = f"{row.actual_columns} values where the header has {row.expected_columns}"
            raise ValueError(f"the row {row.text[:80]!r} has {counts}")
        if self._padded:
            first, *others = cells.columns
            cells = pa.table([first, *map(_unpadded, others)], schema=self.schema)
        return without_empty_rows(cells)


def _unpadded(texts: Any) -> Any:
    """Arrow takes a quote that follows a space as part of the value."""
    bare = pc.utf8_ltrim(texts, " ")
    inner = pc.replace_substring(pc.utf8_slice_codeunits(bare, 1, -1), '""', '"')
    in_quotes = pc.and_(pc.starts_with(texts, ' "'), pc.match_substring_regex(bare, '^".*"$'))
    return pc.if_else(pc.equal(bare, ""), None, pc.if_else(in_quotes, inner, bare))

"""What the formats that keep no types have in common."""

from __future__ import annotations

import os
from abc import abstractmethod

import pyarrow as pa

from etlantic.sdk import Schema, arrow
from etlantic.storage.files import File
from etlantic.storage.rows import folded
from etlantic.storage.values import Spelling


class TextFile(File):
    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        decimal: str | None = None,
        date_format: str | None = None,
    ) -> None:
        super().__init__(path)
        self._spelling = Spelling(decimal, date_format)

    @abstractmethod
    def _names(self, expected: Schema) -> list[str]:
        """The columns in the file."""

    def _stored(self, expected: Schema) -> pa.Table:
        present = set(map(folded, self._names(expected)))
        if not present:
            return arrow.to_schema(expected).empty_table()
        return self._load(
            {name: type_ for name, type_ in expected.items() if folded(name) in present}
        )

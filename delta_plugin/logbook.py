"""A Delta table that takes a few rows at a time, from many writers at once.

Unlike a sink's writes, these appends carry no state, so rivals never conflict.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, TypeAlias

from etlantic.sdk import Schema

Row: TypeAlias = Mapping[str, Any]
"""Strings, numbers, booleans and datetimes. One without a zone is in local time."""


@dataclass(frozen=True, slots=True)
class Newest:
    """The rows that hold the `equal` values, newest first by the timestamp column `by`."""

    by: str
    equal: Mapping[str, str] = field(default_factory=dict)
    since: datetime | None = None
    limit: int | None = None


class Logbook(ABC):
    @abstractmethod
    def columns(self) -> Schema | None:
        """None if there is no table."""

    @abstractmethod
    def create(self, columns: Schema, partition_by: Sequence[str] = ()) -> None:
        """Make an empty table, unless a rival just has."""

    @abstractmethod
    def append(self, rows: Sequence[Row], columns: Schema) -> None:
        """One commit to the existing table. It gains new columns; those not given are null."""

    @abstractmethod
    def read(self, wanted: Newest) -> list[dict[str, Any]]:
        """Rows of the existing table. Every datetime has a zone."""

    def ensure(self, columns: Schema, partition_by: Sequence[str] = ()) -> Schema:
        """The stored columns, of a table that is first made if need be."""
        if (stored := self.columns()) is None:
            self.create(columns, partition_by)
        return stored or self.columns() or columns

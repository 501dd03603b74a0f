"""The frame of the `arrow` engine."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pyarrow as pa


@dataclass(frozen=True)
class Batches:
    """Rows that are read anew, one Arrow batch at a time, each time that they are iterated."""

    schema: pa.Schema
    open: Callable[[], Iterable[pa.RecordBatch]]
    repeatable: bool = True
    """False if a second pass could see other rows, or would run user code again."""
    rows: int | None = None
    """How many there are, if that is known beforehand."""

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        return iter(self.open())

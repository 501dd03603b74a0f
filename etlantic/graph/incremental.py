"""How a sink tells new input rows from those that it has already taken."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum

from etlantic.graph.refs import OutputRef


class StrategyKind(StrEnum):
    WATERMARK = "watermark"
    BATCH = "batch"


@dataclass(frozen=True, slots=True)
class IncrementalStrategy:
    kind: StrategyKind
    field: str | None = None
    target_field: str | None = None

    @classmethod
    def watermark(cls, field: str, *, target_field: str | None = None) -> IncrementalStrategy:
        """Take the rows whose `field` is past the last run's.

        With `target_field`, the bound is that column's maximum in the target, so other writers,
        deletes and restores need no special care. Without it, the bound is the recorded one.
        """
        return cls(StrategyKind.WATERMARK, field, target_field)

    @classmethod
    def batch(cls) -> IncrementalStrategy:
        """Take every row given, unless a failed run already took the very same rows."""
        return cls(StrategyKind.BATCH)


@dataclass(frozen=True, slots=True)
class Increment:
    """On the way from `of` to its sink, only the rows that `strategy` selects are passed."""

    of: OutputRef
    strategy: IncrementalStrategy

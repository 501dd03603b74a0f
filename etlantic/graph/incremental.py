"""How a sink tells new input rows from those that it has already taken."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from enum import StrEnum
from typing import Literal

from etlantic.diagnostics import Code, fault
from etlantic.graph.refs import OutputRef
from etlantic.graph.writes import WriteIntent

_DURATION = re.compile(r"\s*(\d+(?:\.\d+)?)\s*(second|minute|hour|day|week)s?\s*", re.IGNORECASE)


class StrategyKind(StrEnum):
    WATERMARK = "watermark"
    CURSOR = "cursor"
    CHANGE_FEED = "change_feed"
    SNAPSHOT_DIFF = "snapshot_diff"
    BATCH = "batch"


@dataclass(frozen=True, slots=True)
class IncrementalStrategy:
    kind: StrategyKind
    field: str | None = None
    target_field: str | None = None
    overlap: int | float | timedelta | None = None
    descending: bool = False
    keys: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.kind in (StrategyKind.WATERMARK, StrategyKind.CURSOR) and self.field is None:
            raise fault(Code.INVALID_ARGUMENT, f"A {self.kind} needs a field.")
        if self.kind is StrategyKind.SNAPSHOT_DIFF and not self.keys:
            raise fault(Code.INVALID_ARGUMENT, "A snapshot diff needs at least one key column.")

    @classmethod
    def watermark(
        cls,
        field: str,
        *,
        ordering: Literal["ascending", "descending"] = "ascending",
        overlap: str | timedelta | float | None = None,
        target_field: str | None = None,
    ) -> IncrementalStrategy:
        """Take the rows whose `field` is past the last run's.

        `overlap`, such as "5 minutes" or a number, reads that far back again for late rows, and
        needs a merge. With `target_field`, the bound is that column's maximum in the target, so
        other writers, deletes and restores need no care; without it, the bound is the recorded one.
        """
        if ordering not in ("ascending", "descending"):
            message = f"ordering must be 'ascending' or 'descending', not {ordering!r}."
            raise fault(Code.INVALID_ARGUMENT, message)
        if ordering == "descending" and target_field:
            raise fault(Code.INVALID_ARGUMENT, "target_field needs an ascending watermark.")
        span = _span(overlap) or None
        return cls(StrategyKind.WATERMARK, field, target_field, span, ordering == "descending")

    @classmethod
    def cursor(cls, key: str) -> IncrementalStrategy:
        """Take the rows whose `key`, a sequence that only rises and is never null, is higher."""
        return cls(StrategyKind.CURSOR, key)

    @classmethod
    def change_feed(cls, version_key: str | None = None) -> IncrementalStrategy:
        """Take what changed in the source since the version last read, from its change feed.

        `version_key` names a column to add, holding the version that made each change.
        """
        return cls(StrategyKind.CHANGE_FEED, version_key)

    @classmethod
    def snapshot_diff(cls, keys: Sequence[str]) -> IncrementalStrategy:
        """Compare the whole result with the target by `keys`, and write only what differs."""
        return cls(StrategyKind.SNAPSHOT_DIFF, keys=WriteIntent.merge(keys).keys)

    @classmethod
    def batch(cls) -> IncrementalStrategy:
        """Take every row given, unless a failed run already took the very same rows."""
        return cls(StrategyKind.BATCH)


def _span(overlap: str | timedelta | float | None) -> timedelta | float | None:
    if isinstance(overlap, str) and (found := _DURATION.fullmatch(overlap)):
        return timedelta(**{f"{found[2].lower()}s": float(found[1])})
    if isinstance(overlap, str) or (overlap and overlap < overlap * 0):  # type: ignore[operator]
        hint = "Give a number, a timedelta or text such as '5 minutes', none of them negative."
        raise fault(Code.INVALID_ARGUMENT, f"{overlap!r} is not a usable overlap.", hint)
    return overlap


@dataclass(frozen=True, slots=True)
class Increment:
    """On the way from `of` to its sink, only the rows that `strategy` selects are passed."""

    of: OutputRef
    strategy: IncrementalStrategy

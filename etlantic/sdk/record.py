"""The state that a sink commits together with its rows. This is a stored format."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime

from etlantic import serialization
from etlantic.plan import Bound

FORMAT = "etlantic.state/1"


@dataclass(frozen=True, slots=True)
class Seen:
    """A set of input rows, remembered without their values."""

    count: int = 0
    digest: int = 0
    rejected: int = 0
    """How many of them the gate before the increment found invalid."""
    hashes: tuple[int, ...] | None = ()
    """None if there were too many to keep."""

    def same_rows(self, other: Seen) -> bool:
        return (self.count, self.digest) == (other.count, other.digest)


@dataclass(frozen=True, slots=True, kw_only=True)
class WatermarkState:
    field: str
    type: str
    """The type that input values are compared in."""
    bound: Bound | None
    stored: Bound | None = None
    """The highest value in the target's own watermark column."""
    ties: Seen = Seen()
    nulls: Seen = Seen()
    ahead: Seen = Seen()
    """Rows past the bound that did not raise it, having been rejected or filtered out."""
    earlier: Seen | None = None
    """Rows below the bound; kept only when the target cannot vouch for the bound."""
    had_earlier: bool = False
    """Whether any input so far has held a row below the bound."""
    passed: int | None = None
    """How many rows a settling source held below the bound."""
    origin: str | None = None
    """Identifies the source, if it can tell."""
    reader: tuple[str, str] | None = None
    """The pipeline's name, and a digest of where it read. Kept when only this holds the bound."""


@dataclass(frozen=True, slots=True)
class Position:
    """A record's place among its target's commits. Rival runs claim the same `sequence`."""

    app: str
    sequence: int
    read_version: int | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Record:
    format: str = FORMAT
    attempt: str
    """Identifies this one write, so that its outcome can be looked up."""
    run_id: str
    run_started_at: datetime
    sink: str
    assets: tuple[str, ...] = ()
    """All that the pipeline writes, so that an undo can tell when one has lost its history."""
    completes_run: bool = False
    """Everything else in the run had succeeded."""
    rejected: int = 0
    watermark: WatermarkState | None = None
    batch: Seen | None = None
    position: Position | None = None
    """Set by the storage."""
    replaced_format: str | None = None
    """Set by the storage, if this write took the place of a table that had no versions."""
    user_metadata: str | None = None

    def to_json(self) -> str:
        return serialization.to_json(self)

    @classmethod
    def parse(cls, text: str | None) -> Record | None:
        """The record in a commit's metadata, or None if that holds something else."""
        if not text or not text.startswith('{"format":"etlantic.state/'):
            return None
        return serialization.from_json(cls, text, FORMAT)

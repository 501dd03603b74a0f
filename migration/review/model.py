"""The findings of `plan` and `parity`."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any

from etlantic.sdk import serialization
from migration.trials.model import Outline

UNEXPLAINED = "unexplained"


class Verdict(StrEnum):
    SAME = "same"
    ACCEPTED = "accepted"
    """Every difference is accepted."""
    PLANNED = "planned"
    """A plan was made, and no comparison was asked for."""
    HELPER = "helper"
    """Another script of the folder imports or runs it."""
    DIFFERENT = "different"
    INCOMPLETE = "incomplete"
    """No difference stands in the way, but a step or a table could not be compared."""
    NOTHING_COMPARED = "nothing compared"
    NO_PIPELINE = "no pipeline"
    RAISED = "raised"
    REFUSED = "refused"


_GOOD = (Verdict.SAME, Verdict.ACCEPTED, Verdict.PLANNED)


@dataclass(kw_only=True)
class Difference:
    """All that one cause does to one table, or to a step that has none."""

    code: str
    table: str | None
    step: str | None
    rows: int = 0
    """The most rows that differed after any run."""
    cause: str = ""
    details: list[str] = field(default_factory=list)
    setting: str | None = None
    """What gives the old table."""
    proven: bool = False
    """A run with `setting` did give it."""
    accepted: str | None = None
    """The reason in the file of accepted differences."""
    samples: list[str] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class ComparedTable:
    table: str
    old_rows: int | None
    new_rows: int | None
    """After the last run; None if the table does not exist."""
    volatile_columns: tuple[str, ...]
    """Clock and random columns. Only their types and nulls are compared."""


@dataclass(frozen=True, kw_only=True)
class Timing:
    run: str
    step: str | None
    """None for the run as a whole."""
    old_seconds: float
    new_seconds: float
    old_jobs: int | None
    new_jobs: int | None


@dataclass(kw_only=True)
class Review:
    """Of one script."""

    script: str
    verdict: Verdict = Verdict.SAME
    message: str | None = None
    differences: list[Difference] = field(default_factory=list)
    tables: list[ComparedTable] = field(default_factory=list)
    timings: list[Timing] = field(default_factory=list)
    old: list[Outline] = field(default_factory=list)
    new: list[Outline] = field(default_factory=list)
    plans: list[str] = field(default_factory=list)
    own_writes: list[str] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)
    """What should have been compared and was not. Any of these fails the review."""
    not_checked: list[str] = field(default_factory=list)
    versions: dict[str, dict[str, str]] = field(default_factory=dict)
    code_hashes: dict[str, str] = field(default_factory=dict)
    pins: dict[str, int | None] = field(default_factory=dict)


@dataclass(kw_only=True)
class SignOff:
    """Of one script or a folder. A notebook shows it as the sign-off page."""

    command: str
    reviews: list[Review]
    unused_acceptances: list[str] = field(default_factory=list)
    made_at: datetime = field(default_factory=lambda: datetime.now(UTC))

    @property
    def passed(self) -> bool:
        """A file with no pipeline does not fail a folder, provided that something was checked."""
        verdicts = {review.verdict for review in self.reviews}
        verdicts -= {Verdict.HELPER, Verdict.NO_PIPELINE}
        return bool(verdicts) and verdicts <= set(_GOOD)

    @property
    def differences(self) -> list[Difference]:
        return [found for review in self.reviews for found in review.differences]

    @property
    def tables_compared(self) -> int:
        return sum(len(review.tables) for review in self.reviews)

    def to_dict(self) -> dict[str, Any]:
        data = serialization.to_data(self)
        return {
            "format": f"sparkforge.{self.command}/1",
            "passed": self.passed,
            "tables_compared": self.tables_compared,
            "differences": [
                {"script": review["script"], **found}
                for review in data["reviews"]
                for found in review["differences"]
            ],
        } | data

    def to_html(self) -> str:
        from migration.reports.page import page

        return page(self)

    def to_junit(self) -> str:
        from migration.reports.junit import junit

        return junit(self)

    def _repr_html_(self) -> str:
        from migration.reports.page import panel

        return panel(self)

    def __str__(self) -> str:
        from migration.reports.terminal import as_text, show_signoff

        return as_text(show_signoff, self)

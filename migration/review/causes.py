"""The known differences from SparkForge, and the signs by which a run shows each."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from migration.review.model import UNEXPLAINED
from migration.rows import RowComparison
from migration.trials.model import RunTrace, StepOutline, StepTrace
from sparkforge_compat.config import ValidationThresholds

CAUSES = {
    "L1": "SparkForge drops a table before it writes it, so a failed write loses the table.",
    "L2": "A step is below its threshold. SparkForge never enforced thresholds.",
    "L3": "Rows that break a source's rules no longer reach later steps.",
    "L4": "A step no longer runs when one that it needs has failed.",
    "L5": "New rows that tie with the watermark, or have none, are now loaded.",
    "L6": "Rows that an earlier run already took are no longer appended again.",
    "L8": "A validation-only run now applies the rules.",
    "L11": "A flat rule such as ['gt', 0] now works.",
    "L12": "SparkForge ignores a rule that is a tuple or a function.",
    "L14": "Steps that depend on each other are refused.",
    "L16": "An optional source that is absent no longer fails its step.",
    "L17": "SparkForge refuses to append rows whose schema is in fact the same.",
    "L18": "schema_override now matches by name when the names are the same.",
    "L19": "A stepwise run now stops at its target.",
    "L20": "A run that writes nothing now applies the rules and the column cut.",
    "L24": "The report now gives the rows that were truly written.",
    UNEXPLAINED: "No known difference accounts for this. Do not switch until it is understood.",
}


def _no_thresholds(runner: Any) -> None:
    runner.config = replace(runner.config, thresholds=ValidationThresholds(0, 0, 0))


def _keeping_invalid_rows(runner: Any) -> None:
    _no_thresholds(runner)
    runner.options = replace(runner.options, on_invalid="keep")


SETTINGS: dict[str, Callable[[Any], None]] = {"L2": _no_thresholds, "L3": _keeping_invalid_rows}
"""The differences that a setting undoes. Each of these changes includes the one before."""


@dataclass(frozen=True, kw_only=True)
class Signs:
    """What is known about a step whose results differ in a way that no setting undoes."""

    step: StepOutline
    """As SparkForge has it."""
    run: RunTrace
    old: StepTrace | None
    new: StepTrace | None
    codes: frozenset[str]
    """Those that our reports have given the step so far."""
    rows: RowComparison | None
    """None if its table is the same, or it has none."""

    def causes(self) -> Iterator[str]:
        rows, old, new = self.rows, self.old, self.new
        same_schema = rows is None or not rows.schema_changes
        if "L4" in self.codes:
            yield "L4"
        if "L5" in self.codes and same_schema and not (rows and rows.only_old):
            yield "L5"
        if "L6" in self.codes and same_schema and not (rows and rows.only_new):
            yield "L6"
        yield from (code for code in self.step.traits if code != "L16")
        stepwise = self.run.method in ("run_until", "run_step", "rerun_step")
        if old is None or new is None:
            yield from ["L19"] * (stepwise and new is None)
        elif self.run.mode == "validation_only":
            yield "L8"
        elif old.error:
            yield from self._after_a_failure(old.error, new)
        elif rows is None and stepwise and not old.facts["output_table"]:
            yield "L20"
        elif rows is None and old.facts["write_mode"] == new.facts["write_mode"] == "append":
            yield from ["L24"] * (old.facts["rows_written"] < new.facts["rows_written"])

    def _after_a_failure(self, error: str, new: StepTrace) -> Iterator[str]:
        if "L16" in self.step.traits and not new.error:
            yield "L16"
        if "schema mismatch" in error.lower() and not new.error:
            yield "L17"
        if new.error and self.rows and not self.rows.old_rows:
            yield "L1"


def cause_of_error(error: str) -> str:
    """For a script that raises under our library alone."""
    if "PMGRAPH001" in error:
        return "L14"
    return "L12" if "which cannot be checked" in error else UNEXPLAINED

"""What one library did with a script. A recording stores this."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

FORMAT = "sparkforge.trial/1"


@dataclass(frozen=True, kw_only=True)
class StepOutline:
    name: str
    layer: str
    inputs: tuple[str, ...]
    table: str | None
    rules: dict[str, list[str]]
    threshold: float
    writes: dict[str, str]
    """By run mode; empty for a step that never writes."""
    traits: tuple[str, ...] = ()
    """Codes of the known differences that this step's declaration makes possible."""


@dataclass(frozen=True, kw_only=True)
class Outline:
    """A pipeline as declared, with its steps in the order that they run."""

    schema: str
    steps: tuple[StepOutline, ...]

    def upstream(self, name: str) -> list[str]:
        """The step and all that it declares, directly or not, nearest first."""
        inputs = {step.name: step.inputs for step in self.steps}
        found = [name]
        for each in found:
            found += [source for source in inputs.get(each, ()) if source not in found]
        return found


@dataclass(frozen=True, kw_only=True)
class StepTrace:
    facts: dict[str, Any]
    """The entries of the step's report that are not times."""
    error: str | None
    seconds: float
    jobs: int | None
    """None on Spark Connect, which does not tell."""
    codes: tuple[str, ...] = ()
    """The known differences that our report names for this step."""


@dataclass(frozen=True, kw_only=True)
class RunTrace:
    pipeline: int
    method: str
    mode: str
    status: str
    seconds: float
    steps: dict[str, StepTrace]
    tables: dict[str, list[str] | None]
    """The columns of each target just after the run; None for one that did not exist."""


@dataclass(kw_only=True)
class Trial:
    format: str = FORMAT
    versions: dict[str, str]
    dialect: str
    """Rules read alike only between sessions of the same dialect."""
    script_hash: str
    code_hashes: dict[str, str] = field(default_factory=dict)
    outlines: list[Outline] = field(default_factory=list)
    runs: list[RunTrace] = field(default_factory=list)
    pins: dict[str, int | None] = field(default_factory=dict)
    unpinned: list[str] = field(default_factory=list)
    own_writes: list[str] = field(default_factory=list)
    skipped_runs: int = 0
    error: str | None = None
    refusal: str | None = None


@dataclass
class Evidence:
    """A trial with what cannot be stored as JSON."""

    trial: Trial
    frames: dict[tuple[int, str], Any] = field(default_factory=dict)
    """The rows of each target after each run."""
    runners: list[Any] = field(default_factory=list)
    sources: dict[int, Any] = field(default_factory=dict)
    """The `bronze_sources` of each pipeline's first run, if that was skipped."""

"""The parts of a plan. All are plain data: native code appears by name only."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

from etlantic.graph import Increment, OutputRef, QualityAction, QualityPolicy, WriteIntent


@dataclass(frozen=True, slots=True)
class DatasetBinding:
    """The identity of stored data, free of credentials."""

    kind: str
    location: str

    def __str__(self) -> str:
        return f"{self.kind} {self.location}"


@dataclass(frozen=True, slots=True)
class PlannedGate:
    rules: tuple[str, ...]
    policy: QualityPolicy
    action: QualityAction
    columns: tuple[str, ...] | None
    """The only columns passed on, if the gate cuts them."""
    quarantine: DatasetBinding | None
    sink: str | None
    """The sink that this gate forms one physical unit with."""
    may_assert: bool
    """Whether the rules may be checked during the write, in place of a counting pass."""
    surveys: tuple[str, ...]
    """Sinks whose increments this gate's counting pass measures too."""


@dataclass(frozen=True, slots=True)
class PlannedWrite:
    intent: WriteIntent | None
    """None when this run does not write."""
    increment: Increment | None
    """The state to commit with the rows."""
    resumes: bool
    """Whether reading starts from the stored state, or from the beginning."""
    read_back: bool
    """Whether consumers get the whole asset, pinned to the version just written."""


@dataclass(frozen=True, slots=True)
class PlannedNode:
    name: str
    kind: Literal["source", "step", "gate", "sink"]
    engine: str
    inputs: tuple[OutputRef, ...] = ()
    tags: tuple[str, ...] = ()
    binding: DatasetBinding | None = None
    implementation: str | None = None
    gate: PlannedGate | None = None
    write: PlannedWrite | None = None
    narrowed_for: str | None = None
    """The sink whose increment this node reads, in place of that whole input."""


class UnitKind(StrEnum):
    INSPECT = "inspect"
    """Read a target's schema and state."""
    COMPUTE = "compute"
    """Run nodes, up to and including the commit."""
    CONFIRM = "confirm"
    """Find the commit in the target's history, and take the true row count from it."""


@dataclass(frozen=True, slots=True)
class Unit:
    """A piece of physical work. Units overlap unless `after` orders them."""

    id: str
    kind: UnitKind
    nodes: tuple[str, ...]
    after: tuple[str, ...]
    on_caller_thread: bool = False

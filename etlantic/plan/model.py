"""The parts of a plan. All are plain data: native code appears by name only."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

from etlantic.graph import (
    Increment,
    OutputRef,
    Persistence,
    QualityAction,
    QualityPolicy,
    RetryPolicy,
    WriteIntent,
)
from etlantic.plan.bound import Bound
from etlantic.plan.interchange import Interchange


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
class Span:
    """A stretch of watermark values to load again. A missing end is open."""

    low: Bound | None
    high: Bound | None
    includes_high: bool
    """A backfill is [low, high). A recorded increment was (low, high]."""

    def __str__(self) -> str:
        low, high = (bound.text if bound else "..." for bound in (self.low, self.high))
        return f"({low}, {high}]" if self.includes_high else f"[{low}, {high})"


@dataclass(frozen=True, slots=True)
class PlannedWrite:
    intent: WriteIntent | None
    """None when this run does not write."""
    increment: Increment | None
    """How the input is narrowed, and the state to commit with the rows."""
    resumes: bool
    """Whether reading starts from the stored state, or from the beginning."""
    read_back: bool
    """Whether consumers get the whole asset, pinned to the version just written."""
    span: Span | None = None
    """Read this in place of what the state says, and leave the state alone."""
    only_missing: bool = False
    """The rows may have been appended before, so leave out those that the target has."""


class Disposition(StrEnum):
    INCLUDED = "included"
    SKIPPED = "skipped"
    REUSED = "reused"
    INVALIDATED = "invalidated"


@dataclass(frozen=True, slots=True)
class HandOver:
    input: OutputRef
    interchange: Interchange


@dataclass(frozen=True, slots=True)
class PlannedPortable:
    compiler: str
    ir: str = "dtcs.transform-plan/2"
    fingerprint: str | None = None
    """None if an input's columns are known only at run time, so that the checks wait until then."""
    profiles: tuple[str, ...] = ()
    operations: tuple[str, ...] = ()
    """What the compiler must be able to do."""
    nondeterminism: tuple[str, ...] = ()
    lazy: bool = True
    region: tuple[str, ...] = ()
    """The steps, this one included, that form one query."""
    compiler_fingerprint: str | None = None


@dataclass(frozen=True, slots=True)
class PlannedNode:
    name: str
    kind: Literal["source", "step", "gate", "sink"]
    engine: str
    inputs: tuple[OutputRef, ...] = ()
    tags: tuple[str, ...] = ()
    disposition: Disposition = Disposition.INCLUDED
    reason: str = ""
    binding: DatasetBinding | None = None
    pinned_to: int | str | None = None
    """The version of a source to read."""
    implementation: str | None = None
    portable: PlannedPortable | None = None
    """Set if the implementation is a portable definition."""
    fallback: str | None = None
    """Why the step does not run the way that the profile prefers."""
    parameters: tuple[tuple[str, str], ...] = ()
    """Names, and values as JSON. A secret or a live object is masked."""
    resources: tuple[str, ...] = ()
    mode: Literal["thread", "process"] = "thread"
    retry: RetryPolicy | None = None
    timeout: float | None = None
    hand_overs: tuple[HandOver, ...] = ()
    persisted: tuple[tuple[str, Persistence], ...] = ()
    """The outputs that are cached or stored, by port."""
    gate: PlannedGate | None = None
    write: PlannedWrite | None = None
    part_of: str | None = None
    narrowed_for: str | None = None
    """The sink whose increment this node reads, in place of that whole input."""

    @property
    def runs(self) -> bool:
        return self.disposition is Disposition.INCLUDED


class UnitKind(StrEnum):
    INSPECT = "inspect"
    """Read a target's schema and state."""
    COMPUTE = "compute"
    """Run nodes, up to and including the commit."""
    CONFIRM = "confirm"
    """Find the commit in the target's history, and take the true row count from it."""
    BARRIER = "barrier"
    """No write starts unless these nodes, the sources and their checks, have succeeded."""


@dataclass(frozen=True, slots=True)
class Unit:
    """A piece of physical work. Units overlap unless `after` orders them."""

    id: str
    kind: UnitKind
    nodes: tuple[str, ...]
    after: tuple[str, ...]
    on_caller_thread: bool = False

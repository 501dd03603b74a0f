"""The four kinds of node. Declaring one does no work; it remembers the user's line."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeAlias

from etlantic.diagnostics import Code, SourceLocation, caller_location, fault
from etlantic.graph.contracts import Contract, contract_of
from etlantic.graph.incremental import Increment, IncrementalStrategy
from etlantic.graph.policies import PersistencePolicy, RetryPolicy
from etlantic.graph.quality import QualityAction, QualityPolicy, Rule
from etlantic.graph.refs import UNCONNECTED, OutputRef, Row
from etlantic.graph.writes import WriteIntent
from etlantic.schema import Schema

if TYPE_CHECKING:
    from etlantic.transform.definition import Portable


@dataclass(frozen=True, kw_only=True, eq=False)
class _Node:
    name: str
    description: str | None = None
    """For generated documents."""
    tags: frozenset[str] = frozenset()
    engine: str | None = None
    """By default the profile's for a source or step, and its input's for any other node."""
    retry: RetryPolicy | None = None
    """By default the profile's."""
    timeout: float | None = None
    """Seconds for one attempt."""
    part_of: str | None = None
    """The node that this one is an adjunct of, such as its contract's gate. They are selected,
    and their outputs looked up, together."""
    location: SourceLocation | None = field(default_factory=caller_location)

    @property
    def ports(self) -> tuple[str, ...]:
        return ("result",)

    @property
    def upstream(self) -> tuple[OutputRef, ...]:
        """The outputs without which this node cannot run."""
        return ()

    @property
    def result(self) -> OutputRef:
        return OutputRef(self.name)


@dataclass(frozen=True, kw_only=True, eq=False)
class Source(_Node):
    """Reads the asset that the profile binds to this name."""

    asset: str
    schema: Schema | None = None
    """The columns to expect. A store without types of its own reads its values as these."""
    incremental: IncrementalStrategy | None = None
    """Gives each sink downstream an increment of this source."""
    if_absent: Schema | None = None
    """Makes the source optional: an absent asset reads as no rows with these columns."""
    in_order: bool = False
    """In a sequential graph, wait for earlier steps, since they may write this asset."""
    snapshot: bool = False
    """Fix the rows when they are read, since a later step overwrites where they come from."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Step(_Node):
    """Calls a function with its inputs and parameters as keywords."""

    implementations: Mapping[str, Callable[..., Any]] = field(default_factory=dict)
    """By engine name."""
    portable: Portable | None = None
    """A definition for every engine. The profile's policy chooses between it and native code."""
    inputs: Mapping[str, OutputRef] = field(default_factory=dict)
    on_demand: Mapping[str, OutputRef] = field(default_factory=dict)
    """Inputs that the function may not need. Each arrives as a callable that gives the frame, so
    the step waits for it, or fails with it, only if it asks."""
    parameters: Mapping[str, object] = field(default_factory=dict)
    check_parameter: Callable[[str, object], object] | None = None
    """Gives the value to use for an override, or raises `ValueError`. By default any value goes,
    for a name among `parameters`."""
    resources: Mapping[str, str] = field(default_factory=dict)
    """The function's keywords that receive a resource, and that resource's name in the profile."""
    mode: Literal["thread", "process"] = "thread"
    """In a process of its own, CPU-heavy Python runs beside other steps. Frames cross as Arrow."""
    outputs: tuple[str, ...] = ("result",)

    @property
    def ports(self) -> tuple[str, ...]:
        return self.outputs

    @property
    def upstream(self) -> tuple[OutputRef, ...]:
        return tuple(self.inputs.values())


@dataclass(frozen=True, kw_only=True, eq=False)
class QualityGate(_Node, Generic[Row]):
    """Splits rows into `result` and `invalid` by rules, and judges the pass rate."""

    name: str = ""
    """In a pipeline class, the attribute gives the name."""
    input: OutputRef = UNCONNECTED
    """Left out when the gate is given as `quality=`, to say how a port's contract is checked."""
    contract: type[Row] | Contract | None = None
    """Its columns and types must be there, and its constraints join `rules`."""
    rules: tuple[Rule, ...] = ()
    policy: QualityPolicy | str = "strict"
    on_failure: QualityAction = field(default_factory=QualityAction.fail)
    invalid_output: str | None = None
    """An asset that receives the invalid rows, even when the gate fails."""
    columns: tuple[str, ...] = ()
    """Columns to expect besides those of the rules."""
    only_columns: bool = False
    """Pass on just `columns`, in that order."""
    skip_absent: bool = False
    """Warn about an absent column and skip its rules, unless every column is absent."""
    persisted: dict[str, PersistencePolicy] = field(default_factory=dict, repr=False)
    """Filled by `persist` on its outputs."""

    def __post_init__(self) -> None:
        contract = contract_of(self.contract)
        if contract is None and self.contract is not None:
            message = f"A gate's contract must be a Data class, not {self.contract!r}."
            raise fault(Code.INVALID_ARGUMENT, message)
        implied = contract.rules if contract else ()
        by_name = {rule.name: rule for rule in implied}
        own = (rule for rule in self.rules if by_name.get(rule.name) != rule)
        object.__setattr__(self, "rules", (*implied, *own))

    def contract_at(self, port: str) -> Contract | None:
        contract = contract_of(self.contract)
        return contract.rejected if contract and port == "invalid" else contract

    @property
    def ports(self) -> tuple[str, ...]:
        return ("result", "invalid")

    @property
    def upstream(self) -> tuple[OutputRef, ...]:
        return (self.input,)

    @property
    def result(self) -> OutputRef[Row]:
        return OutputRef(self.name, "result", self)

    @property
    def valid(self) -> OutputRef[Row]:
        return self.result

    @property
    def invalid(self) -> OutputRef[Row]:
        return OutputRef(self.name, "invalid", self)


@dataclass(frozen=True, kw_only=True, eq=False)
class Sink(_Node):
    """Publishes its input. Its `result` is the whole asset as of that write."""

    input: OutputRef
    asset: str
    write: WriteIntent | None = None
    """By default an incremental run appends to a sink with an `increment`; all else replaces."""
    increment: Increment | None = None
    prepare: Callable[[Any], Any] | None = None
    """Reshapes the accepted rows, one for one, just before they are written."""

    @property
    def upstream(self) -> tuple[OutputRef, ...]:
        return (self.input,)


Node: TypeAlias = Source | Step | QualityGate | Sink

"""A plan in words."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from etlantic.diagnostics import Diagnostic
from etlantic.graph import Persistence, StrategyKind
from etlantic.plan.model import (
    Disposition,
    PlannedGate,
    PlannedNode,
    PlannedPortable,
    PlannedWrite,
    Unit,
    UnitKind,
)
from etlantic.serialization import NOT_SERIALIZED


@dataclass(frozen=True, slots=True)
class ExplainedNode:
    name: str
    kind: str
    actions: tuple[str, ...]
    disposition: Disposition
    reason: str


@dataclass(frozen=True, repr=False)
class Explanation:
    title: str
    nodes: tuple[ExplainedNode, ...]
    execution_groups: tuple[tuple[str, ...], ...]
    """Nodes by depth: none needs a node of a later group."""
    critical_path: tuple[str, ...]
    """The longest chain of nodes that must run one after another."""
    parallel_candidates: tuple[tuple[str, ...], ...]
    """Sets of nodes that can start side by side."""
    materialization_boundaries: tuple[str, ...]
    """Nodes at which rows are stored, cached or handed to another engine."""
    capability_fallbacks: tuple[str, ...] = ()
    findings: tuple[Diagnostic, ...] = ()
    outbound: tuple[str, ...] = ()
    planned: Sequence[PlannedNode] = field(default=(), compare=False, metadata=NOT_SERIALIZED)
    """The plan's own nodes, to draw."""

    def __getitem__(self, name: str) -> ExplainedNode:
        return {node.name: node for node in self.nodes}[name]

    def _repr_html_(self, in_full: bool = True) -> str:
        from etlantic.plan.html import explanation_html  # Only notebooks pay for this.

        return explanation_html(self, in_full)

    def __repr__(self) -> str:
        lines = [self.title]
        for node in self.nodes:
            why = f" {node.disposition}: {node.reason}" if node.reason else ""
            lines.append(f"  {node.name} [{node.kind}]{why}")
            lines += [f"      {action}" for action in node.actions]
        lines.append(f"Critical path: {' -> '.join(self.critical_path)}")
        lines += [f"Side by side: {', '.join(names)}" for names in self.parallel_candidates]
        lines += [f"Fallback: {fallback}" for fallback in self.capability_fallbacks]
        lines += [f"Outbound: {event}" for event in self.outbound]
        lines += map(str, self.findings)
        return "\n".join(lines)


def explain(
    title: str,
    nodes: Sequence[PlannedNode],
    units: Sequence[Unit],
    fallbacks: tuple[str, ...],
    findings: tuple[Diagnostic, ...],
) -> Explanation:
    groups, path = _depths(units)
    return Explanation(
        title=title,
        nodes=tuple(
            ExplainedNode(
                node.name, node.kind, tuple(_actions(node)), node.disposition, node.reason
            )
            for node in nodes
        ),
        execution_groups=tuple(
            tuple(name for unit in group for name in unit.nodes) for group in groups
        ),
        critical_path=tuple(name for unit in path for name in unit.nodes),
        parallel_candidates=tuple(
            tuple(unit.nodes[0] for unit in group) for group in groups if len(group) > 1
        ),
        materialization_boundaries=tuple(node.name for node in nodes if _materializes(node)),
        capability_fallbacks=fallbacks,
        findings=findings,
        planned=nodes,
    )


def _depths(units: Sequence[Unit]) -> tuple[list[list[Unit]], list[Unit]]:
    """The compute units by depth, and the longest chain of them."""
    depth: dict[str, int] = {}
    length: dict[str, int] = {}
    previous: dict[str, str | None] = {}
    groups: dict[int, list[Unit]] = {}
    for unit in units:
        longest = previous[unit.id] = max(unit.after, key=length.__getitem__, default=None)
        computes = unit.kind is UnitKind.COMPUTE
        depth[unit.id] = max(map(depth.__getitem__, unit.after), default=0) + computes
        length[unit.id] = (length[longest] if longest else 0) + computes * len(unit.nodes)
        if computes:
            groups.setdefault(depth[unit.id], []).append(unit)
    by_id = {unit.id: unit for unit in units}
    path = []
    current = max(length, key=length.__getitem__, default=None)
    while current is not None:
        if by_id[current].kind is UnitKind.COMPUTE:
            path.append(by_id[current])
        current = previous[current]
    return [groups[level] for level in sorted(groups)], path[::-1]


def _materializes(node: PlannedNode) -> bool:
    stores = (node.write and node.write.intent) or (node.gate and node.gate.quarantine)
    return bool(stores or node.persisted or node.hand_overs or node.mode == "process")


def _actions(node: PlannedNode) -> Iterator[str]:
    if not node.runs:
        return
    for hand_over in node.hand_overs:
        yield f"take {hand_over.input} from {hand_over.interchange}"
    if node.kind == "source":
        pinned = "" if node.pinned_to is None else f" at version {node.pinned_to}"
        yield f"read {node.binding}{pinned}"
    if node.implementation:
        given = [*map(str, node.inputs), *(f"{name}={value}" for name, value in node.parameters)]
        given += [f"resource '{name}'" for name in node.resources]
        where = f"{node.engine}, in its own process," if node.mode == "process" else node.engine
        verb = "compile" if node.portable else "call native"
        yield f"{verb} {node.implementation} on {where} with {', '.join(given) or 'no input'}"
    if node.portable:
        yield from _portable_actions(node.portable)
    if node.gate:
        yield from _gate_actions(node.gate)
    if node.write:
        yield from _write_actions(node, node.write)
    for port, mode in node.persisted:
        durable = mode is Persistence.DURABLE
        yield f"keep '{port}' " + (
            "for runs with the same cache key" if durable else "for this run"
        )
    if node.retry:
        yield f"make up to {node.retry.attempts} attempts on: {', '.join(node.retry.retry_on)}"
    if node.timeout:
        yield f"give up on an attempt after {node.timeout:g} s"


def _portable_actions(portable: PlannedPortable) -> Iterator[str]:
    identity = f"{portable.ir} {(portable.fingerprint or '')[:12]}".strip()
    yield f"portable plan {identity}, by the {portable.compiler} compiler"
    if portable.fingerprint is None:
        yield "check its columns and types when the input's are known"
    else:
        yield f"needs {', '.join(portable.profiles)}; operations: {', '.join(portable.operations)}"
    yield from (f"not deterministic: {reason}" for reason in portable.nondeterminism)
    if portable.region:
        yield f"fused into one query: {', '.join(portable.region)}"


def _gate_actions(gate: PlannedGate) -> Iterator[str]:
    yield from (f"rule {rule}" for rule in gate.rules)
    outcome = "fail" if gate.action.stops else "warn"
    rows = "keep" if gate.action.keeps_invalid else "drop"
    threshold = f"{gate.policy.min_pass_rate * 100:g}%"
    yield f"{rows} invalid rows; {outcome} below {threshold} valid (policy '{gate.policy.name}')"
    if gate.columns is not None:
        yield f"pass on only {', '.join(gate.columns)}; any other column is left out"
    if gate.quarantine:
        yield f"first add invalid rows to {gate.quarantine}"
    counting = "one counting pass, with rows staged first if they could change between passes"
    yield (
        f"no extra pass while every row is valid; else {counting}" if gate.may_assert else counting
    )


def _write_actions(node: PlannedNode, write: PlannedWrite) -> Iterator[str]:
    if reading := _reading(write):
        yield reading
    if write.intent is None:
        yield f"do not write {node.binding}; consumers get this run's rows"
        return
    if write.intent.keys:
        yield "one pass checks that each key occurs once"
    if write.only_missing:
        yield "leave out the rows that the target already has"
    state = ", with its state," if write.increment and not write.span else ""
    yield f"{write.intent} {node.binding}{state} in one commit"
    if write.read_back:
        yield "consumers read the whole asset back, pinned to that commit"


def _reading(write: PlannedWrite) -> str | None:
    if write.increment is None:
        return None
    strategy, origin = write.increment.strategy, write.increment.of
    chosen = f"take rows of {origin} whose '{strategy.field}' is"
    if write.span:
        return f"{chosen} in {write.span}, and leave the state alone"
    if not write.resumes:
        return f"take all of {origin}, and note how far that goes"
    match strategy.kind:
        case StrategyKind.BATCH:
            return f"take all of {origin} unless a failed run took the same rows (one hashing pass)"
        case StrategyKind.CHANGE_FEED:
            return f"take the net changes of {origin} since the version in the target's state"
        case StrategyKind.SNAPSHOT_DIFF:
            return f"take all of {origin}, and write only what differs from the target"
    column = strategy.target_field
    bound = f"the target's highest '{column}'" if column else "the bound in the target's state"
    if strategy.overlap:
        return f"{chosen} past {bound}, less an overlap of {strategy.overlap}"
    ties = (
        " (one more pass notes ties and nulls)" if strategy.kind is StrategyKind.WATERMARK else ""
    )
    return f"{chosen} past {bound}{ties}"

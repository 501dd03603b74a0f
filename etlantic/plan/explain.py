"""A plan in words."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from etlantic.diagnostics import Diagnostic
from etlantic.graph import Increment, StrategyKind
from etlantic.plan.model import PlannedGate, PlannedNode, PlannedWrite, Unit, UnitKind


@dataclass(frozen=True, slots=True)
class ExplainedNode:
    name: str
    kind: str
    actions: tuple[str, ...]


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
    """Nodes whose rows are stored."""
    capability_fallbacks: tuple[str, ...] = ()
    findings: tuple[Diagnostic, ...] = ()

    def __repr__(self) -> str:
        lines = [self.title]
        for node in self.nodes:
            lines += [f"  {node.name} [{node.kind}]", *(f"      {line}" for line in node.actions)]
        lines.append(f"Critical path: {' -> '.join(self.critical_path)}")
        lines += [f"Side by side: {', '.join(names)}" for names in self.parallel_candidates]
        lines += [f"Fallback: {fallback}" for fallback in self.capability_fallbacks]
        lines += map(str, self.findings)
        return "\n".join(lines)


def explain(title: str, nodes: Sequence[PlannedNode], units: Sequence[Unit]) -> Explanation:
    groups, path = _depths(units)
    return Explanation(
        title=title,
        nodes=tuple(ExplainedNode(node.name, node.kind, tuple(_actions(node))) for node in nodes),
        execution_groups=tuple(
            tuple(name for unit in group for name in unit.nodes) for group in groups
        ),
        critical_path=tuple(name for unit in path for name in unit.nodes),
        parallel_candidates=tuple(
            tuple(unit.nodes[0] for unit in group) for group in groups if len(group) > 1
        ),
        materialization_boundaries=tuple(node.name for node in nodes if _stores(node)),
    )


def _depths(units: Sequence[Unit]) -> tuple[list[list[Unit]], list[Unit]]:
    """The compute units by depth, and the longest chain of them."""
    depth: dict[str, int] = {}
    previous: dict[str, str | None] = {}
    groups: dict[int, list[Unit]] = {}
    for unit in units:
        deepest = previous[unit.id] = max(unit.after, key=depth.__getitem__, default=None)
        computes = unit.kind is UnitKind.COMPUTE
        depth[unit.id] = (depth[deepest] if deepest else 0) + computes
        if computes:
            groups.setdefault(depth[unit.id], []).append(unit)
    by_id = {unit.id: unit for unit in units}
    path = []
    current = max(depth, key=depth.__getitem__, default=None)
    while current is not None:
        if by_id[current].kind is UnitKind.COMPUTE:
            path.append(by_id[current])
        current = previous[current]
    return [groups[level] for level in sorted(groups)], path[::-1]


def _stores(node: PlannedNode) -> bool:
    return bool((node.write and node.write.intent) or (node.gate and node.gate.quarantine))


def _actions(node: PlannedNode) -> Iterator[str]:
    if node.kind == "source":
        yield f"read {node.binding}"
    if node.implementation:
        inputs = ", ".join(map(str, node.inputs)) or "no input"
        yield f"call {node.implementation} on {node.engine} with {inputs}"
    if node.gate:
        yield from _gate_actions(node.gate)
    if node.write:
        yield from _write_actions(node, node.write)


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
    if write.intent is None:
        yield f"do not write {node.binding}; consumers get this run's rows"
        return
    if write.increment:
        yield _reading(write.increment, write.resumes)
    state = ", with its state," if write.increment else ""
    yield f"{write.intent} {node.binding}{state} in one commit"
    if write.read_back:
        yield "consumers read the whole asset back, pinned to that commit"


def _reading(increment: Increment, resumes: bool) -> str:
    strategy, origin = increment.strategy, increment.of
    if strategy.kind is StrategyKind.BATCH:
        return f"take all of {origin} unless a failed run took the same rows (one hashing pass)"
    bound = (
        f"the target's highest '{strategy.target_field}'" if strategy.target_field else "its state"
    )
    rows = (
        f"rows of {origin} whose '{strategy.field}' is past {bound}"
        if resumes
        else f"all of {origin}"
    )
    return f"take {rows} (one more pass notes ties and nulls)"

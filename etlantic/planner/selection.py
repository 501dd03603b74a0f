"""Decide, for each node, whether it runs, and say why."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from etlantic.analysis import lane, reachable
from etlantic.diagnostics import Code, Diagnostic, did_you_mean
from etlantic.graph import Graph, QualityGate, Sink, references
from etlantic.plan import Disposition, RunSelection, SelectionKind

Decision = tuple[Disposition, str]


@dataclass(frozen=True)
class AtHand:
    """Results from before this run."""

    fresh: Collection[str] = frozenset()
    """Used by the nodes that need them. A node that is asked for runs all the same."""
    stale: Collection[str] = frozenset()
    proven: Collection[str] = frozenset()
    """Shown by a cache key to be what running would give, so used even when asked for."""
    keeps_downstream: bool = field(default=False)
    """Whether fresh results stay so when something upstream of them runs again."""


def check_selection(graph: Graph, selection: RunSelection) -> Iterator[Diagnostic]:
    by_tag = selection.kind is SelectionKind.MATCHING
    known = {tag for node in graph.nodes for tag in node.tags} if by_tag else graph.by_name.keys()
    unknown = [name for name in selection.names if name not in known]
    if by_tag and len(unknown) < len(selection.names):
        return
    for name in unknown:
        message = f"No node of '{graph.name}' {'has the tag' if by_tag else 'is named'} '{name}'."
        yield Diagnostic(Code.UNKNOWN_NODE, message, hint=did_you_mean(name, known))
    if not unknown and selection.kind is not SelectionKind.ALL and not chosen(graph, selection):
        yield Diagnostic(Code.EMPTY_SELECTION, f"The selection '{selection}' holds no node.")


def chosen(graph: Graph, selection: RunSelection) -> set[str]:
    if selection.kind is SelectionKind.ALL:
        return set(graph.by_name)
    if selection.kind is SelectionKind.MATCHING:
        tagged = (node.name for node in graph.nodes if node.tags.intersection(selection.names))
        return with_adjuncts(graph, tagged)
    named = with_adjuncts(graph, selection.names)
    match selection.kind:
        case SelectionKind.UNTIL:
            found = upstream(graph, named)
        case SelectionKind.UPSTREAM_OF:
            return upstream(graph, named) - named
        case SelectionKind.FROM:
            found = downstream(graph, named)
        case SelectionKind.DOWNSTREAM_OF:
            found = downstream(graph, named) - named
        case SelectionKind.BETWEEN:
            first, last = (with_adjuncts(graph, [name]) for name in selection.names)
            found = downstream(graph, first) & upstream(graph, last)
        case _:
            found = named
    return with_adjuncts(graph, found)


def with_adjuncts(graph: Graph, names: Iterable[str]) -> set[str]:
    found = set(names)
    return found | {node.name for node in graph.nodes if node.part_of in found}


def upstream(graph: Graph, names: Iterable[str]) -> set[str]:
    return reachable(names, lambda name: (ref.node for ref in graph[name].upstream))


def downstream(graph: Graph, names: Iterable[str], surely: bool = True) -> set[str]:
    """With `surely`, leave out steps that only may ask for an output."""

    def readers(name: str) -> Iterable[str]:
        for reader in graph.consumers[name]:
            if not surely or any(ref.node == name for ref in graph[reader].upstream):
                yield reader

    return reachable(names, readers)


def decide(
    graph: Graph, order: list[str], selection: RunSelection, at_hand: AtHand
) -> Mapping[str, Decision]:
    if selection.kind is SelectionKind.ALL and not (at_hand.proven or at_hand.stale):
        return dict.fromkeys(order, (Disposition.INCLUDED, ""))
    asked = _without_proven(graph, order, chosen(graph, selection), at_hand.proven)
    outdated = set(at_hand.stale)
    if not at_hand.keeps_downstream:
        outdated |= downstream(graph, asked, surely=False).intersection(at_hand.fresh)
    # A sink's state is committed for exactly the rows that its lane reads in this run.
    in_lanes = {
        name
        for sink in asked
        if isinstance(node := graph[sink], Sink)
        for name in lane(graph, node)
    }
    usable = {*at_hand.fresh, *at_hand.proven} - outdated - in_lanes
    needed_by: dict[str, str] = {}
    offered_to: dict[str, str] = {}
    decisions: dict[str, Decision] = {}
    read_through_gate: set[str | None] = set()
    for name in reversed(order):
        node, reader = graph[name], needed_by.get(name) or offered_to.get(name)
        again = ", and its earlier result is out of date" if name in outdated else ""
        if name in asked:
            decision = Disposition.INCLUDED, f"selected by '{selection}'{again}"
        elif name in read_through_gate and name not in needed_by:
            decision = Disposition.REUSED, "its checked result is at hand"
        elif name in usable and (reader or name in at_hand.proven):
            why = "its cache key matches" if name in at_hand.proven else "its result is at hand"
            decision = Disposition.REUSED, why
            if isinstance(node, QualityGate) and node.part_of not in outdated:
                read_through_gate.add(node.part_of)
        elif isinstance(node, Sink) and reader:
            decision = Disposition.REUSED, f"not selected, so '{reader}' reads what is stored"
        elif name in needed_by:
            decision = Disposition.INCLUDED, f"needed by '{reader}'{again}"
        elif name in outdated:
            decision = Disposition.INVALIDATED, "something that it was computed from has changed"
        else:
            decision = Disposition.SKIPPED, "nothing that runs needs it"
        decisions[name] = decision
        if decision[0] is Disposition.INCLUDED:
            needed_by |= {ref.node: name for ref in node.upstream}
            offered_to |= {ref.node: name for ref in references(node)}
    return decisions


def _without_proven(
    graph: Graph, order: list[str], asked: set[str], proven: Collection[str]
) -> set[str]:
    """Also leave out what would only have run to produce them."""
    spared = set(proven)
    for name in reversed(order) if proven else ():
        readers = graph.consumers[name]
        if readers and not isinstance(graph[name], Sink) and spared.issuperset(readers):
            spared.add(name)
    return asked - spared

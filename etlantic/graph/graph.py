"""A named set of nodes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from etlantic.graph.nodes import Node, Step
from etlantic.graph.outbound import OutboundEvent
from etlantic.graph.policies import PersistencePolicy
from etlantic.graph.refs import OutputRef


@dataclass(frozen=True)
class Graph:
    name: str
    nodes: Sequence[Node]
    """In declared order, which breaks ties when the graph is ordered."""
    sequential: bool = False
    """Steps may depend on each other in ways that the edges do not show, so run them one at a time
    on the caller's thread, each after the earlier writes."""
    partial: bool = False
    """Whether to publish what can be published when a source fails. By default every source is
    read and checked before anything is written."""
    persist: Mapping[OutputRef, PersistencePolicy] = field(default_factory=dict)
    outbound: Sequence[OutboundEvent] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "nodes", tuple(self.nodes))

    def __getitem__(self, name: str) -> Node:
        return self.by_name[name]

    @cached_property
    def by_name(self) -> Mapping[str, Node]:
        return {node.name: node for node in self.nodes}

    @cached_property
    def consumers(self) -> Mapping[str, Sequence[str]]:
        """For each node, those that read any of its outputs."""
        found: dict[str, list[str]] = {name: [] for name in self.by_name}
        for node in self.nodes:
            for producer in dict.fromkeys(ref.node for ref in references(node)):
                found.setdefault(producer, []).append(node.name)
        return found


def references(node: Node) -> tuple[OutputRef, ...]:
    """Every output that `node` may read."""
    optional = node.on_demand.values() if isinstance(node, Step) else ()
    return (*node.upstream, *optional)

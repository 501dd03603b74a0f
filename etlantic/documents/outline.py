"""A pipeline as its author declared it, whether as classes or as plain nodes."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from etlantic.api import Pipeline
from etlantic.authoring.interface import DeclaredParameter, Interface
from etlantic.authoring.reading import Port, Reading
from etlantic.authoring.transformation import Use, interface_of
from etlantic.authoring.wiring import Scope
from etlantic.diagnostics import Code, fault
from etlantic.graph import Contract, Graph, Node, OutputRef, PersistencePolicy, Sink, Step


@dataclass
class Outline:
    graph: Graph
    """As it runs, with the gates that contracts imply."""
    nodes: Mapping[str, Node]
    """Without those gates."""
    persist: Mapping[OutputRef, PersistencePolicy]
    interfaces: Mapping[str, Interface]
    """For each step."""
    ports: Mapping[tuple[str, str], Port] = field(default_factory=dict)
    """By node and port name."""
    description: str | None = None
    typed: bool = False
    published: Mapping[str, Contract | None] = field(default_factory=dict)
    """The contract of each load, whether its own or that of its input."""

    def port(self, node: str, name: str) -> Port:
        return self.ports.get((node, name)) or Port(node, name, None)


def outline_of(pipeline: Any) -> Outline:
    """`pipeline` is a `Pipeline`, or anything else with a `graph`. Raises if it has faults."""
    graph = getattr(pipeline, "graph", None)
    if not isinstance(graph, Graph):
        raise fault(Code.UNKNOWN_TARGET, f"A {type(pipeline).__name__} is not a pipeline.")
    cls = pipeline if isinstance(pipeline, type) else type(pipeline)
    if not issubclass(cls, Pipeline) or cls._given is not None:
        Pipeline.from_graph(graph).validate().raise_for_errors()
        steps = {node.name: _open(node) for node in graph.nodes if isinstance(node, Step)}
        return Outline(graph, graph.by_name, graph.persist, steps)
    cls.validate().raise_for_errors()
    reading = Reading(cls)
    interfaces = {
        scope.prefix + member.name: interface_of(member.transformation)
        for scope, member in Scope(cls).walk()
        if isinstance(member, Use)
    }
    ports = (*reading.outputs.values(), *(one for each in reading.inputs.values() for one in each))
    by_name = {(port.node, port.name): port for port in ports}
    loads = (name for name, node in reading.nodes.items() if isinstance(node, Sink))
    published = {name: reading.offered(OutputRef(name)) for name in loads}
    return Outline(
        graph, reading.nodes, reading.persist, interfaces, by_name, cls.__doc__, True, published
    )


def _open(step: Step) -> Interface:
    parameters = {name: DeclaredParameter(name, Any) for name in step.parameters}
    ports = dict.fromkeys(step.inputs), dict.fromkeys(step.outputs)
    return Interface(
        step.name, None, *ports, parameters, list(step.resources), description=step.description
    )


class Ids:
    """Identifiers that are safe as file names anywhere, and differ by more than letter case."""

    def __init__(self, *reserved: str) -> None:
        self._taken = set(reserved)

    def new(self, name: str) -> str:
        id_ = stem = re.sub(r"[^A-Za-z0-9_-]+", "_", name).strip("_")[:80] or "_"
        copies = 1
        while id_.lower() in self._taken:
            id_ = f"{stem}_{(copies := copies + 1)}"
        self._taken.add(id_.lower())
        return id_

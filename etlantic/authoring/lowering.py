"""Turn a pipeline class into the graph, with a gate wherever a contract must be checked."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from etlantic.authoring.assembly import Assembly
from etlantic.authoring.reading import Port, Reading
from etlantic.diagnostics import Code, Diagnostic, did_you_mean, quoted, warning
from etlantic.graph import (
    Contract,
    Graph,
    Node,
    OutputRef,
    QualityGate,
    Sink,
    Source,
    Step,
    contract_of,
)


@dataclass(frozen=True)
class Lowered:
    graph: Graph
    diagnostics: tuple[Diagnostic, ...] = ()
    """Faults of the declarations. The planner finds those of the graph."""


def lower(assembly: type[Assembly]) -> Lowered:
    reading = Reading(assembly)
    gating = _Gating(reading)
    nodes = [part for node in reading.nodes.values() for part in gating.parts(node)]
    persist = {gating.checked(ref): policy for ref, policy in reading.persist.items()}
    graph = Graph(assembly.__name__, nodes, persist=persist, outbound=reading.outbound)
    return Lowered(graph, tuple(dict.fromkeys(reading.faults)))


class _Gating:
    """Adds the gates. Each output is checked once; an input only if it asks for more."""

    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._readers: dict[OutputRef | None, list[Port]] = defaultdict(list)
        for ports in reading.inputs.values():
            for port in ports:
                self._readers[port.source].append(port)
        self._gated = {ref for ref, port in reading.outputs.items() if self._needs_gate(ref, port)}

    def checked(self, ref: OutputRef) -> OutputRef:
        return OutputRef(f"{ref.node}:{ref.port}") if ref in self._gated else ref

    def parts(self, node: Node) -> Iterator[Node]:
        """The node, with the gates before and after it."""
        sources = {}
        for port in self._reading.inputs.get(node.name, ()):
            assert port.source is not None
            source = port.source
            sources[port.name] = self.checked(source)
            if port.template and not (port.contract or port.template.rules):
                port = replace(port, contract=self._reading.offered(source))
            if isinstance(node, Sink):
                given = port if port.contract else self._reading.outputs.get(source, port)
                self._reading.blame(node.name, node, _absent_keys(node, given.contract))
            if self._asks_for_more(node, port, source):
                yield (gate := _gate(node, port, sources[port.name]))
                sources[port.name] = gate.result
        match node:
            case Step():
                yield replace(node, inputs={name: sources[name] for name in node.inputs})
            case Source():
                yield node
            case Sink():
                yield replace(node, input=sources["input"])
            case QualityGate():
                yield self._explicit(node, sources["input"])
        for ref in (OutputRef(node.name, port) for port in node.ports):
            if ref in self._gated:
                yield _gate(node, self._reading.outputs[ref], ref)

    def _explicit(self, gate: QualityGate, source: OutputRef) -> QualityGate:
        contract = contract_of(gate.contract) or (
            None if gate.rules else self._reading.offered(gate.input)
        )
        return replace(gate, input=source, contract=contract, **_projection(contract))

    def _needs_gate(self, ref: OutputRef, port: Port) -> bool:
        """Not if all of its readers check that same contract in a way of their own."""
        readers = self._readers.get(ref, ())
        taken_over = readers and all(self._takes_over(one, port.contract) for one in readers)
        return bool(port.template or (port.contract and not taken_over))

    def _takes_over(self, reader: Port, contract: Contract | None) -> bool:
        node = self._reading.nodes[reader.node]
        gate = node if isinstance(node, QualityGate) else reader.template
        if gate is None:
            return False
        return reader.contract == contract if reader.contract else not gate.rules

    def _asks_for_more(self, node: Node, port: Port, source: OutputRef) -> bool:
        producer = self._reading.nodes.get(source.node)
        if producer is None or source.port not in producer.ports:
            return False
        offered, wanted = self._reading.offered(source), port.contract
        if offered and wanted and offered is not wanted:
            self._reading.blame(node.name, node, _incompatible(node, offered, wanted, source))
        if isinstance(node, QualityGate):
            return False
        if port.template or wanted is None or offered == wanted:
            return port.template is not None
        return offered is None or isinstance(node, Sink) or not _implies(offered, wanted)


def _gate(node: Node, port: Port, source: OutputRef) -> QualityGate:
    # A step may be handed more columns than it declares, but none may leave it undeclared.
    projects = port.source is None or isinstance(node, Sink)
    settings: dict[str, Any] = {
        "name": f"{node.name}:{port.name}",
        "input": source,
        "contract": port.contract,
        "part_of": node.name,
        "tags": node.tags,
        "location": node.location,
        **_projection(port.contract if projects else None),
    }
    return replace(port.template, **settings) if port.template else QualityGate(**settings)


def _projection(contract: Contract | None) -> dict[str, Any]:
    if contract is None or contract.extra == "allow":
        return {}
    return {"columns": tuple(contract.by_name), "only_columns": True}


def _absent_keys(sink: Sink, contract: Contract | None) -> Iterator[Diagnostic]:
    if sink.write is None or contract is None or contract.extra == "allow":
        return
    for name in (*sink.write.keys, sink.write.order_by, sink.write.delete_when):
        if name and name not in contract.by_name:
            message = f"The merge needs a column '{name}', which {contract.name} does not have."
            yield Diagnostic(Code.INCOMPATIBLE, message, hint=did_you_mean(name, contract.by_name))


def _implies(offered: Contract, wanted: Contract) -> bool:
    typed = all(name in offered.schema for name in wanted.schema)
    rules = {rule.name for rule in offered.rules}
    return typed and all(rule.name in rules for rule in wanted.rules)


def _incompatible(
    node: Node, offered: Contract, wanted: Contract, source: OutputRef
) -> Iterator[Diagnostic]:
    given = {column.name: column.type for column in offered.columns}
    giver = f"'{source}' ({offered.name})"
    for found in wanted.mismatches(given, giver):
        yield replace(found, code=Code.INCOMPATIBLE)
    nullable = [
        column.name
        for column in offered.columns
        if column.nullable and not wanted.by_name.get(column.name, column).nullable
    ]
    if nullable and isinstance(node, Step):
        message = f"{giver} allows nulls in {quoted(nullable)}, but {wanted.name} does not."
        yield warning(Code.MAY_BE_NULL, message, "A null there will fail the run.")

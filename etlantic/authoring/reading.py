"""Read a pipeline class into nodes and their declared ports."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from etlantic.authoring import steps
from etlantic.authoring.assembly import SEPARATOR, Assembly, Inclusion, Member
from etlantic.authoring.declarations import Boundary, Declaration, Extract, Load
from etlantic.authoring.interface import declared_contract
from etlantic.authoring.outbound import events_of
from etlantic.authoring.transformation import Use, definition_of, implementations_of, interface_of
from etlantic.authoring.wiring import Scope, inclusion_faults
from etlantic.diagnostics import Code, Diagnostic, DiagnosticError, fault
from etlantic.graph import (
    UNCONNECTED,
    Contract,
    IncrementalStrategy,
    Node,
    OutputRef,
    PersistencePolicy,
    QualityGate,
    Sink,
    Source,
    Step,
    StrategyKind,
    contract_of,
)
from etlantic.schema import Schema


@dataclass(frozen=True)
class Port:
    """An input or output of a node, as its author declared it."""

    node: str
    name: str
    contract: Contract | None
    template: QualityGate | None = None
    """How to check the contract, if not strictly."""
    source: OutputRef | None = None
    """For an input, the output that it reads."""


class Reading:
    """One node for each member, joined as declared."""

    def __init__(self, assembly: type[Assembly]) -> None:
        root = Scope(assembly)
        self.faults = root.faults
        self.nodes: dict[str, Node] = {}
        self.inputs: dict[str, list[Port]] = defaultdict(list)
        self.outputs: dict[OutputRef, Port] = {}
        self.persist: dict[OutputRef, PersistencePolicy] = {}
        self._checked: set[object] = set()
        scopes = {}
        for scope, member in root.walk():
            scopes[scope.prefix] = scope
            self._read(scope, member, scope.prefix + member.name)
        self.outbound = tuple(event for scope in scopes.values() for event in events_of(scope))
        if not self.nodes:
            message = f"{assembly.__name__} has no extract, step or load."
            self.faults.append(
                Diagnostic(Code.BAD_DECLARATION, message, location=assembly._location)
            )

    def offered(self, ref: OutputRef) -> Contract | None:
        """An output's contract. A load or gate that names none passes on that of its input."""
        rejected, seen = False, set()
        while ref not in self.outputs and ref not in seen:
            seen.add(ref)
            ports = self.inputs.get(ref.node, [])
            if len(ports) != 1 or isinstance(self.nodes[ref.node], Step):
                return None
            rejected |= ref.port == "invalid"
            if contract := ports[0].contract:
                return contract.rejected if rejected else contract
            ref = ports[0].source or ref
        contract = self.outputs[ref].contract if ref in self.outputs else None
        return contract.rejected if contract and rejected else contract

    def blame(self, name: str, member: Member | Node, faults: Iterable[Diagnostic]) -> None:
        self.faults += (replace(one, node=name, location=member.location) for one in faults)

    @contextmanager
    def _noting(self, name: str, member: Member) -> Iterator[None]:
        try:
            yield
        except DiagnosticError as error:
            self.blame(name, member, error.diagnostics)

    def _read(self, scope: Scope, member: Member, name: str) -> None:
        for path, policy in member.persisted.items():
            *inner, port = path.split(".")
            self.persist.setdefault(OutputRef(SEPARATOR.join([name, *inner]), port), policy)
        match member:
            case Inclusion():
                self.blame(name, member, inclusion_faults(member))
            case Extract():
                self.nodes[name] = self._extract(scope, member, name)
            case Use():
                self.nodes[name] = self._step(scope, member, name)
            case Load():
                self.nodes[name] = self._load(scope, member, name)
            case QualityGate():
                self.nodes[name] = self._gate(scope, member, name)

    def _extract(self, scope: Scope, extract: Extract, name: str) -> Node:
        port = self._port(scope, extract, name, "result", self._declared(extract, name))
        if stand_in := scope.stand_in(extract):
            source = self._source(*stand_in, extract, name, "input")
            gate = replace(port.template or QualityGate(), **_common(extract, name))
            return self._checking(replace(gate, input=source, contract=port.contract))
        self.outputs[OutputRef(name)] = port
        return Source(
            **_common(extract, name),
            asset=scope.asset(extract.asset),
            schema=_stored(port.contract, extract.incremental),
            incremental=extract.incremental,
        )

    def _load(self, scope: Scope, load: Load, name: str) -> Node:
        source = self._source(scope, load.input, load, name, "input")
        port = self._port(scope, load, name, "input", self._declared(load, name))
        self.inputs[name].append(replace(port, source=source))
        asset = scope.asset(load.asset)
        return Sink(**_common(load, name), input=source, asset=asset, write=load.write)

    def _step(self, scope: Scope, use: Use, name: str) -> Node:
        interface = interface_of(use.transformation)
        if (shared := (use.transformation, *use.resources)) not in self._checked:
            self._checked.add(shared)
            self.faults += steps.transformation_faults(use, interface)
        parameters, faults = steps.bind_parameters(use, interface)
        self.blame(name, use, [*steps.argument_faults(use, interface), *faults])
        inputs = {}
        for port, contract in interface.inputs.items():
            if port in use.arguments:
                inputs[port] = self._source(scope, use.arguments[port], use, name, port)
                self.inputs[name].append(Port(name, port, contract, source=inputs[port]))
        templates = steps.templates_of(use, interface)
        for port, contract in interface.outputs.items():
            declared = self._port(scope, use, name, port, contract, templates.get(port))
            self.outputs[OutputRef(name, port)] = declared
        return Step(
            **_common(use, name),
            implementations=implementations_of(use.transformation),
            portable=None if interface.faults else definition_of(use.transformation),
            inputs={port: ref for port, ref in inputs.items() if ref.node},
            parameters=parameters,
            check_parameter=interface.check_parameter,
            resources={**{port: port for port in interface.resources}, **use.resources},
            mode=use.mode,
            outputs=tuple(interface.outputs) or ("result",),
        )

    def _gate(self, scope: Scope, gate: QualityGate, name: str) -> Node:
        source = gate.input
        if source is not UNCONNECTED:
            source = self._source(scope, gate.input, gate, name, "input")
        asset = gate.invalid_output and scope.asset(gate.invalid_output)
        return self._checking(replace(gate, name=name, input=source, invalid_output=asset))

    def _checking(self, gate: QualityGate) -> QualityGate:
        contract = contract_of(gate.contract)
        self.inputs[gate.name].append(Port(gate.name, "input", contract, source=gate.input))
        return gate

    def _declared(self, boundary: Boundary, name: str) -> Contract | None:
        with self._noting(name, boundary):
            return declared_contract(boundary.declared or Any, f"'{name}'")
        return None

    def _port(
        self,
        scope: Scope,
        member: Declaration,
        name: str,
        port: str,
        contract: Contract | None,
        template: QualityGate | None = None,
    ) -> Port:
        template = member.quality if isinstance(member, Boundary) else template
        with self._noting(name, member):
            if template is not None:
                contract = _agreed(contract, template)
                asset = template.invalid_output and scope.asset(template.invalid_output)
                return Port(name, port, contract, replace(template, invalid_output=asset))
        return Port(name, port, contract)

    def _source(
        self, scope: Scope, given: object, member: Member, name: str, port: str
    ) -> OutputRef:
        with self._noting(name, member):
            return scope.resolve(given, f"The '{port}' of '{name}'")
        return UNCONNECTED


def _common(member: Declaration, name: str) -> dict[str, Any]:
    settings = ("tags", "engine", "retry", "timeout", "location")
    return {"name": name, **{setting: getattr(member, setting) for setting in settings}}


def _stored(contract: Contract | None, strategy: IncrementalStrategy | None) -> Schema | None:
    """The columns to ask the storage for. A change feed's version column is added later."""
    added = strategy.field if strategy and strategy.kind is StrategyKind.CHANGE_FEED else None
    return {n: t for n, t in contract.schema.items() if n != added} if contract else None


def _agreed(contract: Contract | None, template: object) -> Contract | None:
    if not isinstance(template, QualityGate) or template.input is not UNCONNECTED:
        raise fault(Code.BAD_DECLARATION, "quality= takes a QualityGate that has no input.")
    own = contract_of(template.contract)
    if contract and own and contract != own:
        message = f"The contract is {contract.name}, but the gate in quality= names {own.name}."
        raise fault(Code.BAD_DECLARATION, message, "To check both, add a gate with input=.")
    return contract or own

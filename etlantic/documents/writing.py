"""Write a pipeline as DPCS, with the ODCS and DTCS documents that it refers to."""

from __future__ import annotations

import inspect
from collections import defaultdict
from typing import Any

from etlantic import serialization
from etlantic.diagnostics import redact
from etlantic.documents import values
from etlantic.documents.dtcs import dtcs_of, is_expressible
from etlantic.documents.odcs_writer import VERSION, Document, odcs_of, present
from etlantic.documents.outline import Ids, Outline, outline_of
from etlantic.documents.text import dump
from etlantic.graph import (
    Contract,
    Node,
    OutboundEvent,
    OutputRef,
    QualityAction,
    QualityGate,
    Sink,
    Source,
    Step,
    contract_of,
)

ROOT = "pipeline.dpcs.yaml"
FORMAT = "etlantic.dpcs/1"
TRANSFORM, GATE = "dtcs:transform", "etlantic:quality-gate"


def to_documents(pipeline: Any) -> dict[str, str]:
    """The text of each document, by its path. The same pipeline always gives the same text."""
    return {path: dump(each) for path, each in Writer(outline_of(pipeline)).documents.items()}


class Writer:
    def __init__(self, outline: Outline) -> None:
        self.documents: dict[str, Document] = {}
        self.limits: dict[str, list[str]] = defaultdict(list)
        """For each node, what the documents cannot express."""
        self.contracts: dict[str, Contract] = {}
        self._outline = outline
        self._references: list[Document] = []
        self._document_ids = Ids()
        self._written: dict[int, str] = {}
        self._persist: dict[str, Document] = defaultdict(dict)
        for ref, policy in outline.persist.items():
            self._persist[ref.node][ref.port] = policy.mode.value
        node_ids = Ids()
        self.ids = {name: node_ids.new(name) for name in outline.nodes}
        self.documents[ROOT] = self._root()

    def contract_id(self, contract: Contract | None) -> str:
        if id(contract) not in self._written:
            equal = (id_ for id_, known in self.contracts.items() if known == contract)
            self._written[id(contract)] = next(equal, None) or self._add_contract(contract)
        return self._written[id(contract)]

    def _add_contract(self, contract: Contract | None) -> str:
        id_ = self._document_ids.new(contract.name if contract else "open")
        self.contracts |= {id_: contract} if contract else {}
        self._add(id_, "odcs", f"data/{id_}.odcs.yaml", odcs_of(id_, contract))
        return id_

    def _add(self, id_: str, kind: str, path: str, document: Document) -> None:
        self._references.append({"id": id_, "type": kind, "location": path})
        self.documents[path] = document

    def _root(self) -> Document:
        outline, nodes = self._outline, self._outline.nodes.values()
        entries = [(node, self._entry(node)) for node in nodes]
        return {
            "dpcsVersion": "1.0.0",
            "id": Ids().new(outline.graph.name),
            "version": VERSION,
            **_ours(
                format=FORMAT,
                name=outline.graph.name,
                description=outline.description and inspect.cleandoc(outline.description),
                descriptive=not outline.typed,
                order=list(self.ids.values()),
                outbound=list(map(self._event, outline.graph.outbound)),
            ),
            "interface": {
                "inputs": [entry for node, entry in entries if isinstance(node, Source)],
                "outputs": [entry for node, entry in entries if isinstance(node, Sink)],
            },
            "contractReferences": sorted(self._references, key=lambda each: each["location"]),
            "steps": [entry for node, entry in entries if isinstance(node, Step | QualityGate)],
            "graph": {"edges": []},
            "dataFlow": [
                self._flow(ref, node, port)
                for node in nodes
                for port, ref in inputs_of(node).items()
            ],
        }

    def _event(self, event: OutboundEvent) -> Document:
        if event.build:
            self.limits[event.name].append("Its payload is built by code, which is only named.")
        return present(
            name=event.name,
            occasion=event.on,
            of=event.of,
            to=event.to,
            payload=self.contract_id(event.contract),
            build=event.build and serialization.name_of(event.build),
            required=event.required,
        )

    def _entry(self, node: Node) -> Document:
        match node:
            case Source() | Sink():
                entry = self._boundary(node)
            case Step():
                entry = self._step(node)
            case QualityGate():
                entry = {"type": GATE, **_ports(node), **_ours(gate=self._gate(node, node.name))}
        named = isinstance(node, Source | Sink) or self.ids[node.name] == node.name
        common = _ours(
            name=None if named else node.name,
            tags=sorted(node.tags),
            engine=node.engine,
            retry=_data(node.retry),
            timeout=node.timeout,
            persist=self._persist.get(node.name),
            limits=self.limits.get(node.name),
        )
        return {"id": self.ids[node.name], **entry, **common}

    def _boundary(self, node: Source | Sink) -> Document:
        port = self._outline.port(node.name, "result" if isinstance(node, Source) else "input")
        contract = port.contract
        if isinstance(node, Source):
            purpose, ours = "source", _ours(incremental=_data(node.incremental))
        else:
            increment = node.increment and node.increment.strategy
            purpose, ours = "sink", _ours(write=_data(node.write), incremental=_data(increment))
            contract = contract or self._outline.published.get(node.name)
            ours |= _ours(inherited=contract is not port.contract)
        if contract is None:
            self.limits[node.name].append("Its schema is open: it is known only at run time.")
        if (asset := redact(node.asset)) != node.asset:
            self.limits[node.name].append("A credential in the name of its asset is masked.")
        return {
            "name": node.name,
            "contractRef": self.contract_id(contract),
            "purpose": purpose,
            **_ours(asset=asset, quality=port.template and self._gate(port.template, node.name)),
            **ours,
        }

    def _step(self, step: Step) -> Document:
        interface = self._outline.interfaces[step.name]
        limits = []
        if not (step.portable and step.portable.is_closed):
            limits.append("Its logic is code, which the documents only name.")
        if not is_expressible(interface):
            limits.append("A port is open or absent, so it has no DTCS contract of its own.")
        withheld = [n for n, value in step.parameters.items() if not values.is_storable(n, value)]
        limits += (f"The value of '{name}' is a secret or a live object." for name in withheld)
        self.limits[step.name] += limits
        stored = {name: value for name, value in step.parameters.items() if name not in withheld}
        templates = {port: self._outline.port(step.name, port).template for port in step.outputs}
        return {
            "type": TRANSFORM,
            **self._transformation(step),
            **_ports(step),
            **_ours(
                parameters=serialization.describe(stored),
                withheld=withheld,
                resources={
                    key: name
                    for key, name in step.resources.items()
                    if key != name or key not in interface.resources
                },
                mode=step.mode != "thread" and step.mode,
                quality={p: self._gate(gate, step.name) for p, gate in templates.items() if gate},
            ),
        }

    def _transformation(self, step: Step) -> Document:
        interface = self._outline.interfaces[step.name]
        if not is_expressible(interface):
            return _ours(
                transformation=dtcs_of(self.ids[step.name], interface, step, self.contract_id)
            )
        if id(interface) not in self._written:
            id_ = self._written[id(interface)] = self._document_ids.new(interface.name)
            document = dtcs_of(id_, interface, step, self.contract_id)
            self._add(id_, "dtcs", f"transformations/{id_}.dtcs.yaml", document)
        return {"contractRef": self._written[id(interface)]}

    def _gate(self, gate: QualityGate, node: str) -> Document:
        contract = contract_of(gate.contract)
        rules = [
            present(name=rule.name, column=rule.column, check=values.expression_data(rule.check))
            for rule in gate.rules[len(contract.rules) if contract else 0 :]
        ]
        if native := [rule["name"] for rule in rules if "check" not in rule]:
            self.limits[node].append(
                f"These rules are native code, only named: {'; '.join(native)}."
            )
        return present(
            contract=contract and self.contract_id(contract),
            policy=gate.policy if isinstance(gate.policy, str) else _data(gate.policy),
            onFailure=gate.on_failure != QualityAction.fail() and _data(gate.on_failure),
            invalidOutput=gate.invalid_output and redact(gate.invalid_output),
            rules=rules,
            columns=list(gate.columns),
            onlyColumns=gate.only_columns,
            skipAbsent=gate.skip_absent,
        )

    def _flow(self, ref: OutputRef, node: Node, port: str) -> Document:
        """No flow may start at an output, so one from a load starts at what that load reads."""
        dataset = f"{self.ids[ref.node]}.{ref.port}"
        ours: Document = {}
        while isinstance(producer := self._outline.nodes[ref.node], Sink):
            ours, ref = ours or _ours(readBack=self.ids[ref.node]), producer.input
        source, target = self.ids[ref.node], self.ids[node.name]
        starts = f"steps.{source}.outputs.{ref.port}"
        ends = f"steps.{target}.inputs.{port}"
        return {
            "from": f"interface.inputs.{source}" if isinstance(producer, Source) else starts,
            "to": f"interface.outputs.{target}" if isinstance(node, Sink) else ends,
            "dataset": dataset,
            **ours,
        }


def inputs_of(node: Node) -> dict[str, OutputRef]:
    if isinstance(node, Step):
        return {**node.inputs, **node.on_demand}
    return {} if isinstance(node, Source) else {"input": node.input}


def _ports(node: Node) -> Document:
    inputs, outputs = ([{"id": port} for port in side] for side in (inputs_of(node), node.ports))
    return {"inputs": inputs, "outputs": outputs}


def _ours(**parts: Any) -> Document:
    return {f"etlantic:{key}": value for key, value in present(**parts).items()}


def _data(value: object) -> Document | None:
    return serialization.to_data(value) if value else None

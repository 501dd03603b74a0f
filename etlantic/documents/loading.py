"""Build a pipeline class from documents. Nothing that they name is imported or called."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from etlantic.api import Pipeline
from etlantic.authoring import Extract, Load, Transformation
from etlantic.authoring.interface import REQUIRED
from etlantic.authoring.transformation import Use, interface_of
from etlantic.diagnostics import Code, did_you_mean, fault, quoted
from etlantic.documents import dtcs, values
from etlantic.documents.bundle import UNSUPPORTED, Bundle
from etlantic.documents.text import Part
from etlantic.documents.writing import GATE, TRANSFORM
from etlantic.graph import (
    UNCONNECTED,
    IncrementalStrategy,
    OutboundEvent,
    OutputRef,
    Persistence,
    PersistencePolicy,
    QualityAction,
    QualityGate,
    QualityPolicy,
    RetryPolicy,
    Rule,
    WriteIntent,
)

Implementations: TypeAlias = Mapping[str, Mapping[str, Callable[..., Any]]]


def _keys(standard: str, ours: str) -> list[str]:
    common = "name tags engine retry timeout persist limits"
    return [
        *f"id name {standard}".split(),
        *(f"etlantic:{key}" for key in f"{common} {ours}".split()),
    ]


_INPUT_KEYS = _keys("contractRef purpose", "asset quality incremental")
_OUTPUT_KEYS = _keys("contractRef purpose", "asset quality write inherited")
_GATE_STEP_KEYS = _keys("type inputs outputs metadata", "gate")
_STEP_KEYS = _keys(
    "type contractRef inputs outputs metadata",
    "transformation parameters withheld resources mode quality",
)
_GATE_KEYS = ["contract", "policy", "onFailure", "invalidOutput", "rules", "columns"]


def load_pipeline(
    path: str | os.PathLike[str],
    *,
    implementations: Implementations | None = None,
    parameters: Mapping[str, Mapping[str, object]] | None = None,
) -> type[Pipeline]:
    """The pipeline of a DPCS file, or of a folder that `etlantic generate` wrote.

    Documents hold no code and no secret. `implementations` gives native functions, by
    transformation and engine, and `parameters` gives values, by step and name.
    """
    return _Loader(Bundle.at(path), implementations or {}, parameters or {}).pipeline()


class _Loader:
    def __init__(
        self,
        bundle: Bundle,
        implementations: Implementations,
        parameters: Mapping[str, Mapping[str, object]],
    ) -> None:
        self._bundle = bundle
        self._implementations = implementations
        self._parameters = parameters
        self._made: dict[int, type[Transformation]] = {}
        self._parts = {**bundle.inputs, **bundle.steps, **bundle.outputs}
        self._names = {id_: _name(part) for id_, part in self._parts.items()}
        self._sources: dict[str, dict[str, OutputRef]] = defaultdict(dict)

    def pipeline(self) -> type[Pipeline]:
        bundle, root = self._bundle, self._bundle.root
        self._refuse_what_cannot_run()
        for flow in root["dataFlow"]:
            self._connect(flow.only(["from", "to", "dataset", "contractRef", "etlantic:readBack"]))
        listed = (part.text for part in root["etlantic:order"] if part.text in self._parts)
        members: dict[str, Any] = {
            self._names[id_]: self._member(id_) for id_ in dict.fromkeys([*listed, *self._parts])
        }
        if len(members) < len(bundle.inputs) + len(bundle.steps) + len(bundle.outputs):
            raise root.error("gives one id or name to two of its inputs, steps and outputs")
        made = [each.__name__ for each in self._made.values()]
        for given, known in ((self._implementations, made), (self._parameters, list(members))):
            if unknown := sorted(given.keys() - set(known)):
                message = f"The documents have nothing named {quoted(unknown)}."
                raise fault(Code.INVALID_ARGUMENT, message, did_you_mean(unknown[0], known))
        for part in root["etlantic:outbound"]:
            if members.setdefault(_name(part), event := self._event(part)) is not event:
                raise part["name"].error("is taken")
        name = root["etlantic:name"].optional(str) or root["id"].text
        return type(name, (Pipeline,), {**members, "__doc__": root["etlantic:description"].value})

    def _event(self, part: Part) -> OutboundEvent:
        if part.only(["name", "occasion", "of", "to", "payload", "build", "required"])["build"]:
            raise part["build"].error("is native code, which a document cannot carry")
        return OutboundEvent(
            self._bundle.contract(part["payload"]),
            on=part["occasion"].text,
            of=part["of"].optional(str),
            to=part["to"].text,
            required=part["required"].optional(bool, False),
            location=part.location,
        )

    def _refuse_what_cannot_run(self) -> None:
        root = self._bundle.root
        if root["etlantic:descriptive"].value:
            hint = "Its steps and rules are code; run it from that code."
            raise root["etlantic:descriptive"].error(
                "says that this only describes a pipeline", hint
            )
        for part in (*(root[key] for key in UNSUPPORTED), root["graph"].only(["edges"])["edges"]):
            if part.value:
                raise part.error("cannot be honoured", "Steps are ordered by dataFlow alone.")

    def _connect(self, flow: Part) -> None:
        source, port = self._end(flow["from"], "inputs", "outputs")
        if back := flow["etlantic:readBack"]:
            source, port = back.text, "result"
        target, into = self._end(flow["to"], "outputs", "inputs")
        if into in self._sources[target]:
            raise flow["to"].error("has a flow already")
        self._sources[target][into] = OutputRef(self._names.get(source, source), port)

    def _end(self, part: Part, of_interface: str, of_step: str) -> tuple[str, str]:
        match part.text.split("."):
            case ["interface", side, id_] if side == of_interface:
                known, port = getattr(self._bundle, side), "result"
            case ["steps", id_, side, port] if side == of_step:
                known = self._bundle.steps
            case _:
                raise part.error(f"must be interface.{of_interface}.ID or steps.ID.{of_step}.PORT")
        if id_ not in known:
            raise part.error(f"names the unknown id '{id_}'", did_you_mean(id_, known))
        return id_, port

    def _member(self, id_: str) -> object:
        part, sources = self._parts[id_], self._sources[id_]
        timeout = part["etlantic:timeout"].value
        if timeout is not None and not (isinstance(timeout, int | float) and timeout >= 0):
            raise part["etlantic:timeout"].error("must be a number of seconds")
        common: dict[str, Any] = {
            "tags": frozenset(tag.text for tag in part["etlantic:tags"]),
            "engine": part["etlantic:engine"].optional(str),
            "retry": values.record_of(RetryPolicy, part["etlantic:retry"]),
            "timeout": timeout,
        }
        persisted = {port: _persistence(mode) for port, mode in part["etlantic:persist"].items()}
        if part["type"].value == GATE:
            gate, source = part.only(_GATE_STEP_KEYS)["etlantic:gate"], sources.get("input")
            placed = {"input": source or UNCONNECTED, "location": part.location}
            return self._gate(gate, **placed, **common, persisted=persisted)
        declaration = (
            self._use(id_, common) if id_ in self._bundle.steps else self._boundary(id_, common)
        )
        declaration.persisted, declaration.location = persisted, part.location
        return (
            declaration.transformation(declaration) if isinstance(declaration, Use) else declaration
        )

    def _boundary(self, id_: str, common: dict[str, Any]) -> Extract | Load:
        part = self._parts[id_]
        asset = part["etlantic:asset"].optional(str, id_)
        common["quality"] = self._gate(quality) if (quality := part["etlantic:quality"]) else None
        boundary: Extract | Load
        if id_ in self._bundle.inputs:
            strategy = part.only(_INPUT_KEYS)["etlantic:incremental"]
            incremental = values.record_of(IncrementalStrategy, strategy)
            boundary = Extract(asset, incremental=incremental, **common)
        elif source := self._sources[id_].get("result"):
            write = values.record_of(WriteIntent, part.only(_OUTPUT_KEYS)["etlantic:write"])
            boundary = Load(source, asset, write=write, **common)
        else:
            raise part.error("has no flow into it")
        contract = self._bundle.contract(part["contractRef"])
        boundary.annotated = None if part["etlantic:inherited"].value else contract
        return boundary

    def _use(self, id_: str, common: dict[str, Any]) -> Use:
        part = self._parts[id_].only(_STEP_KEYS)
        if part["type"].value != TRANSFORM:
            raise part["type"].error(f"must be {TRANSFORM} or {GATE}")
        use = Use(**common)
        use.transformation = self._transformation(self._bundle.transformation(part))
        declared = interface_of(use.transformation).parameters
        stored = {
            name: dtcs.value_of(declared[name], each) if name in declared else each.value
            for name, each in part["etlantic:parameters"].items()
        }
        withheld = {name.text: REQUIRED for name in part["etlantic:withheld"]}
        given = self._parameters.get(self._names[id_], {})
        use.arguments = {**stored, **withheld, **given, **self._sources[id_]}
        use.resources = {key: name.text for key, name in part["etlantic:resources"].items()}
        use.mode = part["etlantic:mode"].optional(str, "thread")
        use.quality = {port: self._gate(each) for port, each in part["etlantic:quality"].items()}
        return use

    def _transformation(self, document: Part) -> type[Transformation]:
        if id(document.value) not in self._made:
            made = dtcs.transformation_of(document, self._bundle.contract)
            for engine, function in self._implementations.get(made.__name__, {}).items():
                made.implementation(engine)(function)
            self._made[id(document.value)] = made
        return self._made[id(document.value)]

    def _gate(self, part: Part, **placed: Any) -> QualityGate:
        policy = part.only([*_GATE_KEYS, "onlyColumns", "skipAbsent"])["policy"]
        named = isinstance(policy.value, str)
        return QualityGate(
            contract=self._bundle.contract(part["contract"]) if part["contract"] else None,
            policy=policy.text if named else values.record_of(QualityPolicy, policy) or "strict",
            on_failure=values.record_of(QualityAction, part["onFailure"]) or QualityAction.fail(),
            invalid_output=part["invalidOutput"].optional(str),
            rules=tuple(map(_rule, part["rules"])),
            columns=tuple(column.text for column in part["columns"]),
            only_columns=part["onlyColumns"].optional(bool, False),
            skip_absent=part["skipAbsent"].optional(bool, False),
            **placed,
        )


def _name(part: Part) -> str:
    name = (part["etlantic:name"] or part["name"] or part["id"]).text
    if name.startswith("__"):
        raise part.error("has a name that starts with two underscores")
    return name


def _rule(part: Part) -> Rule:
    if not part.only(["name", "column", "check"])["check"]:
        raise part.error("is a rule in native code, which a document cannot carry")
    return Rule(
        part["name"].text, values.expression_of(part["check"]), part["column"].optional(str)
    )


def _persistence(mode: Part) -> PersistencePolicy:
    if mode.text not in tuple(Persistence):
        raise mode.error(f"must be one of {quoted(Persistence)}")
    return PersistencePolicy(Persistence(mode.text))

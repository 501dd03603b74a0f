"""A transformation as a DTCS contract, both ways."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from etlantic import serialization
from etlantic.authoring import Transformation
from etlantic.authoring.interface import REQUIRED, DeclaredParameter, Interface
from etlantic.diagnostics import Code, DiagnosticError, SourceLocation, needs_extra
from etlantic.documents import values
from etlantic.documents.odcs_reader import by_name
from etlantic.documents.odcs_writer import VERSION, Document, present
from etlantic.documents.text import Part
from etlantic.graph import Column, Contract, Step
from etlantic.transform.dtcs.names import our_type, their_type
from etlantic.transform.dtcs.reader import read_transform_plan

with needs_extra("contracts"):
    import dtcs

_OURS = ("parameters", "resources", "implementations", "definition", "plan")
_KEYS = (
    *("dtcsVersion", "id", "name", "version", "inputs", "outputs", "lineage", "metadata"),
    *("guarantees", "compatibility", "versioning", "semantics"),
    *(f"etlantic:{key}" for key in _OURS),
)
_LOGIC = ("semanticActions", "expressions", "functions", "rules")


def is_expressible(interface: Interface) -> bool:
    """DTCS wants an input, and a type for every column of every port."""
    contracts = (*interface.inputs.values(), *interface.outputs.values())
    closed = (one and len(one.schema) == len(one.columns) for one in contracts)
    return bool(interface.inputs) and all(closed)


def dtcs_of(
    id_: str, interface: Interface, step: Step, contract_id: Callable[[Contract], str]
) -> Document:
    def ports(contracts: Mapping[str, Contract | None]) -> list[Document]:
        return [
            {"id": port, **({"etlantic:contract": contract_id(one), **_schema(one)} if one else {})}
            for port, one in contracts.items()
        ]

    portable = step.portable if step.portable and step.portable.is_closed else None
    natives = sorted(step.implementations.items())
    ours = present(
        parameters={name: _parameter(each) for name, each in interface.parameters.items()},
        resources=list(interface.resources),
        implementations={engine: serialization.name_of(function) for engine, function in natives},
        definition=portable and serialization.name_of(portable.function),
        plan=portable and portable.to_transform_plan(),
    )
    mappings = [{"output": port, "inputs": list(interface.inputs)} for port in interface.outputs]
    return {
        "dtcsVersion": "3.0.0",
        "id": id_,
        "name": interface.name,
        "version": VERSION,
        "inputs": ports(interface.inputs),
        "outputs": ports(interface.outputs),
        "lineage": {"mappings": mappings},
        **{f"etlantic:{key}": value for key, value in ours.items()},
    }


def _schema(contract: Contract) -> Document:
    fields = [
        {"name": column.name, "type": their_type(column.type), "nullable": column.nullable}
        for column in contract.columns
        if column.type
    ]
    return {"schema": {"fields": fields}}


def _parameter(parameter: DeclaredParameter) -> Document:
    default = parameter.default
    stored = default is not REQUIRED and values.is_storable(parameter.name, default)
    given = {"default": serialization.describe(default)} if stored else {}
    return {"schema": values.schema_of(parameter), **given}


def check(document: Part) -> None:
    """With the standard's own validator."""
    for key in (key for key in _LOGIC if document[key].value):
        raise document[key].error("cannot be run", "Give the logic as a plan in 'etlantic:plan'.")
    document.only([*_KEYS, *_LOGIC])
    try:
        found = dtcs.validate(document.value)["diagnostics"]
    except ValueError as error:
        raise document.error(f"is not a DTCS contract: {error}") from error
    if errors := [each for each in found if each["severity"] == "error"]:
        places = (document[each.get("objectRef", "").partition(".")[0]] for each in errors)
        texts = (f"is wrong: {each['message']}" for each in errors)
        raise DiagnosticError(*map(Part.finding, places, [Code.BAD_DOCUMENT] * len(errors), texts))


def transformation_of(
    document: Part, contract_at: Callable[[Part], Contract | None]
) -> type[Transformation]:
    def ports(parts: Part) -> dict[str, Contract | None]:
        return {name: _port(part, contract_at) for name, part in by_name(parts, "id").items()}

    interface = Interface(
        document["name"].text,
        None,
        ports(document["inputs"]),
        ports(document["outputs"]),
        {each.name: each for each in _parameters(document["etlantic:parameters"])},
        [part.text for part in document["etlantic:resources"]],
    )
    made: type[Transformation] = type(interface.name, (Transformation,), {})
    made._interface = interface
    if plan := document["etlantic:plan"]:
        with _placed_at(plan):
            stored = read_transform_plan(plan.required(dict)).definition
        name = document["etlantic:definition"].optional(str, "plan.run")
        function = _definition(stored.function, plan, name)
        made._definition = (
            function,
            SourceLocation(plan.file.name, 1),
            stored.accepts_nondeterminism,
        )
    return made


def _port(part: Part, contract_at: Callable[[Part], Contract | None]) -> Contract | None:
    part.only(["id", "schema", "optional", "etlantic:contract"])
    if part["etlantic:contract"]:
        return contract_at(part["etlantic:contract"])
    columns = tuple(
        Column(
            name=name,
            type="double" if field["type"].text == "decimal" else our_type(field["type"].text),
            any_zone="datetime" in field["type"].text,
            nullable=field["nullable"].optional(bool, False),
        )
        for name, field in by_name(part["schema"]["fields"]).items()
    )
    return Contract(name=part["id"].text, columns=columns) if columns else None


def _parameters(parts: Part) -> Iterator[DeclaredParameter]:
    for name, part in parts.items():
        hint = values.hint_of(part.only(["schema", "default"])["schema"])
        stated = "default" in part.required(dict)
        default = value_of(DeclaredParameter(name, hint), part["default"]) if stated else REQUIRED
        yield DeclaredParameter(name, hint, default)


def value_of(parameter: DeclaredParameter, part: Part) -> object:
    try:
        return parameter.accept(part.value, strict=False)
    except ValueError as error:
        raise part.error(f"is wrong: {error}") from error


@contextmanager
def _placed_at(plan: Part) -> Iterator[None]:
    try:
        yield
    except DiagnosticError as error:
        first = error.diagnostics[0]
        what = f"is refused: {first.message.rstrip('.')}"
        raise DiagnosticError(plan.finding(first.code, what, first.hint)) from error


def _definition(build: Callable[..., Any], plan: Part, name: str) -> Callable[..., Any]:
    """The stored plan, under the name of the function that first built it."""

    def definition(**arguments: Any) -> Any:
        with _placed_at(plan):
            return build(**arguments)

    definition.__module__, _, definition.__qualname__ = name.rpartition(".")
    return definition

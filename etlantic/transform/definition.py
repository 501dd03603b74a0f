"""A function that builds a portable plan, together with the ports that it must fit."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import TYPE_CHECKING, Any

from etlantic.diagnostics import (
    Code,
    Diagnostic,
    DiagnosticError,
    SourceLocation,
    caller_location,
    did_you_mean,
    error_location,
    fault,
    quoted,
)
from etlantic.schema import FLOATS, INTEGERS, Schema, fits, is_numeric
from etlantic.transform import types
from etlantic.transform.column import ColumnExpr
from etlantic.transform.expr import Expr
from etlantic.transform.frame import FrameExpr, finished, scan
from etlantic.transform.joins import converted
from etlantic.transform.program import Program
from etlantic.transform.relations import Relation, column, project

if TYPE_CHECKING:
    from etlantic.transform.dtcs.writer import Document


@dataclass(frozen=True)
class Shape:
    """What a contract says of a port's columns."""

    columns: Mapping[str, str | None]
    """None takes any type."""
    extra: str = "ignore"
    """Whether other columns are left out, or whether to "allow" or "forbid" them."""
    any_zone: frozenset[str] = frozenset()
    """The timestamps that may be instants or clock readings."""

    def schema(self, zoned: bool) -> Schema:
        def spelled(name: str, type_: str) -> str:
            return (
                re.sub(r"\btimestamp(_ntz)?\b(?!:)", zone, type_)
                if name in self.any_zone
                else type_
            )

        zone = "timestamp" if zoned else "timestamp_ntz"
        return {name: spelled(name, type_) for name, type_ in self.columns.items() if type_}


@dataclass(frozen=True, eq=False)
class Portable:
    """The function runs only on symbolic inputs, once for each set of types that it meets."""

    function: Callable[..., Any]
    name: str
    inputs: Mapping[str, Shape | None]
    """None for an input whose columns are known only at run time."""
    parameters: Mapping[str, str | None] = field(default_factory=dict)
    """None for a parameter whose type is that of its value."""
    outputs: Mapping[str, Shape | None] = field(default_factory=lambda: {"result": None})
    defaults: Mapping[str, object] = field(default_factory=dict, repr=False)
    location: SourceLocation | None = field(default_factory=caller_location)
    accepts_nondeterminism: bool = False
    _programs: dict[object, Program] = field(default_factory=dict, init=False, repr=False)

    @property
    def is_closed(self) -> bool:
        """Whether the plan can be built without seeing an input."""
        return all(shape and all(shape.columns.values()) for shape in self.inputs.values())

    def program(
        self,
        schemas: Mapping[str, Schema] | None = None,
        values: Mapping[str, object] | None = None,
    ) -> Program:
        """The plan, for the declared types or for those of actual inputs and parameter values."""
        values = self.defaults if values is None else values
        try:
            return self._program(schemas, values, zoned=True)
        except DiagnosticError as error:
            if schemas is None and any(shape and shape.any_zone for shape in self.inputs.values()):
                with suppress(DiagnosticError):  # It may be right for the other kind of timestamp.
                    return self._program(schemas, values, zoned=False)
            line = error_location(error)
            raise DiagnosticError(*(self._placed(d, line) for d in error.diagnostics)) from error

    def __portable__(self, _: object) -> Portable:
        return self

    def _program(
        self, schemas: Mapping[str, Schema] | None, values: Mapping[str, object], zoned: bool
    ) -> Program:
        inputs = {port: self._input(port, (schemas or {}).get(port), zoned) for port in self.inputs}
        parameters = {name: self._parameter(name, values) for name in self.parameters}
        key = (*(tuple(schema.items()) for schema in inputs.values()), *parameters.values())
        if key not in self._programs:
            self._programs[key] = self._build(inputs, parameters)
        return self._programs[key]

    def to_transform_plan(self) -> Document:
        """A `dtcs.transform-plan/2` document."""
        from etlantic.transform.dtcs.writer import write

        return write(self.program())

    def fingerprint(self) -> str:
        from etlantic.transform.dtcs.writer import fingerprint

        return fingerprint(self.program())

    def check_signature(self) -> None:
        wanted = [*self.inputs, *self.parameters]
        try:
            inspect.signature(self.function).bind(**dict.fromkeys(wanted))
        except TypeError as error:
            message = f"The portable definition of '{self.name}' does not fit its ports: {error}."
            hint = f"It must take {quoted(wanted)}."
            found = Diagnostic(Code.PORTABLE_SIGNATURE, message, location=self.location, hint=hint)
            raise DiagnosticError(found) from None

    def _placed(self, found: Diagnostic, line: SourceLocation | None) -> Diagnostic:
        return found if found.location else replace(found, location=line or self.location)

    def _input(self, port: str, actual: Schema | None, zoned: bool) -> Schema:
        shape = self.inputs[port]
        if actual is None:
            if shape is None or not all(shape.columns.values()):
                message = f"The columns of '{port}' are known only at run time."
                raise fault(Code.UNKNOWN_COLUMN, message, "Give the input a contract with types.")
            return shape.schema(zoned)
        if shape is None:
            return actual
        if lacking := [name for name in shape.columns if name not in actual]:
            message = f"The input '{port}' has no column {quoted(lacking)}."
            raise fault(Code.UNKNOWN_COLUMN, message, did_you_mean(lacking[0], actual))
        found = {name: _as_declared(actual[name], type_) for name, type_ in shape.columns.items()}
        return {**actual, **found} if shape.extra == "allow" else found

    def _parameter(self, name: str, values: Mapping[str, object]) -> str:
        declared, value = self.parameters[name], plain(values.get(name))
        if isinstance(value, list):
            items = [types.of_value(item) or "" for item in value]
            element = types.common(items) if all(items) and None not in value else None
            found = declared if declared and not value else element and f"array<{element}>"
        else:
            found = types.of_value(value)
        if not found:
            message = f"The parameter '{name}' is a {type(value).__name__}, which is not portable."
            hint = "Use a number, string, boolean, date or datetime, or a list of them."
            secret = hasattr(value, "get_secret_value")
            raise fault(Code.SECRET_IN_PLAN if secret else Code.NOT_PORTABLE, message, hint)
        widens = declared in FLOATS and is_numeric(found)
        return declared if declared and (found == types.VOID or widens) else found

    def _build(self, inputs: Mapping[str, Schema], parameters: Mapping[str, str]) -> Program:
        self.check_signature()
        frames = {port: scan(port, schema) for port, schema in inputs.items()}
        columns = {n: ColumnExpr(Expr("param", value=n, type=t)) for n, t in parameters.items()}
        try:
            returned = self.function(**frames, **columns)
        except DiagnosticError:
            raise
        except Exception as error:
            message = f"The portable definition raised {type(error).__name__}: {error}."
            hint = "Its arguments are symbolic, and hold no data."
            found = Diagnostic(
                Code.NOT_PORTABLE, message, location=error_location(error), hint=hint
            )
            raise DiagnosticError(found) from error
        try:
            outputs = {
                port: self._fit(port, frame) for port, frame in self._ports(returned).items()
            }
        except DiagnosticError as error:
            moved = (replace(found, location=self.location) for found in error.diagnostics)
            raise DiagnosticError(*moved) from error
        return Program(self.name, inputs, parameters, outputs, self.accepts_nondeterminism)

    def _ports(self, returned: object) -> dict[str, FrameExpr]:
        single = len(self.outputs) == 1 and not isinstance(returned, Mapping)
        by_port = dict.fromkeys(self.outputs, returned) if single else returned
        if not isinstance(by_port, Mapping) or set(by_port) != set(self.outputs):
            gave = quoted(by_port) if isinstance(by_port, Mapping) else "no dict"
            message = f"'{self.name}' must return a dict of {quoted(self.outputs)}; it gave {gave}."
            raise fault(Code.OUTPUT_MISMATCH, message)
        for port, frame in by_port.items():
            if not isinstance(frame, FrameExpr):
                hint = "Is a return statement missing?" if frame is None else None
                message = f"The output '{port}' is a {type(frame).__name__}, not a portable frame."
                raise fault(Code.OUTPUT_MISMATCH, message, hint)
        return {port: by_port[port] for port in self.outputs}

    def _fit(self, port: str, frame: FrameExpr) -> Relation:
        """The contract's columns, in its order."""
        shape = self.outputs[port]
        if shape is None:
            return finished(frame)
        spare = [name for name in frame.columns if name not in shape.columns]
        if lacking := [name for name in shape.columns if name not in frame.columns]:
            hint = did_you_mean(lacking[0], spare) or f"It has {quoted(frame.columns)}."
            message = f"The output '{port}' lacks {quoted(lacking)}, which its contract needs."
            raise fault(Code.OUTPUT_MISMATCH, message, hint)
        if spare and shape.extra == "forbid":
            message = f"The output '{port}' has {quoted(spare)}, which its contract forbids."
            raise fault(Code.OUTPUT_MISMATCH, message)
        relation = finished(frame, [*shape.columns, *(spare if shape.extra == "allow" else ())])
        choices, columns = (shape.schema(False), shape.schema(True)), {}
        for name, found in relation.schema.items():
            declared = shape.columns.get(name)
            if declared and not any(fits(found, choice[name]) for choice in choices):
                message = f"In '{port}', '{name}' is {found}, but its contract says {declared}."
                raise fault(Code.OUTPUT_MISMATCH, message, "Convert it with cast().")
            columns[name] = converted(column(relation, name), _as_declared(found, declared))
        return project(relation, columns)


def _as_declared(found: str, declared: str | None) -> str:
    """A contract leaves widths open, but whole numbers in a float field count as floats."""
    if declared is None:
        return found
    to_float = declared in FLOATS and is_numeric(found) and found not in FLOATS
    to_decimal = types.is_decimal(declared) and found in INTEGERS
    return declared if found == types.VOID or to_float or to_decimal else found


def plain(value: object) -> object:
    """A parameter's value as a literal, or as a list of them."""
    if isinstance(value, list | tuple | set | frozenset):
        return [plain(item) for item in value]
    return value.value if isinstance(value, Enum) else value


def portable(function: Callable[..., Any]) -> Portable:
    """A portable definition without contracts: each argument is a frame, and so is the result."""
    inputs = dict.fromkeys(inspect.signature(function).parameters)
    return Portable(function, getattr(function, "__name__", "portable"), inputs)

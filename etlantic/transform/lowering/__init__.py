"""Rewrite a checked plan into the few operations on which all engines agree."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import UTC, datetime
from weakref import WeakKeyDictionary

from etlantic.diagnostics import Code, Diagnostic, SourceLocation, limits, quoted
from etlantic.schema import Schema
from etlantic.transform import relations as rel
from etlantic.transform.compiler import Capabilities
from etlantic.transform.expr import Expr
from etlantic.transform.faults import Faults
from etlantic.transform.lowering.pruning import prune
from etlantic.transform.lowering.relations import Lowering
from etlantic.transform.lowering.scalars import Scalars
from etlantic.transform.program import Program

__all__ = ["lower", "operations_of", "requirements", "unsupported"]


Operations = Mapping[str, SourceLocation | None]
"""Each operation that a compiler must have, and a line that needs it."""
_required: WeakKeyDictionary[Program, dict[str, Operations]] = WeakKeyDictionary()


def lower(
    program: Program,
    compiler: Capabilities,
    values: Mapping[str, object],
    schemas: Mapping[str, Schema] | None = None,
    step: str | None = None,
    now: datetime | None = None,
) -> dict[str, rel.Relation]:
    """The outputs of `program` with its parameters bound, for `compiler` to run."""
    scalars = Scalars(values, Faults(step or program.name), now or datetime.now(UTC))
    outputs = prune(Lowering(scalars, compiler, schemas or program.inputs).outputs(program))
    _check_size(_expressions(outputs))
    return outputs


def operations_of(outputs: Mapping[str, rel.Relation]) -> Operations:
    found: dict[str, SourceLocation | None] = {}
    for node in rel.nodes(_expressions(outputs)):
        found[node.op] = found.get(node.op) or node.location
    return found


def requirements(
    program: Program, compiler: Capabilities, values: Mapping[str, object]
) -> Operations:
    known = _required.setdefault(program, {})
    if compiler.name not in known:
        known[compiler.name] = operations_of(lower(program, compiler, values))
    return known[compiler.name]


def unsupported(needed: Operations, compiler: Capabilities) -> Diagnostic | None:
    """Why `compiler` cannot run a plan exactly, if it cannot."""
    if not (lacking := sorted(set(needed) - compiler.operations)):
        return None
    return Diagnostic(
        Code.UNSUPPORTED_OPERATION,
        f"The {compiler.name} compiler cannot do {quoted(lacking)} exactly.",
        location=next(filter(None, map(needed.get, lacking)), None),
        hint="Run the step on another engine, or give it a native implementation.",
    )


def _expressions(outputs: Mapping[str, rel.Relation]) -> list[Expr]:
    return [value for found in rel.in_order(outputs.values()) for value in rel.expressions(found)]


def _check_size(values: list[Expr]) -> None:
    """A check repeats the value that it guards, so nested checks multiply."""
    sizes: dict[Expr, int] = {}

    def size(node: Expr) -> int:
        if node not in sizes:
            sizes[node] = 1 + sum(map(size, node.args))
        return sizes[node]

    for value in values:
        limits.EXPRESSION_SIZE.check(size(value), "With its checks, an expression", value.location)

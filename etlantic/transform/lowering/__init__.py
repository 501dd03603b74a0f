"""Rewrite a checked plan into the few operations on which all engines agree."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import UTC, datetime

from etlantic.diagnostics import Code, Diagnostic, DiagnosticError, quoted
from etlantic.transform import relations as rel
from etlantic.transform.compiler import Capabilities
from etlantic.transform.expr import Expr
from etlantic.transform.faults import Faults
from etlantic.transform.lowering.pruning import prune
from etlantic.transform.lowering.relations import Lowering
from etlantic.transform.lowering.scalars import Scalars
from etlantic.transform.program import Program

__all__ = ["lower", "required_operations", "unsupported"]

MAX_SIZE = 50_000


def lower(
    program: Program,
    compiler: Capabilities,
    values: Mapping[str, object],
    step: str | None = None,
    now: datetime | None = None,
) -> dict[str, rel.Relation]:
    """The outputs of `program` with its parameters bound, for `compiler` to run."""
    scalars = Scalars(values, Faults(step or program.name), now or datetime.now(UTC))
    outputs = prune(Lowering(scalars, compiler).outputs(program))
    _check_size(_expressions(outputs))
    return outputs


def required_operations(outputs: Mapping[str, rel.Relation]) -> frozenset[str]:
    return frozenset(node.op for node in rel.nodes(_expressions(outputs)))


def unsupported(outputs: Mapping[str, rel.Relation], compiler: Capabilities) -> Diagnostic | None:
    """Why `compiler` cannot run these lowered outputs exactly, if it cannot."""
    lacking = [n for n in rel.nodes(_expressions(outputs)) if n.op not in compiler.operations]
    if not lacking:
        return None
    names = quoted(sorted({node.op for node in lacking}))
    return Diagnostic(
        Code.UNSUPPORTED_OPERATION,
        f"The {compiler.name} compiler cannot do {names} exactly.",
        location=next((node.location for node in lacking if node.location), None),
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
        if size(value) > MAX_SIZE:
            message = f"With its checks, an expression has more than {MAX_SIZE:,} operations."
            hint = "Give parts of it their own columns."
            found = Diagnostic(Code.OVER_BUDGET, message, location=value.location, hint=hint)
            raise DiagnosticError(found)

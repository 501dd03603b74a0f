"""Run a portable step on an engine."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from etlantic.diagnostics import DiagnosticError
from etlantic.sdk import Engine, Frame
from etlantic.transform.definition import Portable
from etlantic.transform.lowering import lower, operations_of, unsupported


def apply(
    definition: Portable,
    engine: Engine,
    arguments: Mapping[str, Any],
    step: str | None = None,
    now: datetime | None = None,
) -> dict[str, Frame]:
    """The outputs, from frames and parameter values. A lazy engine computes nothing yet."""
    frames = {port: arguments[port] for port in definition.inputs}
    values = {name: arguments[name] for name in definition.parameters}
    schemas = {port: engine.schema(frame) for port, frame in frames.items()}
    program = definition.program(schemas, values)
    compiler = engine.compiler()
    outputs = lower(program, compiler.capabilities, values, schemas, step, now)
    if refusal := unsupported(operations_of(outputs), compiler.capabilities):
        raise DiagnosticError(refusal)
    return compiler.run(outputs, frames)


apply_portable = apply
"""Its name in `etlantic`."""

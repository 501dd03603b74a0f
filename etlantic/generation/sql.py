"""A DuckDB query for each portable step, from the compiler that would run it."""

from __future__ import annotations

from contextlib import closing
from typing import Any

from etlantic.diagnostics import DiagnosticError, needs_extra
from etlantic.documents import values
from etlantic.documents.outline import Outline
from etlantic.generation.lineage import program_of
from etlantic.graph import Step
from etlantic.transform.program import Program

_HEADER = "-- DuckDB. It reads a table named after each input, and does not check the contracts.\n"


def scripts(outline: Outline) -> dict[str, str]:
    """By step name."""
    steps = [node for node in outline.nodes.values() if isinstance(node, Step)]
    programs = {step: program for step in steps if (program := program_of(step))}
    if not programs:
        return {}
    with needs_extra("sql"):
        from etlantic.backends.sql import SqlEngine

    done: dict[tuple[Program, str], str] = {}
    with closing(SqlEngine()) as engine:
        for step, program in programs.items():
            if (key := (program, repr(step.parameters))) not in done:
                done[key] = _script(engine, step, program)
    return {step.name: done[each, repr(step.parameters)] for step, each in programs.items()}


def _script(engine: Any, step: Step, program: Program) -> str:
    from etlantic.backends.sql.scripts import named_table, standalone
    from etlantic.runtime.portable import apply

    if not all(values.is_storable(*pair) for pair in step.parameters.items()):
        return "-- No query is written: it would hold a secret.\n"
    if "now" in program.operations:
        return "-- No query is written: it would hold the time of a run.\n"
    assert step.portable is not None
    frames = {port: named_table(engine, port, schema) for port, schema in program.inputs.items()}
    try:
        outputs = apply(step.portable, engine, {**frames, **step.parameters})
    except DiagnosticError as error:
        return f"-- No query is written: {' '.join(error.diagnostics[0].message.split())}\n"
    queries = (f"\n-- Output {port!r}\n{standalone(frame)};\n" for port, frame in outputs.items())
    return _HEADER + "".join(queries)

"""Turn an exception into diagnostics that name the cause and the user's line."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from etlantic.analysis import reachable
from etlantic.diagnostics import Code, Diagnostic, DiagnosticError, error_location, quoted
from etlantic.diagnostics.system import system_refusal
from etlantic.graph import OutputRef, Sink, Step, references
from etlantic.results import RunDiagnostic
from etlantic.runtime.context import RunContext
from etlantic.runtime.measures import measure
from etlantic.transform import expr
from etlantic.transform.faults import OVERFLOW, find_fault

# Engines that check 64-bit arithmetic themselves say it in their own words.
_OVERFLOWS = re.compile(
    r"bigint out of range|Overflow in \w+ of INT64|`i128` to `i64`|INT128 with value .* INT64"
)


def diagnose(run: RunContext, node: str, error: Exception) -> list[RunDiagnostic]:
    if isinstance(error, DiagnosticError):
        faults, kind = error.diagnostics, error.kind
    else:
        failure = run.engine.classify(error)
        faults = (Diagnostic(Code.NODE_FAILED, failure.message, location=failure.location),)
        kind = failure.kind
    faults = tuple(_named_cause(found, error) for found in faults)
    return [
        RunDiagnostic(
            found.code,
            found.message,
            location=found.location or error_location(error),
            hint=_left_out_upstream(run, node, found)
            or found.hint
            or _deferred_steps(run, node, error),
            kind=kind,
            cause=error,
        )
        for found in faults
    ]


def _named_cause(found: Diagnostic, error: Exception) -> Diagnostic:
    is_vague = found.code in (Code.NODE_FAILED, Code.FILE_UNUSABLE)
    refusal = is_vague and system_refusal(found.message, error)
    return replace(refusal, location=found.location) if refusal else found


def _left_out_upstream(run: RunContext, node: str, found: Diagnostic) -> str | None:
    """If the fault names a column that an earlier gate left out, say which gate."""
    if found.code not in (Code.NODE_FAILED, Code.MISSING_COLUMN):
        return None
    earlier = reachable([node], lambda name: [ref.node for ref in references(run.graph[name])])
    wanted = re.split(r"Did you mean|It has", found.message)[0]
    for gate, columns in list(run.left_out.items()):
        for column in columns if gate in earlier and gate != node else ():
            if re.search(rf"[`'\"]{re.escape(column)}[`'\"]", wanted):
                return f"'{gate}' left out the column '{column}', because it has no rule there."
    return None


def _deferred_steps(run: RunContext, node: str, error: Exception) -> str | None:
    """A lazy engine runs a step's work inside the write, so a load can fail for a step's fault."""
    sink = run.graph[node]
    if not isinstance(sink, Sink) or sink.part_of or isinstance(error, DiagnosticError | OSError):
        return None
    earlier = reachable([node], lambda name: [ref.node for ref in run.graph[name].upstream])
    steps = [one.name for one in run.graph.nodes if one.name in earlier and isinstance(one, Step)]
    if not steps:
        return None
    return (
        f"A lazy engine computes steps as it writes, so the cause may be in {quoted(steps[-3:])}."
    )


def bad_value(run: RunContext, node: str, error: Exception) -> RunDiagnostic | None:
    """The failure of a portable step, at or before `node`, that `error` comes down to."""
    earlier = reachable([node], lambda name: [ref.node for ref in references(run.graph[name])])
    steps = [each.name for each in run.plan.nodes if each.portable and each.name in earlier]
    cause = error.__cause__ if isinstance(error, DiagnosticError) else error
    found = value_fault(run.engine.classify(cause).message) if steps and cause else None
    step = found and (found.node or next(_overflowing(run, steps), None))
    if not found or step not in steps:
        return None
    return RunDiagnostic(found.code, found.message, node=step, location=found.location, cause=error)


def _overflowing(run: RunContext, steps: list[str]) -> Iterator[str]:
    """The engine did not say whose arithmetic it was, so compute each step by itself."""
    for step in steps:
        engine = run.on(step).engine
        try:
            for port in run.graph[step].ports:
                frame = run.output(OutputRef(step, port))
                present = {
                    name: expr.count_if(~expr.col(name).is_null()) for name in engine.schema(frame)
                }
                measure(engine, frame, [present])
        except Exception as error:  # noqa: BLE001 - the first error is the one that is reported
            if value_fault(engine.classify(error).message):
                yield step


def value_fault(message: str) -> Diagnostic | None:
    """A value that a portable step could not compute, if an engine's message tells of one."""
    if found := find_fault(message):
        return found
    return Diagnostic(Code.BAD_VALUE, f"{OVERFLOW}.") if _OVERFLOWS.search(message) else None

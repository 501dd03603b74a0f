"""Apply a run's parameter overrides."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from etlantic.diagnostics import Code, Diagnostic, did_you_mean, quoted, redact
from etlantic.graph import Graph, Step


def with_overrides(
    graph: Graph, overrides: Mapping[str, Mapping[str, Any]]
) -> tuple[Graph, list[Diagnostic]]:
    if not any(overrides.values()):
        return graph, []
    faults: list[Diagnostic] = []
    steps = {node.name: node for node in graph.nodes if isinstance(node, Step)}
    changed: dict[str, Step] = {}
    for name, values in overrides.items():
        if name not in steps:
            message = f"Parameters are given for '{name}', but no step has that name."
            faults.append(Diagnostic(Code.UNKNOWN_NODE, message, hint=did_you_mean(name, steps)))
            continue
        step, parameters = steps[name], dict(steps[name].parameters)
        for key, value in values.items():
            try:
                parameters[key] = _checked(step, key, value)
            except ValueError as error:
                message = redact(f"Parameter '{key}' of '{name}': {error}".rstrip(".") + ".")
                hint = None if key in step.parameters else did_you_mean(key, step.parameters)
                faults.append(
                    Diagnostic(
                        Code.INVALID_OVERRIDE, message, node=name, location=step.location, hint=hint
                    )
                )
        changed[name] = replace(step, parameters=parameters)
    return replace(graph, nodes=[changed.get(node.name, node) for node in graph.nodes]), faults


def _checked(step: Step, key: str, value: object) -> object:
    if step.check_parameter:
        return step.check_parameter(key, value)
    if key not in step.parameters:
        raise ValueError(f"there is no such parameter. It has {quoted(step.parameters) or 'none'}.")
    return value

"""What a recorded run read and wrote, as far as it takes to repeat it."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from etlantic import serialization
from etlantic.diagnostics import MASK, Code, DiagnosticError, fault
from etlantic.graph import Graph, Sink, Source, Step
from etlantic.plan import RunIntent, RunSelection, Span
from etlantic.results import PipelineRunResult, Status, StepRunResult
from etlantic.sdk import Profile


@dataclass(frozen=True)
class Replay:
    intent: RunIntent
    selection: RunSelection
    versions: Mapping[str, int | str]
    spans: Mapping[str, Span]
    parameters: Mapping[str, Mapping[str, Any]]
    """Those that differ from the graph's."""

    @classmethod
    def of(cls, run_id: str, graph: Graph, profile: Profile) -> Replay:
        if profile.history is None:
            raise _cannot(run_id, f"profile '{profile.name}' keeps no history")
        recorded = profile.history.get(run_id)
        if recorded is None or recorded.pipeline != graph.name:
            raise _cannot(run_id, f"the history has no such run of '{graph.name}'")
        if recorded.scope != profile.scope:
            message = f"Run {run_id} cannot be replayed: it does not belong to {profile.scope}."
            raise fault(Code.SCOPE_MISMATCH, message, "Replay it with the profile that ran it.")
        if recorded.intent in (RunIntent.REPLAY, RunIntent.VALIDATE) or not recorded.writes:
            raise _cannot(run_id, "it was itself a replay, or a run that wrote nothing")
        ran = [step for step in recorded.steps if step.status.was_included]
        for step in recorded.steps:
            if why := _obstacle(step, graph):
                raise _cannot(run_id, why)
        return cls(
            intent=recorded.intent,
            selection=_selection(recorded, ran),
            versions={step.name: step.version for step in ran if step.version is not None},
            spans={step.name: step.span for step in ran if step.span},
            parameters={
                step.name: _changed_parameters(step, graph) for step in ran if step.parameters
            },
        )


def _cannot(run_id: str, why: str) -> DiagnosticError:
    return fault(Code.CANNOT_REPLAY, f"Run {run_id} cannot be replayed: {why}.")


def _obstacle(step: StepRunResult, graph: Graph) -> str | None:
    node = graph.by_name.get(step.name)
    if step.status is Status.REUSED and isinstance(node, Sink):
        return f"it read what '{step.name}' had stored, at a version that was not recorded"
    if not step.status.was_included:
        return None
    if node is None:
        return f"'{step.name}' is no longer in the pipeline"
    if isinstance(node, Source) and step.version is None:
        return f"it recorded no version of the source '{step.name}'"
    if isinstance(node, Sink) and step.status is not Status.SUCCEEDED and node.increment:
        return f"'{step.name}' committed no increment then; an ordinary run takes those rows"
    return None


def _selection(recorded: PipelineRunResult, ran: list[StepRunResult]) -> RunSelection:
    if not ran:
        raise _cannot(recorded.run_id, "it ran no node")
    return RunSelection.only(*(step.name for step in ran))


def _changed_parameters(recorded: StepRunResult, graph: Graph) -> dict[str, Any]:
    """A secret or a live object was not recorded, so the present one stands in for it."""
    step = graph[recorded.name]
    now = step.parameters if isinstance(step, Step) else {}
    return {
        name: json.loads(text)
        for name, text in recorded.parameters
        if MASK not in text and not text.startswith('"<')
        if json.loads(text) != serialization.describe(now.get(name), name)
    }

"""Send a run's outbound events, after its last commit and before its result is recorded."""

from __future__ import annotations

import json
import logging
import time
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from etlantic import serialization
from etlantic.diagnostics import Code, DiagnosticError, FailureKind, Severity, redact
from etlantic.graph import Graph, OutboundEvent
from etlantic.plan import PipelinePlan
from etlantic.results import PipelineRunResult, RunDiagnostic, Status, StepRunResult
from etlantic.sdk import Profile

if TYPE_CHECKING:
    from etlantic.outbound import Endpoint

FORMAT = "etlantic.event/1"


class Outbox:
    def __init__(self, plan: PipelinePlan, graph: Graph, profile: Profile) -> None:
        planned = {event.name for event in plan.outbound}
        events = (event for event in graph.outbound if event.name in planned)
        # A required event about a node may yet fail the run, so those about the run come last.
        self._events = sorted(events, key=lambda event: event.of is None)
        self._profile = profile
        self.interrupted = False
        """Whether Ctrl-C cut a delivery short. The rest are then reported, and not tried."""

    def deliver(self, result: PipelineRunResult) -> list[RunDiagnostic]:
        """One diagnostic for each event that is due, whatever became of it."""
        found: list[RunDiagnostic] = []
        for event in self._events:
            if (facts := _facts(event, so_far := amended(result, found))) is not None:
                found.append(self._outcome(event, facts, so_far))
            elif event.on == "artifact.materialized" and result[event.of].status is Status.REUSED:
                why = f"The worker that wrote '{event.of}' was lost before it said what it wrote."
                found.append(_failure(event, Code.DELIVERY_FAILED, why))
        return found

    def _outcome(
        self, event: OutboundEvent, facts: dict[str, Any], result: PipelineRunResult
    ) -> RunDiagnostic:
        code, why = Code.DELIVERY_FAILED, "The run was interrupted."
        try:
            if not self.interrupted:
                key = serialization.fingerprint([result.run_id, event.name])[:32]
                to = self._send(event, _body(event, key, facts, result), key)
                message = f"The outbound event '{event.name}' was delivered to {to}."
                return RunDiagnostic(Code.DELIVERED, redact(message), Severity.INFO)
        except KeyboardInterrupt:
            self.interrupted = True
        except DiagnosticError as error:
            code, why = error.diagnostics[0].code, error.diagnostics[0].message
        except Exception as error:  # noqa: BLE001 - reported in the result
            why = f"{type(error).__name__}: {error}"
        return _failure(event, code, why)

    def _send(self, event: OutboundEvent, body: bytes, key: str) -> Endpoint:
        webhook, policy = self._profile.webhooks[event.to], self._profile.outbound_policy
        assert webhook is not None
        for attempt in range(1, webhook.retry.attempts):
            try:
                return webhook.send(body, key, policy)
            except DiagnosticError as error:
                if error.kind is not FailureKind.TRANSIENT:
                    raise
            time.sleep(webhook.retry.pause_after(attempt))
        return webhook.send(body, key, policy)


def amended(result: PipelineRunResult, found: Sequence[RunDiagnostic]) -> PipelineRunResult:
    failed = any(each.severity is Severity.ERROR for each in found)
    status = Status.FAILED if failed else result.status
    return replace(result, status=status, diagnostics=(*result.diagnostics, *found))


def _failure(event: OutboundEvent, code: Code, why: str) -> RunDiagnostic:
    failure = RunDiagnostic(
        code if code is Code.OUTBOUND_DENIED else Code.DELIVERY_FAILED,
        redact(f"The outbound event '{event.name}' was not delivered to '{event.to}'. {why}"),
        Severity.ERROR if event.required else Severity.WARNING,
        location=event.location,
        hint="What the run committed stands.",
    )
    logging.getLogger("etlantic").error("%s", failure)
    return failure


def _facts(event: OutboundEvent, result: PipelineRunResult) -> dict[str, Any] | None:
    """None if the occasion has not come."""
    facts = {name: getattr(result, name) for name in ("pipeline", "plan_id", "run_id", "intent")}
    if event.of is None:
        due = result.success == (event.on == "run.completed")
        return facts | _progress(result) if due else None
    parts = (step for step in result.steps if event.of in (step.name, step.part_of))
    for step in parts:
        known = facts | _progress(step) | {"step": event.of}
        if event.on == "step.failed" and "error" in known:
            return known
        written = step.materialization if step.name == event.of else None
        if event.on != "step.failed" and written and (written.version is not None or written.rows):
            asset = written.binding.location
            return known | {"asset": asset, "rows": written.rows, "version": written.version}
    return None


def _progress(of: PipelineRunResult | StepRunResult) -> dict[str, Any]:
    facts = {name: getattr(of, name) for name in ("status", "started_at", "finished_at", "seconds")}
    errors = [found for found in of.diagnostics if found.severity is Severity.ERROR]
    first = min(errors, key=lambda found: found.code is Code.UPSTREAM_FAILED, default=None)
    return facts | ({"code": first.code.value, "error": first.message} if first else {})


def _body(
    event: OutboundEvent, key: str, facts: dict[str, Any], result: PipelineRunResult
) -> bytes:
    from pydantic_core import to_jsonable_python

    data = event.build(result) if event.build else {n: facts[n] for n in event.contract.by_name}
    if isinstance(event.payload, type):
        model: Any = event.payload
        data = model.model_validate(data).model_dump(mode="json", by_alias=True)
    envelope = {
        "format": FORMAT,
        "id": key,
        "event": event.name,
        "type": event.contract.name,
        "pipeline": result.pipeline,
        "run_id": result.run_id,
        "at": datetime.now(UTC),
        "data": data,
    }
    return json.dumps(_masked(to_jsonable_python(envelope)), allow_nan=False).encode()


def _masked(value: object) -> object:
    if isinstance(value, dict):
        return {redact(name): _masked(each) for name, each in value.items()}
    if isinstance(value, list):
        return list(map(_masked, value))
    return redact(value) if isinstance(value, str) else value

"""Resolve a run intent to a write and a state change for one sink."""

from __future__ import annotations

from etlantic.graph import Sink, StrategyKind, WriteIntent
from etlantic.plan import PlannedWrite, RunIntent, RunRequest


def resolve_write(sink: Sink, request: RunRequest, consumed: bool = False) -> PlannedWrite:
    if request.intent is RunIntent.VALIDATE:
        return PlannedWrite(None, None, resumes=False, read_back=False)
    increment = sink.increment
    if request.intent in (RunIntent.INITIALIZE, RunIntent.REFRESH):
        if increment and increment.strategy.kind is StrategyKind.BATCH:
            increment = None  # Repeating a replace repeats no rows.
        return PlannedWrite(WriteIntent.replace(), increment, resumes=False, read_back=consumed)
    default = WriteIntent.append() if increment else WriteIntent.replace()
    return PlannedWrite(sink.write or default, increment, bool(increment), consumed)

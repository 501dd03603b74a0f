"""Resolve a run intent to a read bound, a write and a state change for one sink."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from etlantic.diagnostics import Code, Diagnostic, quoted
from etlantic.graph import Graph, Sink, Source, StrategyKind, WriteIntent, WriteMode
from etlantic.plan import Bound, DatasetBinding, PlannedWrite, RunIntent, RunRequest, Span
from etlantic.planner.checks import check_asset
from etlantic.planner.replay import Replay
from etlantic.sdk import Profile

_RANGED = (StrategyKind.WATERMARK, StrategyKind.CURSOR)


def declared_write(sink: Sink) -> WriteIntent:
    strategy = sink.increment and sink.increment.strategy
    if sink.write:
        return sink.write
    if strategy and strategy.kind is StrategyKind.SNAPSHOT_DIFF:
        return WriteIntent.merge(strategy.keys)
    return WriteIntent.append() if strategy else WriteIntent.replace()


def resolve_write(
    sink: Sink, request: RunRequest, replay: Replay | None, consumed: bool
) -> PlannedWrite:
    if request.intent is RunIntent.VALIDATE:
        return PlannedWrite(None, None, resumes=False, read_back=False)
    write = _when_writing(sink, request, replay)
    if request.writes:
        return replace(write, read_back=consumed)
    return replace(write, intent=None, increment=write.increment if write.resumes else None)


def _when_writing(sink: Sink, request: RunRequest, replay: Replay | None) -> PlannedWrite:
    declared, increment = declared_write(sink), sink.increment
    kind = increment.strategy.kind if increment else None
    intent = replay.intent if replay else request.intent
    if intent is RunIntent.INITIALIZE and declared.mode is WriteMode.SKIP_IF_EXISTS:
        return PlannedWrite(declared, None, resumes=False, read_back=False)
    if intent in (RunIntent.INITIALIZE, RunIntent.REFRESH):
        stateless = kind in (StrategyKind.BATCH, StrategyKind.SNAPSHOT_DIFF)
        anew = replace(declared, mode=WriteMode.REPLACE, evolve=False)
        return PlannedWrite(anew, None if stateless else increment, resumes=False, read_back=False)
    write = PlannedWrite(declared, increment, resumes=bool(increment), read_back=False)
    if not (replay or request.backfill):
        return write
    write = replace(write, only_missing=declared.mode is WriteMode.APPEND)
    if kind is StrategyKind.BATCH:
        return replace(write, increment=None, resumes=False)
    if kind not in _RANGED:
        return write
    if replay:
        return replace(write, span=replay.spans.get(sink.name))
    low, high = map(Bound.of, request.backfill or ())
    return replace(write, span=Span(low, high, includes_high=False))


def check_write(
    graph: Graph, sink: Sink, write: PlannedWrite, profile: Profile, request: RunRequest
) -> Iterator[Diagnostic]:
    """Refuse what the store cannot do, and combinations that would lose or repeat rows."""
    storage = profile.storage(sink.asset)
    strategy = write.increment and write.increment.strategy
    if write.intent:
        mode = write.intent.mode
        needed = WriteMode.REPLACE if mode is WriteMode.SKIP_IF_EXISTS else mode
        if needed not in storage.write_modes:
            yield Diagnostic(Code.UNSUPPORTED_WRITE, f"{storage.binding} does not support {mode}.")
        if sink.retry and not storage.atomic and mode is WriteMode.APPEND:
            message = (
                f"A failed append to {storage.binding} may leave rows, so it cannot be retried."
            )
            yield Diagnostic(Code.UNSAFE_RETRY, message)
    if strategy and strategy.kind is not StrategyKind.SNAPSHOT_DIFF and not storage.keeps_state:
        yield Diagnostic(
            Code.UNSUPPORTED_WRITE,
            f"{storage.binding} cannot commit incremental state together with rows.",
            hint="Bind the asset to a store that can, such as a Delta table.",
        )
    if complaint := _conflict(graph, sink, write, profile, request):
        yield Diagnostic(
            Code.UNSUPPORTED_INCREMENT, f"'{sink.name}' {complaint[0]}", hint=complaint[1]
        )


def _conflict(
    graph: Graph, sink: Sink, write: PlannedWrite, profile: Profile, request: RunRequest
) -> tuple[str, str] | None:
    declared = declared_write(sink)
    merges, use_merge = declared.mode is WriteMode.MERGE, "Use WriteIntent.merge(keys=...)."
    if sink.increment is None:
        if request.intent is RunIntent.INCREMENTAL and declared.mode is WriteMode.APPEND:
            return "would append its whole input again.", "Give its source an incremental strategy."
        return None
    strategy, origin = sink.increment.strategy, graph[sink.increment.of.node]
    if declared.mode not in (WriteMode.APPEND, WriteMode.MERGE):
        return f"cannot {declared} its target from an increment.", "Append or merge."
    if (strategy.overlap or strategy.descending) and not merges:
        return "reads some rows again, so appending would repeat them.", use_merge
    if strategy.kind is StrategyKind.SNAPSHOT_DIFF and set(declared.keys) != set(strategy.keys):
        return "must merge by the keys of its snapshot diff.", "Leave out write=."
    if request.backfill and strategy.kind not in _RANGED:
        return f"has no range to backfill: its strategy is {strategy.kind}.", "Select other nodes."
    if strategy.kind is StrategyKind.CHANGE_FEED:
        if not (isinstance(origin, Source) and profile.storage(origin.asset).has_change_feed):
            return f"needs a change feed, and '{origin.name}' has none.", "Use a Delta source."
        if request.replay and write.resumes:
            return "cannot be replayed: old changes would undo newer ones.", "Run a refresh."
    return None


def check_shared_targets(graph: Graph, profile: Profile) -> Iterator[Diagnostic]:
    """A target keeps one position, so each of two loads would skip what the other has passed."""
    sinks = [node for node in graph.nodes if isinstance(node, Sink)]
    writers: dict[DatasetBinding, list[Sink]] = defaultdict(list)
    for sink in sinks if any(map(_keeps_position, sinks)) else ():
        if not any(check_asset(sink.asset, profile)):
            writers[profile.storage(sink.asset).binding].append(sink)
    for binding, sharing in writers.items():
        if len(sharing) > 1 and (first := next(filter(_keeps_position, sharing), None)):
            names = quoted(each.name for each in sharing)
            message = f"{names} all write {binding}, which can follow only one incremental source."
            hint = "Give each load a target of its own, and unite those in a later step."
            code = Code.UNSUPPORTED_INCREMENT
            yield Diagnostic(code, message, node=first.name, location=first.location, hint=hint)


def _keeps_position(sink: Sink) -> bool:
    """With a `target_field`, the position is by request that of the target's own rows."""
    strategy = sink.increment and sink.increment.strategy
    return bool(strategy and strategy.kind is not StrategyKind.BATCH and not strategy.target_field)

"""Resolve each node for one profile and request."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

from etlantic import serialization
from etlantic.analysis import execution_order, lane
from etlantic.diagnostics import Code, Diagnostic
from etlantic.graph import (
    Graph,
    Node,
    OutputRef,
    Persistence,
    QualityGate,
    RetryPolicy,
    Sink,
    Source,
    Step,
    WriteMode,
    references,
)
from etlantic.plan import (
    Disposition,
    HandOver,
    Interchange,
    PlannedGate,
    PlannedNode,
    PlannedWrite,
    RunRequest,
    SelectionKind,
)
from etlantic.planner.checks import check_asset, check_node, placed
from etlantic.planner.implementations import choose
from etlantic.planner.replay import Replay
from etlantic.planner.selection import AtHand, decide
from etlantic.planner.writes import check_shared_targets, check_write, resolve_write
from etlantic.sdk import Profile

_MOST_STEPS_REDONE = 4
_KINDS: Mapping[type, Any] = {Source: "source", Step: "step", QualityGate: "gate", Sink: "sink"}


class Resolver:
    def __init__(
        self,
        graph: Graph,
        profile: Profile,
        request: RunRequest,
        replay: Replay | None,
        at_hand: AtHand,
    ) -> None:
        self.graph = graph
        self.profile = profile
        self.request = request
        self.replay = replay
        order = execution_order(graph)
        self.order = [graph[name] for name in order]
        selection = request.selection
        if replay and selection.kind is SelectionKind.ALL:
            selection = replay.selection
        self.decisions = decide(graph, order, selection, at_hand)
        self.running = [node for node in self.order if self._runs(node.name)]
        self.engines: dict[str, str] = {}
        for node in self.order:
            follows = isinstance(node, QualityGate | Sink) and self.engines[node.input.node]
            self.engines[node.name] = node.engine or follows or profile.engine
        self.writes: dict[str, PlannedWrite] = {
            node.name: resolve_write(node, request, replay, bool(graph.consumers[node.name]))
            for node in self.running
            if isinstance(node, Sink)
        }

    def faults(self) -> Iterator[Diagnostic]:
        for node in self.order:
            reads_stored = (
                isinstance(node, Sink) and self.decisions[node.name][0] is Disposition.REUSED
            )
            for found in self._faults(node) if self._runs(node.name) or reads_stored else ():
                yield placed(found, node)
        yield from check_shared_targets(self.graph, self.profile)
        if self.request.backfill and not any(write.span for write in self.writes.values()):
            message = "Nothing here can be backfilled: no selected sink has a watermark or cursor."
            yield Diagnostic(Code.UNSUPPORTED_INCREMENT, message)

    def _faults(self, node: Node) -> list[Diagnostic]:
        found = list(check_node(node, self.engines[node.name], self.profile))
        if isinstance(node, Sink) and node.name in self.writes and not found:
            origin = node.increment and self.graph[node.increment.of.node]
            if not isinstance(origin, Source) or not any(check_asset(origin.asset, self.profile)):
                found += check_write(
                    self.graph, node, self.writes[node.name], self.profile, self.request
                )
        durable = any(mode is Persistence.DURABLE for _, mode in self._asked_to_keep(node))
        if durable and self.profile.artifacts is None:
            message = (
                f"'{node.name}' is to be kept, but profile '{self.profile.name}' has no place."
            )
            found.append(
                Diagnostic(Code.UNBOUND_ASSET, message, hint="Give the profile artifacts=FOLDER.")
            )
        return found

    def resolve(self, node: Node) -> PlannedNode:
        disposition, reason = self.decisions[node.name]
        details: dict[str, Any] = self._details(node) if disposition is Disposition.INCLUDED else {}
        if isinstance(node, Source | Sink) and self.profile.binds(node.asset):
            details["binding"] = self.profile.storage(node.asset).binding
        details["part_of"] = node.part_of
        kind = next(kind for base, kind in _KINDS.items() if isinstance(node, base))
        tags, engine = tuple(sorted(node.tags)), self.engines[node.name]
        return PlannedNode(
            node.name, kind, engine, node.upstream, tags, disposition, reason, **details
        )

    def _details(self, node: Node) -> dict[str, Any]:
        engine = self.engines[node.name]
        details: dict[str, Any] = {
            "narrowed_for": self._narrowed.get(node.name),
            "retry": self._retry(node),
            "timeout": node.timeout or (self.profile.timeout if isinstance(node, Step) else None),
            "persisted": self._persisted(node),
            "hand_overs": tuple(
                HandOver(ref, Interchange.between(self.engines[ref.node], engine))
                for ref in dict.fromkeys(references(node))
                if self.engines[ref.node] != engine
            ),
        }
        match node:
            case Source():
                details["pinned_to"] = self.replay and self.replay.versions.get(node.name)
            case Step():
                choice = choose(node, engine, self.profile)
                compiled = choice.portable and node.portable
                function = compiled.function if compiled else node.implementations[engine]
                details["implementation"] = serialization.name_of(function)
                details |= {"portable": choice.portable, "fallback": choice.fallback}
                details["parameters"] = tuple(
                    (name, json.dumps(serialization.describe(value, name), sort_keys=True))
                    for name, value in node.parameters.items()
                )
                if not compiled:
                    details |= {"resources": tuple(node.resources.values()), "mode": node.mode}
            case QualityGate():
                details["gate"] = self._gate(node)
            case Sink():
                details["write"] = self.writes[node.name]
        return details

    def _runs(self, name: str) -> bool:
        return self.decisions[name][0] is Disposition.INCLUDED

    def _retry(self, node: Node) -> RetryPolicy | None:
        """The profile's policy does not reach work that may have effects beyond its result."""
        if node.retry:
            return node.retry
        if isinstance(node, Sink) and not self.profile.storage(node.asset).atomic:
            return None
        if isinstance(node, QualityGate | Sink) and (feeder := self._feeder(node)).retry:
            return feeder.retry  # A lazy engine does a step's work only here.
        return None if isinstance(node, Step) and node.resources else self.profile.retry

    def _feeder(self, node: Node) -> Node:
        """The source or step whose rows reach `node` through gates alone."""
        while isinstance(node, QualityGate | Sink):
            node = self.graph[node.input.node]
        return node

    def _persisted(self, node: Node) -> tuple[tuple[str, Persistence], ...]:
        if node.name in self._checkpoints:
            ports = node.ports if isinstance(node, Step) else ("result",)
            kept = dict.fromkeys(ports, Persistence.CACHE) | dict(self._asked_to_keep(node))
            return tuple(kept.items())
        return self._asked_to_keep(node)

    def _asked_to_keep(self, node: Node) -> tuple[tuple[str, Persistence], ...]:
        if not (self.graph.persist or self.profile.persistence):
            return ()
        computed = isinstance(node, Step | QualityGate) and isinstance(self._feeder(node), Step)
        kept = []
        for ref in (OutputRef(node.name, port) for port in node.ports):
            policy = self.graph.persist.get(ref) or (self.profile.persistence if computed else None)
            mode = policy.mode if policy else Persistence.EPHEMERAL
            if mode is Persistence.WHEN_REUSED:
                mode = Persistence.CACHE if self._readers[ref] > 1 else Persistence.EPHEMERAL
            if mode is Persistence.DURABLE and not self.request.writes:
                mode = Persistence.CACHE
            kept += [] if mode is Persistence.EPHEMERAL else [(ref.port, mode)]
        return tuple(kept)

    def _gate(self, gate: QualityGate) -> PlannedGate:
        policy, asset = gate.policy, gate.invalid_output if self.request.writes else None
        sink = self._fused_sink(gate)
        write = self.writes[sink] if sink else None
        # Any other write must know something of its rows beforehand: their number, bound or keys.
        plain_replace = bool(write and write.intent and write.intent.mode is WriteMode.REPLACE)
        plain_replace &= bool(
            write and not write.increment and write.intent and not write.intent.keys
        )
        return PlannedGate(
            rules=tuple(rule.name for rule in gate.rules),
            policy=self.profile.quality_policies[policy] if isinstance(policy, str) else policy,
            action=gate.on_failure,
            columns=gate.columns if gate.only_columns else None,
            quarantine=self.profile.storage(asset).binding if asset else None,
            sink=sink,
            may_assert=plain_replace,
            surveys=tuple(self._surveys.get(gate.name, ())),
        )

    def _fused_sink(self, gate: QualityGate) -> str | None:
        """The sink that writes a gate's rows on the same engine, when nothing else reads them."""
        only, *others = self.graph.consumers[gate.name] or [""]
        write = self.writes.get(only)
        if others or not (write and write.intent) or self.graph[only].upstream != (gate.result,):
            return None
        apart = self.engines[only] != self.engines[gate.name] or only in self._narrowed
        return None if apart or self._persisted(gate) else only

    @cached_property
    def _checkpoints(self) -> set[str]:
        """These cut long chains. A lazy engine redoes all earlier steps for each gate, and some
        cannot plan a query that is nested too deeply."""
        found: set[str] = set()
        redone: dict[str, int] = {}
        depth: dict[str, int] = {}
        for node in self.running:
            if isinstance(node, Sink):
                continue
            own, before = int(isinstance(node, Step)), [ref.node for ref in node.upstream]
            redone[node.name] = own + sum(redone.get(name, 0) for name in before)
            depth[node.name] = own + max((depth.get(name, 0) for name in before), default=0)
            longest = self.profile.engine_class(self.engines[node.name]).longest_chain
            too_deep = longest is not None and depth[node.name] >= longest
            too_often = isinstance(node, QualityGate) and redone[node.name] >= _MOST_STEPS_REDONE
            if (too_deep or too_often) and self._may_cut(node):
                found.add(node.name)
                redone[node.name] = depth[node.name] = 0
        return found

    def _may_cut(self, node: Node) -> bool:
        readers = (self.graph[name] for name in self.graph.consumers[node.name])
        chosen = any(OutputRef(node.name, port) in self.graph.persist for port in node.ports)
        return not chosen and any(isinstance(reader, Step) for reader in readers)

    @cached_property
    def _readers(self) -> Counter[OutputRef]:
        return Counter(ref for node in self.running for ref in set(node.upstream))

    @cached_property
    def _narrowed(self) -> dict[str, str]:
        """Node that reads an increment, to the sink that the increment is for."""
        return {
            name: sink
            for sink, write in self.writes.items()
            if write.increment and isinstance(node := self.graph[sink], Sink)
            for name in lane(self.graph, node)
            if write.increment.of in self.graph[name].upstream
        }

    @cached_property
    def _surveys(self) -> dict[str, list[str]]:
        """Gate to the sinks that take increments of it and whose state is known from the start."""
        surveys: dict[str, list[str]] = {}
        written = set()
        for name, write in self.writes.items():
            sink = self.graph[name]
            assert isinstance(sink, Sink)
            binding = self.profile.storage(sink.asset).binding
            if write.increment and write.increment.of.port == "result" and binding not in written:
                surveys.setdefault(write.increment.of.node, []).append(name)
            written.add(binding)
        return surveys

"""A job's plan, cut into tasks."""

from __future__ import annotations

import json
import os
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from etlantic import serialization
from etlantic.diagnostics import Code, Diagnostic, DiagnosticError, Severity
from etlantic.graph import Graph, OutputRef, QualityGate, RetryPolicy, Sink, WriteMode, references
from etlantic.orchestration.grouping import group, why_whole, writers_of
from etlantic.orchestration.job import Job
from etlantic.plan import PipelinePlan, PlannedNode
from etlantic.planner import compile_graph

FINISH = "finish"


@dataclass(frozen=True)
class Task:
    key: str
    """Safe as an identifier in any scheduler, and unique in its workflow."""
    nodes: tuple[str, ...]
    """Empty for the last task, which judges and records the whole run."""
    after: tuple[str, ...]
    """It starts once these have ended, well or not: it blocks just the nodes that they fail."""
    hands_over: tuple[OutputRef, ...] = ()
    """Outputs that it stores for other tasks."""
    retry: RetryPolicy | None = None
    """For when its worker is lost. Any other failure is retried inside it, node by node."""


class Workflow:
    """Raises `DiagnosticError` for a job that tasks could not carry out faithfully."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.declared, self.profile, self.request = job.pipeline._prepared(job.profile, job.request)
        compiled = compile_graph(self.declared, self.profile, self.request)
        self.plan: PipelinePlan = compiled.plan
        self.graph: Graph = compiled.graph
        self.tasks = tuple(self._tasks())
        if faults := list(self._faults()):
            raise DiagnosticError(*faults)
        self.fingerprint = self._fingerprint()

    def _fingerprint(self) -> str:
        """Of the plan, less what differs between the machine that compiles and a worker."""
        plan = self.plan.to_dict()
        for node in plan["nodes"]:
            # A native rule may be named as its engine prints it, which differs by version.
            if isinstance(gate := self.graph[node["name"]], QualityGate) and node["gate"]:
                node["gate"]["rules"] = [
                    rule.column if rule.check.op == "native" else rule.name for rule in gate.rules
                ]
        # Relative paths of a configuration file are absolute here, and a checkout may move.
        project = json.dumps(os.path.join(Path.cwd(), ""))[:-1]
        return serialization.fingerprint(json.dumps(plan, sort_keys=True).replace(project, '"./'))

    @property
    def notes(self) -> tuple[Diagnostic, ...]:
        why = why_whole(self.graph, self.plan, self.profile)
        message = f"All of the pipeline is one task: {why}."
        return (Diagnostic(Code.ONE_TASK, message, Severity.INFO),) if why else ()

    @cached_property
    def task_of(self) -> Mapping[str, Task]:
        return {name: task for task in self.tasks for name in task.nodes}

    def _tasks(self) -> Iterator[Task]:
        groups = group(self.graph, self.plan, self.profile)
        key_of: dict[str, str] = {}
        taken = {FINISH}
        for names, waits in groups.items():
            key = _unique(identifier(self._title(names)), taken)
            key_of |= dict.fromkeys(names, key)
            after = tuple(sorted({key_of[name] for name in waits}))
            retry = _retry([self.plan[name] for name in names])
            yield Task(key, names, after, self._read_elsewhere(names), retry)
        yield Task(FINISH, (), tuple(dict.fromkeys(key_of.values())), (), self.profile.retry)

    def _title(self, names: Sequence[str]) -> str:
        own = [name for name in names if not self.plan[name].part_of] or names
        whole = why_whole(self.graph, self.plan, self.profile)
        return "run" if whole else own[-1]

    def _read_elsewhere(self, names: Sequence[str]) -> tuple[OutputRef, ...]:
        """A sink's result is not among them: it is read from its store."""
        inside = set(names)
        readers = (reader for name in names for reader in self.graph.consumers[name])
        outside = (self.graph[one] for one in readers if one not in inside and self.plan[one].runs)
        refs = {ref for reader in outside for ref in references(reader) if ref.node in inside}
        plain = {OutputRef(r.node, r.port) for r in refs if self.plan[r.node].kind != "sink"}
        return tuple(sorted(plain, key=str))

    def _faults(self) -> Iterator[Diagnostic]:
        if self.profile.artifacts is None:
            message = f"Profile '{self.profile.name}' has no place for what tasks tell each other."
            hint = "Give it artifacts=FOLDER, on storage that every worker shares."
            yield Diagnostic(Code.UNBOUND_ASSET, message, hint=hint)
        if self.request.replay or self.request.cancellation:
            message = "A request with a replay or a Cancellation is for one run in one process."
            yield Diagnostic(Code.NOT_DEPLOYABLE, message, hint="Call run() with it.")
        for node in (each for each in self.plan.nodes if each.runs):
            for binding in (node.binding, node.gate and node.gate.quarantine):
                if binding and binding.kind == "memory":
                    message = f"'{node.name}' uses rows in memory, which end with their process."
                    hint = "Bind the asset to a file or a table."
                    yield self._at(node.name, Code.NOT_DEPLOYABLE, message, hint)
        for name in filter(self._unrepeatable, writers_of(self.plan)):
            message = (
                f"A second try of '{name}' could change {self.plan[name].binding} twice: "
                "that store does not record which run wrote to it."
            )
            hint = "Use a Delta or database table, or replace or merge a file that is not read too."
            yield self._at(name, Code.UNSAFE_RETRY, message, hint)

    def _unrepeatable(self, name: str) -> bool:
        sink, planned = self.graph[name], self.plan[name]
        assert isinstance(sink, Sink) and planned.write and planned.write.intent
        if self.profile.storage(sink.asset).keeps_state:
            return False
        beside = map(self.plan.__getitem__, self.task_of[name].nodes)
        rereads = any(each.kind == "source" and each.binding == planned.binding for each in beside)
        return rereads or planned.write.intent.mode is WriteMode.APPEND

    def _at(self, name: str, code: Code, message: str, hint: str) -> Diagnostic:
        return Diagnostic(code, message, node=name, location=self.graph[name].location, hint=hint)


def identifier(name: str) -> str:
    """Letters, digits and underscores, which no scheduler, template or file system interprets."""
    plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    return re.sub(r"\W+", "_", plain)[:80].strip("_").lower() or "unnamed"


def _unique(key: str, taken: set[str]) -> str:
    numbered = (f"{key}_{number}" for number in range(2, len(taken) + 2))
    key = next(each for each in numbered if each not in taken) if key in taken else key
    taken.add(key)
    return key


def _retry(nodes: Sequence[PlannedNode]) -> RetryPolicy | None:
    """A lost worker is a transient failure, and a new one repeats every step of the task."""
    acting = [node for node in nodes if node.kind in ("step", "sink")] or nodes
    policies = [node.retry for node in acting if node.retry and "transient" in node.retry.retry_on]
    return min(policies, key=lambda each: each.attempts) if len(policies) == len(acting) else None

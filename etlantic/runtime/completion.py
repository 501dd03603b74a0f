"""Leave proof that a run which appended a batch went on to succeed. See `increments.Batch`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from etlantic.diagnostics import Code, Severity
from etlantic.graph import Graph, Sink, WriteIntent
from etlantic.plan import PipelinePlan, UnitKind
from etlantic.runtime.commit import Commit
from etlantic.runtime.context import RunContext
from etlantic.runtime.increments import Batch
from etlantic.runtime.publication import Publication
from etlantic.runtime.share import Share
from etlantic.runtime.workspace import Workspace
from etlantic.sdk import Profile, Storage
from etlantic.transform import expr


class Completion:
    def __init__(self, run: RunContext, publications: Mapping[str, Publication]) -> None:
        self._run = run
        self._publications = publications

    def rides_on(self, sink: str) -> bool:
        """Whether this sink's commit is the last act of a run in which all else has succeeded."""
        units = self._run.plan.units
        if (
            units[-1].kind is not UnitKind.CONFIRM
            or units[-1].nodes != (sink,)
            or not self._batches()
        ):
            return False
        (computing,) = units[-1].after
        others = [unit for unit in units[:-1] if unit.id != computing]
        if self._run.graph.consumers[sink] or any(computing in unit.after for unit in others):
            return False
        self._run.wait_for(unit.id for unit in others)
        journal = self._run.journal
        done = all(
            name in journal.finished for unit in others for name in unit.nodes if name != sink
        )
        return done and not journal.root_causes

    def seal(self) -> None:
        """If no commit carried the proof, add an empty one that does."""
        run, batches = self._run, self._batches()
        records = (publication.commit.record for publication in self._publications.values())
        if not batches or run.journal.root_causes or any(r and r.completes_run for r in records):
            return
        sink, storage = batches[0], self._publications[batches[0]].storage
        run = run.on(sink)
        try:
            _commit_proof(run, sink, storage)
        except Exception as error:  # noqa: BLE001 - fails the run, so a rerun repeats nothing
            cause = run.engine.classify(error).message
            message = f"Every step succeeded, but recording so in {storage.binding} failed: {cause}"
            run.journal.note_run(Code.NODE_FAILED, message, error, Severity.ERROR)

    def _batches(self) -> list[str]:
        if self._run.workspace.share:
            return []  # No task can vouch for the others. See `seal_batches`.
        return [
            name
            for name, publication in list(self._publications.items())
            if isinstance(publication.tracker, Batch) and publication.tracker.seen.count
        ]


def seal_batches(plan: PipelinePlan, graph: Graph, profile: Profile, share: Share) -> None:
    """Leave the proof for a run whose tasks have all succeeded."""
    workspace = Workspace(profile, share=share)
    whole = RunContext(plan, graph, profile, workspace, lambda units: None)
    try:
        for sink in (node for node in graph.nodes if isinstance(node, Sink)):
            if not ((write := plan[sink.name].write) and write.intent and write.resumes):
                continue
            run, storage = whole.on(sink.name), profile.storage(sink.asset)
            records = (one for one in storage.open(run.engine).records if one.sink == sink.name)
            if (newest := next(records, None)) and newest.batch and newest.batch.count:
                _commit_proof(run, sink.name, storage)
                return
    finally:
        for problem in list(workspace.release()):
            raise problem


def _commit_proof(run: RunContext, sink: str, storage: Storage) -> None:
    commit = Commit(run, sink, storage, storage.open(run.engine), WriteIntent.append())
    nothing = run.engine.filter(storage.read(run.engine), expr.FALSE)
    commit.send(nothing, replace(run.new_record(sink), completes_run=True))
    commit.confirm()

"""Leave proof that a run which appended a batch went on to succeed. See `increments.Batch`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from etlantic.diagnostics import Code, Severity
from etlantic.graph import WriteIntent
from etlantic.plan import UnitKind
from etlantic.runtime.commit import Commit
from etlantic.runtime.context import RunContext
from etlantic.runtime.increments import Batch
from etlantic.runtime.publication import Publication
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
            commit = Commit(run, sink, storage, storage.open(run.engine), WriteIntent.append())
            nothing = run.engine.filter(storage.read(run.engine), expr.FALSE)
            commit.send(nothing, replace(run.new_record(sink), completes_run=True))
            commit.confirm()
        except Exception as error:  # noqa: BLE001 - fails the run, so a rerun repeats nothing
            cause = run.engine.classify(error).message
            message = f"Every step succeeded, but recording so in {storage.binding} failed: {cause}"
            run.journal.note_run(Code.NODE_FAILED, message, error, Severity.ERROR)

    def _batches(self) -> list[str]:
        return [
            name
            for name, publication in list(self._publications.items())
            if isinstance(publication.tracker, Batch) and publication.tracker.seen.count
        ]

"""Appends without a watermark: take what is given, but never twice because a run failed."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime
from typing import Any

from etlantic.diagnostics import Code, did_you_mean, warning
from etlantic.graph import Sink
from etlantic.runtime.increments.tracker import Tracker
from etlantic.sdk import Record, Seen
from etlantic.transform import expr
from etlantic.transform.expr import Expr


class Batch(Tracker):
    """A run that takes a batch marks its last commit `completes_run`. So a batch with no such mark
    after it, in any of the pipeline's targets, was taken by a run that failed or was killed."""

    seen = Seen()

    def input_measures(self) -> Mapping[str, Expr]:
        return {"count": expr.count(), "digest": expr.digest(expr.row_hash(self.input.schema))}

    def survey(self, measured: Mapping[str, Any]) -> None:
        self.seen = Seen(measured["count"], measured["digest"] or 0, hashes=None)
        if field := self.destination.strategy.field:
            message = f"The input has no column '{field}', so old rows cannot be told from new."
            hint = did_you_mean(field, self.input.schema)
            self._note(warning(Code.WATERMARK_UNUSABLE, f"{message} All are appended.", hint))
        target, sink = self.destination.target, self.destination.sink
        run_sinks = self.destination.run.graph.by_name.keys() - {sink}
        for record in target.records[: target.retained]:
            # Two sinks of one pipeline may put the same batch into one target.
            if record.batch and record.batch.same_rows(self.seen) and record.sink not in run_sinks:
                self.unchanged = not self._completed_since(record.run_started_at)
                if self.unchanged:
                    message = f"Run {record.run_id} appended these {self.seen.count:,} input rows"
                    skipped = f"{message} and did not complete, so they are not appended again."
                    self._note(warning(Code.BATCH_SKIPPED, skipped))
                return

    def remember(self, record: Record, measured: Mapping[str, Any], kept: int) -> Record:
        return replace(record, batch=self.seen)

    def _completed_since(self, moment: datetime) -> bool:
        run = self.destination.run
        assets = dict.fromkeys(node.asset for node in run.graph.nodes if isinstance(node, Sink))
        return any(
            record.completes_run and record.run_started_at >= moment
            for asset in reversed(assets)
            if run.profile.binds(asset)
            for record in run.profile.storage(asset).open(self.engine).records
        )

"""What the tasks of one run leave for each other, in a folder that they share."""

from __future__ import annotations

import uuid
from dataclasses import astuple, dataclass
from datetime import UTC, datetime
from pathlib import Path

from etlantic import serialization
from etlantic.diagnostics import Code, fault
from etlantic.orchestration.tasks import Workflow
from etlantic.results import PipelineRunResult

FORMAT = "etlantic.orchestrated-run/1"


@dataclass(frozen=True, kw_only=True)
class Opening:
    format: str = FORMAT
    fingerprint: str
    started_at: datetime


class Receipts:
    """`name` is the scheduler's own for the run. All tasks and tries get one run id from it."""

    def __init__(self, workflow: Workflow, name: str) -> None:
        plan, profile = workflow.plan, workflow.profile
        owner = [astuple(profile.scope), plan.pipeline, plan.profile, name]
        self.run_id = str(uuid.UUID(serialization.fingerprint(owner)[:32], version=4))
        self.folder = Path(profile.artifacts or "").expanduser().absolute() / "runs" / self.run_id
        self._policy = profile.io_policy
        self._fingerprint = workflow.fingerprint

    def open(self) -> tuple[datetime, bool]:
        """When the run began, and whether that was just now."""
        from filelock import FileLock  # Slow to import.

        path = self._policy.approve(self.folder / "run.json")
        (self.folder / "tasks").mkdir(parents=True, exist_ok=True)
        with FileLock(self.folder / "run.lock"):
            if first := not path.exists():
                opening = Opening(fingerprint=self._fingerprint, started_at=datetime.now(UTC))
                self._policy.write_text(path, serialization.to_json(opening))
        opening = serialization.from_json(Opening, self._policy.read_bytes(path), FORMAT)
        if opening.fingerprint != self._fingerprint:
            message = f"Run {self.run_id} began under another plan than the one now deployed."
            raise fault(Code.PLAN_CHANGED, message, "Start a new run.")
        return opening.started_at, first

    def begin(self, task: str) -> bool:
        """Note that a try has started, and say whether one had before."""
        mark = self._policy.approve(self._path(task).with_suffix(".begun"))
        again = mark.exists()
        mark.touch()
        return again

    def read(self, task: str) -> PipelineRunResult | None:
        """None if no try of the task has come to an end."""
        path = self._path(task)
        return PipelineRunResult.from_json(self._policy.read_bytes(path)) if path.exists() else None

    def write(self, task: str, result: PipelineRunResult) -> None:
        self._policy.write_text(self._path(task), result.to_json())

    def drop_rows(self) -> None:
        """The receipts stay, so that a task which is started again knows that it is done."""
        for path in self.folder.glob("*.parquet"):
            path.unlink(missing_ok=True)

    def _path(self, task: str) -> Path:
        return self.folder / "tasks" / f"{task}.json"

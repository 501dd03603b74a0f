"""What a task must know of the larger run that it does a share of."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime

from etlantic import serialization
from etlantic.graph import OutputRef
from etlantic.results import RunDiagnostic


@dataclass(frozen=True)
class Share:
    run_id: str
    started_at: datetime
    failures: Mapping[str, RunDiagnostic] = field(default_factory=dict)
    """For each node of another task that did not succeed, why."""
    held_by: str | None = None
    """One of those that is a source or its check, so that nothing may be written."""

    def key(self, ref: OutputRef) -> str:
        """What a durable output is stored under. It holds for this run alone."""
        return serialization.fingerprint([self.run_id, ref.node, ref.port])

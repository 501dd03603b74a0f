"""Runs as OpenLineage events, sent through that project's own client."""

from __future__ import annotations

from typing import Any

from etlantic.diagnostics import needs_extra
from etlantic.plan import PipelinePlan
from etlantic.results import Event, PipelineRunResult


class OpenLineage:
    """An event consumer. A pipeline is a job; a run sends START, then COMPLETE, FAIL or ABORT.

    Without a `client`, one is made from OpenLineage's own configuration. `catalog` is the
    namespace of tables that are known by name, by default that of the job.
    """

    def __init__(
        self, client: Any = None, *, namespace: str = "etlantic", catalog: str | None = None
    ) -> None:
        with needs_extra("openlineage"):
            from openlineage.client import OpenLineageClient

            from etlantic.history.lineage_events import Translator

        self.client = client or OpenLineageClient()
        self._translator = Translator(namespace, catalog or namespace)
        self._plans: dict[str, PipelinePlan] = {}

    def __call__(self, event: Event) -> None:
        match event.payload:
            case PipelinePlan() as plan:
                self._plans[event.run_id] = plan
                self.client.emit(self._translator.start(event, plan))
            case PipelineRunResult() as result:
                self.client.emit(self._translator.end(event, self._plans.pop(event.run_id), result))

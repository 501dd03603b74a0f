"""Plans and results in OpenLineage's terms."""

from __future__ import annotations

from collections import defaultdict
from typing import Any
from urllib.parse import urlsplit

from openlineage.client.event_v2 import InputDataset, Job, OutputDataset, Run, RunEvent, RunState
from openlineage.client.facet_v2 import data_quality_assertions_dataset as quality
from openlineage.client.facet_v2 import (
    dataset_version_dataset,
    error_message_run,
    job_type_job,
    output_statistics_output_dataset,
)
from openlineage.client.facet_v2 import lifecycle_state_change_dataset as lifecycle

from etlantic.graph import WriteMode
from etlantic.plan import DatasetBinding, PipelinePlan
from etlantic.results import Event, MaterializationResult, PipelineRunResult, Status

_PRODUCER = "urn:sparkforge-etlantic"
_STATES = {Status.SUCCEEDED: RunState.COMPLETE, Status.CANCELLED: RunState.ABORT}


class Translator:
    def __init__(self, namespace: str, catalog: str) -> None:
        self._namespace = namespace
        self._catalog = catalog

    def start(self, event: Event, plan: PipelinePlan) -> RunEvent:
        outputs = [
            OutputDataset(*self.identity(node.binding))
            for node in plan.nodes
            if node.runs and node.binding and node.write and node.write.intent
        ]
        return self._event(event, RunState.START, {}, self._inputs(plan, {}), outputs)

    def end(self, event: Event, plan: PipelinePlan, result: PipelineRunResult) -> RunEvent:
        """The outputs are those really written, which a failed run may have too."""
        facets = {}
        if result.errors:
            facets["errorMessage"] = error_message_run.ErrorMessageRunFacet(
                "\n".join(map(str, result.errors)), "python", producer=_PRODUCER
            )
        outputs = [
            self._output(step.materialization)
            for step in result.steps
            if step.materialization and step.status is Status.SUCCEEDED
        ]
        inputs = self._inputs(plan, _assertions(plan, result))
        return self._event(
            event, _STATES.get(result.status, RunState.FAIL), facets, inputs, outputs
        )

    def _event(
        self,
        event: Event,
        state: RunState,
        facets: dict[str, Any],
        inputs: list[InputDataset],
        outputs: list[OutputDataset],
    ) -> RunEvent:
        kind = job_type_job.JobTypeJobFacet("BATCH", "ETLANTIC", "JOB", producer=_PRODUCER)
        return RunEvent(
            eventType=state,
            eventTime=event.at.isoformat(),
            run=Run(event.run_id, facets),
            job=Job(self._namespace, event.pipeline, {"jobType": kind}),
            inputs=inputs,
            outputs=outputs,
            producer=_PRODUCER,
        )

    def _inputs(
        self, plan: PipelinePlan, checks: dict[DatasetBinding, list[quality.Assertion]]
    ) -> list[InputDataset]:
        """The sources that run, and the stored tables of sinks that were left out but are read."""
        wanted = {ref.node for node in plan.nodes if node.runs for ref in node.inputs}
        read = (
            node.binding
            for node in plan.nodes
            if node.binding and (node.kind == "source" if node.runs else node.name in wanted)
        )
        inputs = []
        for binding in dict.fromkeys(read):
            facets: dict[str, Any] = {}
            if found := checks.get(binding):
                facet = quality.DataQualityAssertionsDatasetFacet(found, producer=_PRODUCER)
                facets["dataQualityAssertions"] = facet
            inputs.append(InputDataset(*self.identity(binding), inputFacets=facets))
        return inputs

    def _output(self, written: MaterializationResult) -> OutputDataset:
        facets: dict[str, Any] = {}
        if written.version is not None:
            facets["version"] = dataset_version_dataset.DatasetVersionDatasetFacet(
                str(written.version), producer=_PRODUCER
            )
        if written.mode is WriteMode.REPLACE:
            facets["lifecycleStateChange"] = lifecycle.LifecycleStateChangeDatasetFacet(
                lifecycle.LifecycleStateChange.OVERWRITE, producer=_PRODUCER
            )
        statistics = output_statistics_output_dataset.OutputStatisticsOutputDatasetFacet(
            rowCount=written.rows, producer=_PRODUCER
        )
        return OutputDataset(
            *self.identity(written.binding),
            facets=facets,
            outputFacets={"outputStatistics": statistics},
        )

    def identity(self, binding: DatasetBinding) -> tuple[str, str]:
        """The namespace and name by which other tools know the same data."""
        url = urlsplit(binding.location)
        if url.scheme and url.netloc:
            # In Azure's URLs, what stands before the @ is the container, not a user.
            azure = url.scheme.startswith(("abfs", "wasb"))
            host = url.netloc if azure else url.netloc.rpartition("@")[2]
            return f"{url.scheme}://{host}", url.path.lstrip("/") or "/"
        if url.scheme == "file" or binding.location.startswith("/"):
            return "file", url.path if url.scheme else binding.location
        return self._catalog if binding.kind == "table" else self._namespace, binding.location


def _assertions(
    plan: PipelinePlan, result: PipelineRunResult
) -> dict[DatasetBinding, list[quality.Assertion]]:
    """The rules of each gate that reads straight from a source."""
    found = defaultdict(list)
    for step in result.steps:
        if step.validation is None or not plan[step.name].gate:
            continue
        source = plan[plan[step.name].inputs[0].node]
        if source.kind == "source" and source.binding:
            for rule, broken in step.validation.rule_failures.items():
                found[source.binding].append(quality.Assertion(rule, success=not broken))
    return found

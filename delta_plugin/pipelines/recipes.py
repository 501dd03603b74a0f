"""The two recipes."""

from __future__ import annotations

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

from delta_plugin.pipelines.filters import Dnf, Filters
from delta_plugin.pipelines.pins import Pin
from delta_plugin.pipelines.selection import DeltaSelection
from delta_plugin.pipelines.transforms import Reshape, Transform
from delta_plugin.storage import DeltaTable
from etlantic import (
    Explanation,
    Graph,
    IncrementalStrategy,
    Node,
    Pipeline,
    PipelinePlan,
    PipelineRunResult,
    Profile,
    QualityGate,
    RunIntent,
    RunRequest,
    Sink,
    Source,
    Step,
    WriteIntent,
)
from etlantic.sdk import Storage
from etlantic.storage.postgres import PostgresTable

Location = str | os.PathLike[str]


@dataclass(frozen=True)
class Copy:
    """A pipeline with its profile. Making one reads nothing."""

    pipeline: Pipeline
    profile: Profile

    def run(self, request: RunRequest | None = None) -> PipelineRunResult:
        """Copy what is new. Raises `DiagnosticError` if the run fails; nothing is then written."""
        return self.pipeline.run(self.profile, request).raise_for_errors()

    def refresh(self) -> PipelineRunResult:
        """Replace the target's rows with all of the source, in one commit."""
        return self.run(RunRequest(intent=RunIntent.REFRESH))

    def plan(self, request: RunRequest | None = None) -> PipelinePlan:
        return self.pipeline.plan(self.profile, request)

    def explain(self, request: RunRequest | None = None) -> Explanation:
        return self.plan(request).explain()


def postgres_to_delta(
    url: str,
    location: Location,
    *,
    table: str,
    watermark_column: str,
    pipeline_id: str | None = None,
    filters: str | None = None,
    columns: Sequence[str] | None = None,
    storage_options: Mapping[str, str] | None = None,
    lag: timedelta | int | None = None,
    overlap: str | timedelta | int | None = None,
    **options: Any,
) -> Copy:
    """Append the rows whose `watermark_column` has settled since the last run.

    `filters` is trusted SQL. For `options`, see `copy_between`.
    """
    source = PostgresTable(url, table, columns=columns, filters=filters, lag=lag)
    strategy = IncrementalStrategy.watermark(watermark_column, overlap=overlap)
    target = DeltaTable(location, storage_options=storage_options)
    return copy_between(source, target, strategy, pipeline_id or f"{table}-to-delta", **options)


def delta_to_postgres(
    location: Location,
    url: str,
    *,
    table: str,
    pipeline_id: str | None = None,
    filters: Filters | None = None,
    columns: Sequence[str] | None = None,
    storage_options: Mapping[str, str] | None = None,
    **options: Any,
) -> Copy:
    """Apply the versions committed since the last run. For `options`, see `copy_between`."""
    source = DeltaSelection(location, storage_options, columns, Dnf.of(filters))
    strategy, target = IncrementalStrategy.change_feed(), PostgresTable(url, table)
    return copy_between(source, target, strategy, pipeline_id or f"delta-to-{table}", **options)


def copy_between(
    source: Storage,
    target: Storage,
    strategy: IncrementalStrategy,
    name: str,
    *,
    transform: Transform | None = None,
    input_schema: Any = None,
    output_schema: Any = None,
    slow_path: bool = False,
    keys: Sequence[str] | None = None,
    order_by: str | None = None,
    quality: QualityGate | None = None,
    progress: bool | None = None,
    profile: Profile | None = None,
) -> Copy:
    """`keys` make the target a mirror, by merge. `profile` supplies history, retries and so on."""
    if slow_path:
        message = "slow_path=True: Python that loops over rows undoes the speed of the copy."
        warnings.warn(message, UserWarning, stacklevel=3)
    before = None if input_schema is None else Pin("input_schema", input_schema)
    after = None if output_schema is None else Pin("output_schema", output_schema)
    reshape = Reshape(name, transform, before, after, slow_path, progress)
    read = Source(name="read", asset="source", incremental=strategy)
    step = Step(name="transform", inputs={"rows": read.result}, implementations={"arrow": reshape})
    nodes: list[Node] = [read, step]
    if quality:
        nodes.append(replace(quality, name="quality", input=step.result))
    write = WriteIntent.merge(keys, order_by=order_by) if keys else WriteIntent.append()
    nodes.append(Sink(name="write", input=nodes[-1].result, asset="target", write=write))
    base = profile or Profile(name="copy")
    assets = {**base.assets, "source": source, "target": target}
    # One thread: the stream is a single chain, and Ctrl-C then reaches it.
    settings = replace(base, engine="arrow", engine_options={}, assets=assets, concurrency=1)
    return Copy(Pipeline.from_graph(Graph(name, nodes)), settings)

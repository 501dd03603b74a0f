"""One pipeline that every plugin must run alike: source, step, gate, sink."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pytest

from etlantic.api import Pipeline
from etlantic.graph import (
    Graph,
    IncrementalStrategy,
    QualityAction,
    QualityGate,
    Rule,
    Sink,
    Source,
    Step,
    WriteIntent,
)
from etlantic.plan import RunIntent, RunRequest
from etlantic.results import PipelineRunResult
from etlantic.sdk import Engine, Frame, Profile, Schema, Storage
from etlantic.storage import Memory
from etlantic.testing.frames import rows_of, table_of
from etlantic.transform.expr import col

STOCK = {"shop": "string", "sku": "string", "qty": "bigint"}
Row = tuple[Any, ...]


@dataclass
class Harness:
    profile: Profile
    target: Storage = field(default_factory=lambda: Memory(name="target"))
    step: Callable[[Frame], Frame] = lambda rows: rows
    on_failure: QualityAction = field(default_factory=QualityAction.fail)
    incremental: IncrementalStrategy | None = None

    def pipeline(self, write: WriteIntent | None = None) -> Pipeline:
        source = Source(name="source", asset="source", incremental=self.incremental)
        implementations = {self.profile.engine: lambda rows: self.step(rows)}
        step = Step(name="step", implementations=implementations, inputs={"rows": source.result})
        rules = (Rule("qty > 0", col("qty") > 0, "qty"),)
        gate: QualityGate[Any] = QualityGate(
            name="gate", input=step.result, rules=rules, on_failure=self.on_failure
        )
        sink = Sink(name="sink", input=gate.result, asset="target", write=write)
        return Pipeline.from_graph(Graph("conformance", (source, step, gate, sink)))

    def bound(self, rows: Sequence[Row], schema: Schema = STOCK) -> Profile:
        source = Memory(table_of(schema, rows), name="source")
        return replace(self.profile, assets={"source": source, "target": self.target})

    def run(
        self,
        rows: Sequence[Row],
        write: WriteIntent | None = None,
        intent: RunIntent = RunIntent.STANDARD,
        schema: Schema = STOCK,
    ) -> PipelineRunResult:
        return self.pipeline(write).run(self.bound(rows, schema), RunRequest(intent=intent))

    def write(self, rows: Sequence[Row], write: WriteIntent | None = None, **how: Any) -> int:
        """Run, and give the number of rows that the result says were written."""
        written = self.run(rows, write, **how).raise_for_errors()["sink"].materialization
        return written.rows if written else 0

    def stored(self, schema: Schema = STOCK) -> list[Row]:
        engine = self.profile.start_engine()
        frame = self.target.read(engine, schema=schema)
        assert engine.schema(frame) == schema
        return [tuple(row.values()) for row in rows_of(engine, engine.select(frame, list(schema)))]


class WithProfile:
    @pytest.fixture
    def profile(self) -> Profile:
        """Override this: a profile that names the engine, with its options."""
        raise NotImplementedError("Define a `profile` fixture in your test class.")

    @pytest.fixture
    def engine(self, profile: Profile) -> Engine:
        return profile.start_engine()

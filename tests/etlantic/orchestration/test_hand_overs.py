"""Rows that cross tasks keep their types and values, on each engine."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from etlantic import Graph, Job, Pipeline, Profile, QualityGate, Rule, Sink, Source
from etlantic.orchestration import Execution, Workflow
from etlantic.sdk import expr

ROWS = {
    "id": [1, 2**60 + 1, -1],
    "maybe": [None, 2**60 + 1, 3],
    "text": ["é", None, ""],
    "price": [Decimal("1.10"), None, Decimal("3.00")],
    "day": [date(2030, 1, 1), None, None],
    "at": [datetime(2030, 1, 1, 2, 3, 4, 5, UTC), None, None],
}


def check(folder, **engine):
    pq.write_table(pa.table(ROWS), folder / "raw.parquet")
    raw = Source(name="raw", asset=str(folder / "raw.parquet"))
    rules = (Rule("positive", expr.col("id") > 0),)
    gate = QualityGate(name="gate", input=raw.result, rules=rules, policy="half")
    sinks = [Sink(name=ref.port, input=ref, asset=ref.port) for ref in (gate.result, gate.invalid)]
    pipeline = Pipeline.from_graph(Graph("typed", [raw, gate, *sinks]))

    def profile(way):
        assets = {sink.name: folder / way / f"{sink.name}.parquet" for sink in sinks}
        return Profile(assets=assets, artifacts=folder / "kept", policies={"half": 0.5}, **engine)

    pipeline.run(profile("direct")).raise_for_errors()
    workflow = Workflow(Job(pipeline, profile("tasks")))
    assert len(workflow.tasks[0].hands_over) == 2
    for task in workflow.tasks:
        Execution(workflow, "monday").run(task.key)
    for sink in sinks:
        direct, tasks = (
            pq.read_table(profile(way).assets[sink.name]) for way in ("direct", "tasks")
        )
        assert tasks.num_rows and tasks.schema.types == direct.schema.types
        assert tasks.sort_by("id").to_pylist() == direct.sort_by("id").to_pylist()


@pytest.mark.parametrize("engine", ["polars", "pandas", "sql"])
def test_on_a_local_engine(tmp_path, engine):
    check(tmp_path, engine=engine)


def test_on_spark(tmp_path, spark):
    check(tmp_path, engine="pyspark", engine_options={"session": spark})

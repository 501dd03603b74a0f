"""A builder's pipeline as an orchestrator's tasks."""

import os
import subprocess
import sys
from contextlib import suppress

import pytest

from etlantic import Code, DiagnosticError
from etlantic.orchestration import Execution, TaskFailed, Workflow
from sparkforge_compat import PipelineBuilder

EVENTS = [("ann", 1), ("bo", 2), (None, 3), ("ann", 4)]


def pipeline(spark, schema, trouble=(), watermark="at", **options):
    def totals(spark, silvers):
        if trouble:
            raise trouble.pop()
        return silvers["clean"].groupBy("user").count()

    builder = PipelineBuilder(
        spark=spark, schema=schema, min_bronze_rate=50, verbose=False, **options
    )
    builder.with_bronze_rules(
        name="events", rules={"user": ["not_null"]}, incremental_col=watermark
    )
    builder.add_silver_transform(
        name="clean",
        source_bronze="events",
        transform=lambda spark, events, silvers: events,
        rules={"user": ["not_null"], "at": ["positive"]},
        table_name="clean",
        watermark_col=watermark,
    )
    builder.add_gold_transform(
        name="totals",
        transform=totals,
        rules={"user": ["not_null"], "count": ["positive"]},
        table_name="totals",
        source_silvers=["clean"],
    )
    return builder.to_pipeline()


def sources(spark, rows):
    return {"events": spark.createDataFrame(rows, "user string, at int")}


def tables(spark, schema):
    return [sorted(map(tuple, spark.table(f"{schema}.{n}").collect())) for n in ("clean", "totals")]


def run_all(job, run):
    workflow = Workflow(job)
    for task in workflow.tasks[:-1]:
        with suppress(TaskFailed):
            Execution(workflow, run).run(task.key)
    return Execution(workflow, run).run("finish")


@pytest.mark.parametrize(
    ("parallel", "keys"),
    [
        pytest.param(False, ["run", "finish"], marks=pytest.mark.only("embedded")),
        (True, ["clean", "totals", "finish"]),
    ],
)
def test_tasks_load_each_row_once(spark, schema, tmp_path, parallel, keys):
    built = pipeline(spark, schema, parallel=parallel)
    for mode, rows in (("initial", EVENTS[:3]), ("incremental", EVENTS)):
        job = built.to_job(mode, sources(spark, rows), artifacts=tmp_path)
        assert [task.key for task in Workflow(job).tasks] == keys
        run_all(job, mode)
    assert tables(spark, schema) == [[("ann", 1), ("ann", 4), ("bo", 2)], [("ann", 2), ("bo", 1)]]


@pytest.mark.only("embedded")
@pytest.mark.parametrize("parallel", [False, True])
def test_a_second_try_appends_no_batch_again(spark, schema, tmp_path, parallel):
    built = pipeline(spark, schema, [ValueError("not yet")], watermark=None, parallel=parallel)
    with pytest.raises(TaskFailed, match="not yet"):
        run_all(built.to_job("incremental", sources(spark, EVENTS[:1]), artifacts=tmp_path), "a")
    run_all(built.to_job("incremental", sources(spark, EVENTS[:1]), artifacts=tmp_path), "a")
    assert tables(spark, schema) == [[("ann", 1)], [("ann", 1)]]
    run_all(built.to_job("incremental", sources(spark, EVENTS[:1]), artifacts=tmp_path), "b")
    assert tables(spark, schema) == [[("ann", 1), ("ann", 1)], [("ann", 2)]]


@pytest.mark.only("embedded")
def test_a_failed_bronze_gate_publishes_nothing(spark, schema, tmp_path):
    built = pipeline(spark, schema, parallel=True)
    with pytest.raises(TaskFailed) as failure:
        run_all(built.to_job("initial", sources(spark, [(None, 1)]), artifacts=tmp_path), "a")
    assert [found.code for found in failure.value.diagnostics] == [Code.BELOW_THRESHOLD]
    assert not spark.sql(f"SHOW TABLES IN {schema}").where("NOT isTemporary").collect()


@pytest.mark.only("embedded")
def test_a_missing_source_is_refused_before_deployment(spark, schema, tmp_path):
    with pytest.raises(DiagnosticError, match="bronze_sources"):
        pipeline(spark, schema).to_job("initial", artifacts=tmp_path)


SCRIPT = """
from sparkforge_compat import embedded_session
from tests.sparkforge_compat.test_jobs import EVENTS, pipeline, sources

def nightly():
    spark = embedded_session("warehouse")
    return pipeline(spark, "shop").to_job("initial", sources(spark, EVENTS), artifacts="runs")
"""


@pytest.mark.only("embedded")
def test_a_compiled_job_runs_in_another_process(tmp_path, request):
    def python(*arguments):
        environment = os.environ | {"PYTHONPATH": str(request.config.rootpath)}
        subprocess.run([sys.executable, *arguments], cwd=tmp_path, env=environment, check=True)

    (tmp_path / "jobs.py").write_text(SCRIPT)
    python("-m", "etlantic.cli", "compile", "jobs.py:nightly", "--to", "databricks", "--out", ".")
    assert Code.ONE_TASK in (tmp_path / "shop.job.yml").read_text()
    assert not list(tmp_path.glob("warehouse/**/_delta_log"))
    python("shop_task.py", "run", "7-1", ".")
    assert len(list(tmp_path.glob("warehouse/**/_delta_log"))) == 2


@pytest.mark.only("embedded")
def test_a_job_fits_a_spark_that_prints_its_rules_another_way(spark, schema, tmp_path, monkeypatch):
    from pyspark.sql import functions as F

    def workflow(column):
        builder = PipelineBuilder(spark=spark, schema=schema)
        builder.with_bronze_rules(name="events", rules={column: [F.col(column).isNotNull()]})
        job = builder.to_pipeline().to_job("initial", sources(spark, EVENTS), artifacts=tmp_path)
        return Workflow(job)

    here = workflow("user")
    monkeypatch.setattr(type(F.col("user")), "__repr__", lambda _: "Column<'(user IS SET)'>")
    there = workflow("user")
    assert here.plan.fingerprint != there.plan.fingerprint
    assert here.fingerprint == there.fingerprint != workflow("other").fingerprint

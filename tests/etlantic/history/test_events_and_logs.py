import dataclasses
import logging
import subprocess
import sys

import pytest
import structlog

from etlantic import (
    Code,
    DiagnosticError,
    EventKind,
    PipelineRunResult,
    RetryPolicy,
    RunRequest,
    RunSelection,
    Status,
)
from etlantic.history import JsonLinesHistory
from sparkforge_compat import LogWriter

pytestmark = pytest.mark.only("embedded")


def leaky(rows):
    raise OSError("no answer from postgresql://me:hunter2@db.example/shop")


def broken_consumer(event):
    raise RuntimeError("token=hunter2")


def test_events_tell_the_run_in_order_with_its_ids(run):
    events = []
    result = run(events.append)
    kinds = [event.kind for event in events]
    assert kinds[:2] == [EventKind.RUN_PLANNED, EventKind.RUN_STARTED]
    assert (kinds[-1], events[-1].payload) == (EventKind.RUN_COMPLETED, result)
    assert {(e.pipeline, e.plan_id, e.run_id) for e in events} == {
        ("numbers", events[0].payload.id, result.run_id)
    }
    assert [event.at for event in events] == sorted(event.at for event in events)
    told = {s.name: [e.kind.value for e in events if e.step == s.name] for s in result.steps}
    assert told["checked"] == ["step.started", "validation.completed", "step.completed"]
    assert told["published"] == ["step.started", "artifact.materialized", "step.completed"]
    with pytest.raises(dataclasses.FrozenInstanceError):
        events[0].run_id = "other"


def test_a_failure_is_told_for_its_step_and_for_those_that_it_blocks(run):
    events = []
    run(events.append, transform=leaky)
    failed = [(e.step, e.payload.status) for e in events if e.kind is EventKind.STEP_FAILED]
    assert failed == [("shaped", Status.FAILED), ("published", Status.BLOCKED)]
    assert events[-1].kind is EventKind.RUN_FAILED


@pytest.mark.parametrize("transform", [lambda rows: rows, leaky], ids=["good", "failed"])
def test_a_result_survives_json_and_history_without_secrets(run, transform, tmp_path):
    history = JsonLinesHistory(tmp_path / "runs.jsonl")
    result = run(history, transform=transform)
    assert PipelineRunResult.from_json(result.to_json()) == result
    assert history.recent() == [result]
    assert "hunter2" not in history.path.read_text()


def test_a_failing_consumer_fails_neither_the_run_nor_other_consumers(run, spark, schema):
    events = []
    result = run(broken_consumer, events.append)
    assert result.success
    assert spark.table(f"{schema}.out").count() == 3
    assert events[-1].kind is EventKind.RUN_COMPLETED
    assert Code.CONSUMER_FAILED in [found.code for found in result.diagnostics]
    assert "hunter2" not in result.to_json()


def test_a_failing_consumer_does_not_hide_why_a_run_failed(run):
    result = run(broken_consumer, transform=leaky)
    assert result.status is Status.FAILED
    assert isinstance(result.errors[0].cause, OSError)


def test_standard_log_records_carry_the_ids_and_no_secrets(run, caplog):
    with caplog.at_level(logging.INFO, "etlantic"):
        result = run(transform=leaky)
    records = [record for record in caplog.records if record.name == "etlantic"]
    assert {(r.pipeline, r.plan_id, r.run_id) for r in records} == {
        ("numbers", result.plan_id, result.run_id)
    }
    failure = next(record for record in records if record.levelno == logging.ERROR)
    assert (failure.msg, failure.step, failure.engine) == ("step.failed", "shaped", "pyspark")
    assert "PMRUN501" in failure.diagnostics[0]
    assert "hunter2" not in str([vars(record) for record in records])


def test_records_go_through_the_users_own_structlog(run):
    capture = structlog.testing.LogCapture()
    structlog.configure(processors=[capture])
    try:
        result = run()
    finally:
        structlog.reset_defaults()
    assert capture.entries[-1]["event"] == "run.completed"
    assert {entry["run_id"] for entry in capture.entries} == {result.run_id}


def test_records_name_the_attempt_and_the_engines_jobs(run, caplog):
    failures = [ConnectionError("once")]

    def flaky(rows):
        if failures:
            raise failures.pop()
        return rows

    with caplog.at_level(logging.INFO, "etlantic"):
        result = run(transform=flaky, retry=RetryPolicy(delay=0))
    done = {r.step: r for r in caplog.records if r.msg == "step.completed"}["shaped"]
    assert (done.attempt, result["shaped"].attempts) == (2, 2)
    assert result.run_id in done.job


def test_a_run_leaves_logging_as_it_was(run):
    def settings():
        loggers = logging.getLogger(), logging.getLogger("etlantic")
        return [(each.level, each.propagate, list(each.handlers)) for each in loggers]

    before = settings()
    run(transform=leaky)
    assert settings() == before
    assert not structlog.is_configured()


def test_importing_configures_no_logging():
    script = (
        "import logging, etlantic, structlog\n"
        "assert not logging.root.handlers and not structlog.is_configured()\n"
        "assert logging.getLogger('etlantic').level == logging.NOTSET"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_log_writer_can_be_a_profiles_history_but_cannot_replay(run, spark, schema):
    writer = LogWriter(spark, schema=schema, table_name="logs")
    part = run(history=writer, request=RunRequest(selection=RunSelection.until("shaped")))
    logged = writer.get(part.run_id)
    assert (logged.success, [s.name for s in logged.steps]) == (True, ["raw", "checked", "shaped"])
    with pytest.raises(DiagnosticError, match="cannot be replayed"):
        run(history=writer, request=RunRequest(replay=run(history=writer).run_id))

"""Compiled DAGs on real Airflow, which has an environment of its own."""

import os
import runpy
import subprocess
import sys

import pytest

from etlantic.orchestration import deploy
from tests.support.projects import everywhere

pytestmark = pytest.mark.only("airflow")

TASKS = ("ledger", "checked", "report", "snapshots", "audit", "finish")


@pytest.fixture(scope="session")
def dags(tmp_path_factory):
    home = tmp_path_factory.mktemp("airflow")
    (home / "dags").mkdir()
    os.environ.update(
        AIRFLOW_HOME=str(home),
        AIRFLOW__CORE__LOAD_EXAMPLES="false",
        AIRFLOW__API__HOST="127.0.0.1",
        AIRFLOW__API__BASE_URL="http://127.0.0.1",
    )
    subprocess.run([sys.executable, "-m", "airflow", "db", "migrate"], check=True)
    yield home / "dags"
    from airflow.settings import dispose_orm

    dispose_orm()  # At exit, it would log to a stream that pytest has closed.


@pytest.fixture
def dag(dags, project, request):
    options = {"schedule": "0 3 * * *"}
    name = request.node.name
    files = deploy("shop.py:Shop", "airflow", out=dags, name=name, timeout=3600, options=options)
    ((path, source),) = files.items()
    (dags / path).write_text(source)
    os.chdir(dags)  # A worker does not start in the project's folder.
    yield runpy.run_path(str(dags / path))["dag"]
    (dags / path).unlink()


def states(run):
    return {task.task_id: (task.state, task.try_number) for task in run.get_task_instances()}


def test_the_dag_has_the_plans_order_limits_and_text(dag):
    assert dag.get_task("report").upstream_task_ids == {"checked"}
    assert (dag.get_task("checked").retries, dag.get_task("audit").retries) == (1, 0)
    assert dag.dagrun_timeout.total_seconds() == 3600
    assert dag.description == 'Orders {{ 7 * 7 }} ${var.x} "quoted" """ \\ and\na second line.'


def test_each_run_takes_only_the_new_rows(dag, project):
    assert states(dag.test()) == dict.fromkeys(TASKS, ("success", 1))
    assert project.tables() == everywhere(1, 2)
    project.add_order(3, 300)
    assert dag.test().state == "success"
    assert project.tables() == everywhere(1, 2, 3) | {"snapshots": [1, 1, 2, 2, 3]}
    assert [run.success for run in project.history()] == [True, True]


def test_a_failed_gate_fails_the_dag_and_is_not_retried(dag, project):
    project.add_order(3, -1)
    run = dag.test()
    assert (run.state, states(run)["checked"]) == ("failed", ("failed", 1))
    assert project.tables() == {"ledger": [1, 2, 3], "audit": [1, 2, 3]}


def test_airflow_retries_a_task_that_is_lost_after_its_commit(dag, project):
    with project.losing("report"):
        run = dag.test()
    assert (run.state, states(run)["report"]) == ("success", ("success", 2))
    assert project.tables() == everywhere(1, 2)


def test_a_dag_that_is_behind_the_code_writes_nothing(dag, project):
    configuration = project.folder / "etlantic.toml"
    configuration.write_text(configuration.read_text().replace("audit.parquet", "other.parquet"))
    assert dag.test().state == "failed"
    assert project.tables() == {}


def test_events_are_sent_once_though_a_task_fails(heard, dag, project):
    project.add_order(3, -1)
    assert dag.test().state == "failed"
    assert heard() == ["booked", "broken"]

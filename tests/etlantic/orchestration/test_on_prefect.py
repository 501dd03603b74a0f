"""Flows on real Prefect, which has an environment of its own. Its server is on loopback."""

import os
from dataclasses import replace

import pytest

from etlantic import Code, RetryPolicy, load_profile
from etlantic.orchestration import TaskFailed, Ticket, prefect_flow
from tests.support.projects import everywhere

pytestmark = pytest.mark.only("prefect")


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    os.environ.update(
        PREFECT_HOME=str(tmp_path_factory.mktemp("prefect")),
        PREFECT_SERVER_ANALYTICS_ENABLED="false",
        PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY="false",
        PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS="false",
        PREFECT_SERVER_UI_ENABLED="false",
        DO_NOT_TRACK="1",
    )
    from prefect.settings import get_current_settings
    from prefect.testing.utilities import prefect_test_harness

    with prefect_test_harness(server_startup_timeout=300):
        assert get_current_settings().api.url.startswith("http://127.0.0.1:")
        yield


@pytest.fixture
def flow(server, project):
    profile = replace(load_profile("local"), retry=RetryPolicy(attempts=2, delay=0))
    return prefect_flow(replace(Ticket("shop.py:Shop").job(), profile=profile))


def test_each_run_takes_only_the_new_rows(flow, project):
    assert flow()["ledger"].materialization.rows == 2
    assert project.tables() == everywhere(1, 2)
    project.add_order(3, 300)
    assert flow()["ledger"].materialization.rows == 1
    assert project.tables() == everywhere(1, 2, 3) | {"snapshots": [1, 1, 2, 2, 3]}


def test_a_failed_gate_fails_the_flow_and_is_not_retried(flow, project):
    project.add_order(3, -1)
    with pytest.raises(TaskFailed) as failure:
        flow()
    assert [found.code for found in failure.value.diagnostics] == [Code.BELOW_THRESHOLD]
    assert project.calls("priced") == 1
    assert project.tables() == {"ledger": [1, 2, 3], "audit": [1, 2, 3]}


def test_prefect_retries_a_task_that_is_lost_after_its_commit(flow, project):
    with project.losing("snapshots"):
        assert flow()["snapshots"].status == "reused"
    assert project.tables() == everywhere(1, 2)


def test_a_retried_flow_goes_on_from_where_it_failed(flow, project):
    project.trouble("reported", "permanent")
    assert flow.with_options(retries=1)().success
    assert (project.calls("priced"), project.calls("reported")) == (1, 2)
    assert project.tables() == everywhere(1, 2)


def test_events_are_sent_once(heard, flow):
    assert flow().success
    assert heard() == ["booked", "done"]

from dataclasses import replace

import pytest

from etlantic import Code, Data, OutboundEvent, load_profile
from etlantic.orchestration import Job, Ticket, Workflow
from tests.etlantic.orchestration.test_execution import run_all
from tests.support.graphs import codes
from tests.support.webhooks import FakeNetwork


class Said(Data):
    run_id: str


def announced(network):
    class Announced(Ticket("shop.py:Shop").job().pipeline):
        booked = OutboundEvent(Said, on="artifact.materialized", of="ledger", to="ops")
        done = OutboundEvent(Said, on="run.completed", to="ops")

    return Workflow(Job(Announced, replace(load_profile("local"), **network.settings())))


def test_the_last_task_sends_each_event_once(project):
    result = run_all(announced(network := FakeNetwork()))
    sent = [(body["event"], body["data"]["run_id"]) for body in network.bodies]
    assert sent == [("booked", result.run_id), ("done", result.run_id)]
    assert codes(project.history()[0]).count(Code.DELIVERED) == 2


def test_an_event_whose_facts_were_lost_with_a_worker_is_reported(project):
    workflow = announced(FakeNetwork())
    with project.losing(workflow.task_of["ledger"].key), pytest.raises(ConnectionError):
        run_all(workflow)
    result = run_all(workflow)
    assert (result.success, codes(result)[-2:]) == (True, [Code.DELIVERY_FAILED, Code.DELIVERED])

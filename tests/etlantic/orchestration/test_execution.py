"""Tasks, run one by one as any scheduler would, against a direct run."""

import subprocess
import sys
import traceback
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from etlantic import (
    Cancellation,
    Code,
    DiagnosticError,
    Graph,
    Increment,
    IncrementalStrategy,
    OutputRef,
    Pipeline,
    Profile,
    QualityGate,
    RetryPolicy,
    Rule,
    RunRequest,
    RunSelection,
    Sink,
    Source,
    Step,
    WriteIntent,
    load_profile,
)
from etlantic.orchestration import Execution, Job, TaskFailed, Ticket, Workflow
from etlantic.sdk import expr
from etlantic.storage import Memory
from tests.support.projects import Project, everywhere


def shop(request=None, **settings):
    pipeline = Ticket("shop.py:Shop").job().pipeline
    profile = replace(load_profile("local"), **settings)
    return Workflow(Job(pipeline, profile, request or RunRequest()))


def run_all(workflow, run="monday", keys=None):
    """The last task's result."""
    for key in keys or [task.key for task in workflow.tasks]:
        try:
            result = Execution(workflow, run).run(key)
        except TaskFailed as failure:
            result = failure.result
    return result


def codes(call, *arguments, **keywords):
    with pytest.raises(DiagnosticError) as refusal:
        call(*arguments, **keywords)
    return [found.code for found in refusal.value.diagnostics]


def statuses(result):
    return {step.name: step.status for step in result.steps}


def job(*nodes, assets=None, **graph):
    profile = Profile(artifacts="artifacts", assets=assets or {})
    return Job(Pipeline.from_graph(Graph("plain", nodes, **graph)), profile)


def test_a_plan_is_cut_where_rows_can_be_handed_over(project):
    tasks = {task.key: (task.after, list(map(str, task.hands_over))) for task in shop().tasks}
    assert tasks == {
        "ledger": ((), []),
        "checked": (("ledger",), ["checked.result"]),
        "report": (("checked",), []),
        "snapshots": (("checked",), []),
        "audit": (("ledger",), []),
        "finish": (("ledger", "checked", "report", "snapshots", "audit"), []),
    }


@pytest.mark.parametrize("cents", [300, -1], ids=["good rows", "failed gate"])
def test_tasks_leave_the_tables_and_statuses_of_a_direct_run(tmp_path, cents):
    outcomes = []
    for way in ("direct", "tasks"):
        with Project(tmp_path / way).entered() as project:
            for day in ("monday", "tuesday"):
                workflow = shop()
                result = workflow.job.pipeline.run() if way == "direct" else run_all(workflow, day)
                project.add_order(3 if day == "monday" else 4, cents)
            counts = [step.materialization and step.materialization.rows for step in result.steps]
            outcomes.append((project.tables(), statuses(result), counts, project.calls("priced")))
    assert outcomes[0] == outcomes[1]
    assert outcomes[1][0]["report"] == ([1, 2, 3] if cents > 0 else [1, 2])


def test_history_and_consumers_see_one_run(project):
    events = []
    result = run_all(shop(consumers=[events.append]))
    assert [run.run_id for run in project.history()] == [result.run_id]
    assert {(event.run_id, event.plan_id) for event in events} == {(result.run_id, result.plan_id)}
    kinds = [event.kind for event in events]
    assert (kinds.count("run.started"), kinds.count("run.completed")) == (1, 1)
    assert kinds.count("step.completed") == len(result.steps)
    assert not list(project.folder.glob("artifacts/runs/*/*.parquet"))


def test_a_failed_run_goes_on_from_where_it_failed(project):
    project.trouble("priced", "permanent")
    assert statuses(run_all(shop()))["report"] == "blocked"
    assert project.tables() == {"ledger": [1, 2], "audit": [1, 2]}
    assert run_all(shop()).success
    assert run_all(shop()).success
    assert project.tables() == everywhere(1, 2)
    assert project.calls("reported") == 1


def test_a_task_that_is_lost_after_its_commit_repeats_no_row(project):
    workflow = shop()
    for task in workflow.tasks[:-1]:
        with project.losing(task.key), pytest.raises(ConnectionError):
            Execution(workflow, "monday").run(task.key)
        Execution(workflow, "monday").run(task.key)
    assert Execution(workflow, "monday").run("finish").success
    assert project.tables() == everywhere(1, 2)


def test_a_killed_task_blocks_what_needs_it_until_it_is_run_again(project):
    workflow = shop()
    run_all(workflow, keys=["ledger"])
    project.trouble("priced", "killed")
    ticket = Ticket("shop.py:Shop", fingerprint=workflow.fingerprint)
    script = (
        f"from etlantic.orchestration import Ticket\n{ticket.source()}.run('checked', 'monday')"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 9
    result = run_all(workflow, keys=["report", "snapshots", "audit", "finish"])
    assert result.errors[0].code is Code.TASK_UNFINISHED
    assert set(project.tables()) == {"ledger", "audit"}
    assert run_all(workflow).success
    assert project.tables() == everywhere(1, 2)


def test_a_later_task_reads_the_version_that_this_run_wrote(project):
    run_all(shop(), keys=["ledger"])
    project.add_order(3, 300)
    run_all(shop(), "tuesday", keys=["ledger"])
    run_all(shop())
    assert project.tables() == everywhere(1, 2) | {"ledger": [1, 2, 3]}


@pytest.mark.parametrize("damage", ["changed", "removed"])
def test_a_damaged_hand_over_is_refused(project, damage):
    import polars as pl

    run_all(shop(), keys=["ledger", "checked"])
    (stored,) = project.folder.glob("artifacts/runs/*/*.parquet")
    stored.unlink()
    if damage == "changed":
        pl.DataFrame({"id": [1], "cents": [-5]}).write_parquet(stored)
    assert codes(Execution(shop(), "monday").run, "report") == [Code.BAD_HAND_OVER]
    assert "report" not in project.tables()


def test_a_task_refuses_code_that_gives_another_plan(project):
    ticket = Ticket("shop.py:Shop", fingerprint=shop().fingerprint)
    source = project.folder / "shop.py"
    source.write_text(source.read_text().replace("attempts=2", "attempts=10"))
    with project.entered():
        assert codes(ticket.run, "ledger", "monday") == [Code.PLAN_CHANGED]
    assert project.tables() == {}


def test_a_run_cannot_go_on_under_another_plan(project):
    run_all(shop(), keys=["ledger"])
    assert codes(Execution, shop(timeout=60), "monday") == [Code.PLAN_CHANGED]


def test_the_runs_result_has_its_scope(project):
    assert run_all(shop(tenant="acme")).scope.tenant == "acme"


def test_another_tenant_shares_nothing_of_a_run(project):
    run_all(shop(), keys=["ledger", "checked"])
    assert statuses(run_all(shop(tenant="other"), keys=["report"]))["report"] == "blocked"


def test_a_nodes_retries_are_used_inside_its_task(project):
    project.trouble("priced", "transient")
    assert run_all(shop())["priced"].attempts == 2
    assert project.tables() == everywhere(1, 2)


def test_a_schedulers_log_gets_the_traceback_but_no_secret(project):
    project.trouble("priced", "planted-secret")
    run_all(shop(), keys=["ledger"])
    with pytest.raises(TaskFailed) as failure:
        Execution(shop(), "monday").run("checked")
    logged = "".join(traceback.format_exception(failure.value))
    assert "in called" in logged and "planted" not in logged
    assert not any("planted" in path.read_text() for path in project.folder.rglob("*/tasks/*"))


def test_a_target_that_cannot_be_opened_fails_only_its_own_sink(project):
    (project.folder / "bad" / "_delta_log").mkdir(parents=True)
    (project.folder / "bad" / "_delta_log" / f"{0:020}.json").write_text("damaged")
    raw = Source(name="raw", asset="orders.csv")
    sinks = (Sink(name=name, input=raw.result, asset=f"delta://{name}") for name in ("bad", "good"))
    result = run_all(Workflow(job(raw, *sinks, sequential=True)))
    assert (result["bad"].status, result["good"].status) == ("failed", "succeeded")


def test_a_steps_timeout_reaches_its_task(project):
    import asyncio

    async def never(rows):
        await asyncio.Event().wait()

    raw = Source(name="raw", asset="orders.csv")
    slow = Step(name="slow", inputs={"rows": raw.result}, implementations={"polars": never})
    result = run_all(Workflow(job(raw, replace(slow, timeout=0.01))))
    assert [found.code for found in result.errors] == [Code.TIMED_OUT]


def test_the_runs_timeout_counts_from_its_first_task(project):
    assert codes(Execution(shop(RunRequest(timeout=1e-9)), "x").run, "ledger") == [Code.TIMED_OUT]


def test_a_selection_is_kept(project):
    assert run_all(shop(RunRequest(selection=RunSelection.until("audit")))).success
    assert set(project.tables()) == {"ledger", "audit"}


def test_a_batch_is_taken_again_only_after_a_run_that_completed(project):
    def picky(rows):
        if not (project.folder / "fixed").exists():
            raise ValueError("not yet")
        return rows

    raw = Source(name="raw", asset="orders.csv")
    batch = Increment(raw.result, IncrementalStrategy.batch())
    log = Sink(name="log", input=raw.result, asset="delta://log", increment=batch)
    later = Step(name="later", inputs={"rows": log.result}, implementations={"polars": picky})
    workflow = Workflow(job(raw, log, later))
    assert not run_all(workflow, "monday").success
    (project.folder / "fixed").touch()
    assert run_all(workflow, "tuesday").success
    assert project.tables() == {"log": [1, 2]}
    assert run_all(workflow, "wednesday").success
    assert project.tables() == {"log": [1, 1, 2, 2]}


@st.composite
def graphs(draw):
    """Sources, steps, gates and sinks, of which some fail."""

    def broken(**inputs):
        raise ValueError("broken")

    def stacked(**inputs):
        import polars as pl

        return pl.concat(inputs.values())

    files = st.sampled_from(["orders.csv"] * 5 + ["absent.csv"])
    nodes = [Source(name=f"s{n}", asset=draw(files)) for n in range(draw(st.integers(1, 3)))]
    for n in range(draw(st.integers(3, 9))):
        name, earlier = f"n{n}", st.sampled_from([OutputRef(node.name) for node in nodes])
        kind = draw(st.sampled_from(["step", "gate", "sink", "sink"]))
        if kind == "step":
            code = {"polars": draw(st.sampled_from([stacked] * 3 + [broken]))}
            inputs = {"a": draw(earlier), "b": draw(earlier)}
            nodes.append(Step(name=name, inputs=inputs, implementations=code))
        elif kind == "gate":
            rule = Rule("least", expr.col("id") > draw(st.sampled_from([0, 0, 1])))
            nodes.append(QualityGate(name=name, input=draw(earlier), rules=(rule,)))
        else:
            nodes.append(Sink(name=name, input=draw(earlier), asset=f"{name}.parquet"))
    return job(*nodes, partial=draw(st.booleans()))


@settings(max_examples=30, derandomize=True, deadline=None, database=None)
@given(graphs())
def test_any_graph_fails_and_publishes_as_in_a_direct_run(tmp_path_factory, job):
    with Project(tmp_path_factory.mktemp("direct")).entered() as direct:
        expected = job.pipeline.run(replace(job.profile))
    with Project(tmp_path_factory.mktemp("tasks")).entered() as tasks:
        result = run_all(Workflow(replace(job, profile=replace(job.profile))))
    assert (statuses(result), tasks.tables()) == (statuses(expected), direct.tables())


@pytest.mark.parametrize(
    "change",
    [{"callbacks": {"step.failed": print}}, {"request": RunRequest(intent="validate")}],
    ids=["callbacks", "no writes"],
)
def test_what_spans_a_run_keeps_it_in_one_task(project, change):
    workflow = shop(**change)
    assert [task.key for task in workflow.tasks] == ["run", "finish"]
    assert [note.code for note in workflow.notes] == [Code.ONE_TASK]
    assert run_all(workflow).success


def test_a_task_is_retried_only_as_far_as_all_its_steps_allow(project):
    raw = Source(name="raw", asset="orders.csv")

    def attempts(*policies):
        common = {"inputs": {"rows": raw.result}, "implementations": {"polars": lambda rows: rows}}
        steps = (Step(name=f"n{n}", retry=one, **common) for n, one in enumerate(policies))
        policy = Workflow(job(raw, *steps, sequential=True)).tasks[0].retry
        return policy and policy.attempts

    assert attempts(RetryPolicy(5), RetryPolicy(2)) == 2
    assert attempts(RetryPolicy(5), None) is None
    assert attempts(RetryPolicy(5, retry_on={"timeout"})) is None


def test_what_tasks_cannot_keep_to_is_refused(project):
    raw = Source(name="raw", asset="orders.csv")
    out = Sink(name="out", input=raw.result, asset="out.csv")
    appending = job(raw, replace(out, write=WriteIntent.append()))
    in_place = job(raw, replace(out, asset="orders.csv"), sequential=True)
    assert codes(Workflow, appending) == codes(Workflow, in_place) == [Code.UNSAFE_RETRY]
    assert codes(Workflow, job(raw, out, assets={"out.csv": Memory()})) == [Code.NOT_DEPLOYABLE]
    assert codes(shop, RunRequest(cancellation=Cancellation())) == [Code.NOT_DEPLOYABLE]
    assert codes(shop, artifacts=None) == [Code.UNBOUND_ASSET]

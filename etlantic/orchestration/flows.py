"""A job as a Prefect 3 flow."""

from __future__ import annotations

from typing import Any

from etlantic.diagnostics import needs_extra
from etlantic.orchestration.execution import Execution, TaskFailed
from etlantic.orchestration.job import Job
from etlantic.orchestration.tasks import FINISH, Task, Workflow, identifier
from etlantic.results import PipelineRunResult


def prefect_flow(job: Job, *, name: str | None = None) -> Any:
    """The flow returns the whole run's result, or raises `TaskFailed`. The job is planned now."""
    with needs_extra("prefect"):
        from prefect import allow_failure, flow
        from prefect.runtime import flow_run
        from prefect.task_runners import ThreadPoolTaskRunner

    workflow = Workflow(job)

    def run() -> PipelineRunResult:
        execution = Execution(workflow, str(flow_run.id))
        futures: dict[str, Any] = {}
        for task in workflow.tasks:
            earlier = [allow_failure(futures[key]) for key in task.after]
            futures[task.key] = _as_task(execution, task).submit(wait_for=earlier)
        result: PipelineRunResult = futures[FINISH].result()
        return result

    return flow(
        run,
        name=identifier(name or workflow.plan.pipeline),
        description="\n".join(map(str, workflow.notes)) or None,
        task_runner=ThreadPoolTaskRunner(max_workers=workflow.profile.concurrency),
        persist_result=False,
    )


def _as_task(execution: Execution, task: Task) -> Any:
    from prefect import task as prefect_task
    from prefect.cache_policies import NO_CACHE

    def run() -> PipelineRunResult:
        return execution.run(task.key)

    policy = task.retry
    retries = policy.attempts - 1 if policy else 0
    pauses = [policy.pause_after(n + 1) for n in range(min(retries, 50))] if policy else []
    return prefect_task(
        run,
        name=task.key,
        retries=retries,
        retry_delay_seconds=pauses or 0,
        retry_condition_fn=_was_cut_short,
        cache_policy=NO_CACHE,
        persist_result=False,
    )


def _was_cut_short(task: object, task_run: object, state: Any) -> bool:
    """A task that came to an end has had its nodes' retries."""
    return not isinstance(state.result(raise_on_failure=False), TaskFailed)

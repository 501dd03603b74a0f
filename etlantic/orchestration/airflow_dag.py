"""An Airflow 3 DAG file. Parsing it imports none of the pipeline's code.

Airflow renders Jinja in a task's arguments, so only task keys go there. Everything that a user
wrote is a Python literal that no template sees.
"""

from __future__ import annotations

from etlantic.diagnostics import Code, fault
from etlantic.orchestration.deployment import Deployment
from etlantic.orchestration.tasks import Task

_PRESETS = (
    "@once",
    "@continuous",
    "@hourly",
    "@daily",
    "@weekly",
    "@monthly",
    "@quarterly",
    "@yearly",
)
_A_YEAR = 365 * 86400
"""Stands in for no limit, which a timedelta cannot hold."""
_SOURCE = '''\
"""An Airflow DAG, written by `etlantic compile`. Change the pipeline, not this file."""
{notes}
from datetime import timedelta
from pathlib import Path

from airflow.sdk import DAG, get_current_context, task
from airflow.sdk.exceptions import AirflowFailException


def run(key):
    from etlantic.orchestration import TaskFailed, Ticket

    ticket = {ticket}
    project = Path(__file__).parent / {project!r}
    dag_run = get_current_context()["dag_run"]
    try:
        ticket.run(key, f"{{dag_run.dag_id}} {{dag_run.run_id}}", project)
    except TaskFailed as failure:  # Its nodes have had their retries.
        raise AirflowFailException(str(failure)) from failure


def add(key, after, **retry):
    """A task starts however those before it ended, and blocks just what they failed."""
    tasks[key] = task(run, task_id=key, trigger_rule="all_done", **retry)(key)
    for earlier in after:
        tasks[earlier] >> tasks[key]


tasks = {{}}
with DAG(
    {name!r},
    description={description!r},
    schedule={schedule!r},
    catchup=False,
    max_active_runs=1,
    max_active_tasks={concurrency},
    dagrun_timeout={timeout},
    tags=["etlantic"],
) as dag:
{tasks}
'''


def write(deployment: Deployment, schedule: str | None = None) -> dict[str, str]:
    if schedule is not None and schedule not in _PRESETS and len(schedule.split()) != 5:
        message = f"'{schedule}' is not a cron schedule of five fields, nor a preset."
        hint = f"Every day at 03:00 is '0 3 * * *'. The presets are {', '.join(_PRESETS)}."
        raise fault(Code.INVALID_ARGUMENT, message, hint)
    workflow = deployment.workflow
    timeout = workflow.request.timeout
    source = _SOURCE.format(
        notes="".join(f"\n# {note}\n" for note in workflow.notes),
        ticket=deployment.ticket.source().replace("\n", "\n    "),
        project=deployment.project,
        name=deployment.name,
        description=deployment.description,
        schedule=schedule,
        concurrency=workflow.profile.concurrency,
        timeout=timeout and _seconds(timeout),
        tasks="\n".join(map(_task, workflow.tasks)),
    )
    return {f"{deployment.name}_dag.py": source}


def _task(task: Task) -> str:
    settings = [repr(task.key), f"after={list(task.after)!r}"]
    if policy := task.retry:
        settings += [
            f"retries={policy.attempts - 1}",
            f"retry_delay={_seconds(policy.pause_after(1))}",
            f"max_retry_delay={_seconds(policy.max_delay)}",
            f"retry_exponential_backoff={2 if policy.backoff == 'exponential' else 0}",
        ]
        return "    add(\n" + "".join(f"        {each},\n" for each in settings) + "    )"
    return f"    add({', '.join(settings)}, retries=0)"


def _seconds(seconds: float) -> str:
    return f"timedelta(seconds={min(seconds, _A_YEAR)!r})"

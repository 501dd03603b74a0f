"""A job for a Databricks bundle, and the script that each of its tasks runs."""

from __future__ import annotations

import math
import re
from pathlib import PurePosixPath
from typing import Any

from etlantic.diagnostics import Code, fault, needs_extra
from etlantic.orchestration.deployment import Deployment
from etlantic.orchestration.tasks import Task

_MOST_TASKS = 1000
_LONGEST_DESCRIPTION = 1000
_PACKAGE = "etlantic_package"
_HEADER = """\
# Written by `etlantic compile`. Change the pipeline, not this file.
# Retries and timeouts of steps are applied inside each task. Databricks cannot tell a lost
# worker from a failed gate, so it retries nothing itself: repair the run to go on from a failure.
"""
_SCRIPT = '''\
"""One task of a Databricks job, written by `etlantic compile`. Change the pipeline instead."""

import sys

from etlantic.orchestration import Ticket

task, run, project = sys.argv[1:]
ticket = {ticket}
ticket.run(task, run, project)
'''


def write(
    deployment: Deployment, schedule: str | None = None, cluster: str | None = None
) -> dict[str, str]:
    """`schedule` is a Quartz expression, in UTC. Without a cluster's id, tasks are serverless."""
    with needs_extra("contracts"):
        from etlantic.documents.text import dump

    _check(deployment, schedule)
    workflow, name = deployment.workflow, deployment.name
    script = f"{name}_task.py"
    job: dict[str, Any] = {
        "name": name,
        "description": _inert(deployment.description)[:_LONGEST_DESCRIPTION],
        "max_concurrent_runs": 1,
        "queue": {"enabled": True},
    }
    if workflow.request.timeout:
        job["timeout_seconds"] = math.ceil(workflow.request.timeout)
    if schedule:
        job["schedule"] = {"quartz_cron_expression": schedule, "timezone_id": "UTC"}
    bundle: dict[str, Any] = {}
    if not cluster:
        what = "The path of the sparkforge-etlantic wheel, with the extras that the job needs."
        bundle["variables"] = {_PACKAGE: {"description": what}}
        spec = {"environment_version": "4", "dependencies": [f"${{var.{_PACKAGE}}}"]}
        job["environments"] = [{"environment_key": "etlantic", "spec": spec}]
    job["tasks"] = [_task(task, script, cluster) for task in workflow.tasks]
    notes = "".join(f"# {note}\n" for note in workflow.notes)
    return {
        f"{name}.job.yml": _HEADER + notes + dump(bundle | {"resources": {"jobs": {name: job}}}),
        script: _SCRIPT.format(ticket=deployment.ticket.source()),
    }


def _task(task: Task, script: str, cluster: str | None) -> dict[str, Any]:
    described: dict[str, Any] = {"task_key": task.key}
    if task.nodes:
        described["description"] = _inert(", ".join(task.nodes))[:_LONGEST_DESCRIPTION]
    if task.after:
        described |= {"depends_on": [{"task_key": key} for key in task.after], "run_if": "ALL_DONE"}
    parameters = [task.key, "{{job.id}}-{{job.run_id}}", "${workspace.file_path}"]
    described["spark_python_task"] = {"python_file": f"./{script}", "parameters": parameters}
    described["max_retries"] = 0
    if cluster:
        return described | {"existing_cluster_id": cluster}
    return described | {"environment_key": "etlantic", "disable_auto_optimization": True}


def _inert(text: str) -> str:
    """A bundle substitutes `${...}` and a job `{{...}}`. With a space inside, neither does."""
    return re.sub(r"(?<=[${])(?=\{)", " ", text)


def _check(deployment: Deployment, schedule: str | None) -> None:
    if schedule and len(schedule.split()) not in (6, 7):
        message = f"'{schedule}' is not a Quartz schedule, which begins with the seconds."
        raise fault(Code.INVALID_ARGUMENT, message, "Every day at 03:00 is '0 0 3 * * ?'.")
    if not set(PurePosixPath(deployment.project).parts) <= {".."}:
        message = "A bundle uploads only its own folder, and these files would be outside it."
        raise fault(Code.NOT_DEPLOYABLE, message, "Write them to a folder of the project.")
    if (count := len(deployment.workflow.tasks)) > _MOST_TASKS:
        message = f"The job has {count:,} tasks, and Databricks allows {_MOST_TASKS:,}."
        raise fault(Code.NOT_DEPLOYABLE, message, "Split the pipeline.")

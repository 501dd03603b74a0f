"""A plan as tasks for Airflow, Databricks or Prefect. Each task is a run of the one runtime."""

from etlantic.orchestration.deployment import Deployment, Ticket, deploy
from etlantic.orchestration.execution import Execution, TaskFailed
from etlantic.orchestration.flows import prefect_flow
from etlantic.orchestration.job import Job
from etlantic.orchestration.tasks import Task, Workflow

__all__ = [
    "Deployment",
    "Execution",
    "Job",
    "Task",
    "TaskFailed",
    "Ticket",
    "Workflow",
    "deploy",
    "prefect_flow",
]

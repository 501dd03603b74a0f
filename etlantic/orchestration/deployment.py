"""Compile a job to a scheduler's files, and find it again from inside a task."""

from __future__ import annotations

import inspect
import os
from collections.abc import Callable, Mapping
from contextlib import chdir
from dataclasses import asdict, dataclass, replace
from pathlib import Path, PurePath
from typing import Any

from etlantic.api import Pipeline
from etlantic.diagnostics import Code, did_you_mean, fault, quoted, redact, type_name
from etlantic.orchestration.execution import Execution
from etlantic.orchestration.job import Job
from etlantic.orchestration.tasks import Workflow, identifier
from etlantic.plan import RunIntent, RunRequest
from etlantic.plugins import load_plugin, plugin_names
from etlantic.results import PipelineRunResult
from etlantic.sdk import Profile
from etlantic.targets import is_document, load_target

Writer = Callable[..., Mapping[str, str]]
"""Takes a `Deployment` and its own options as keywords. Gives each file's text by its path."""


@dataclass(frozen=True)
class Ticket:
    """All that a generated file says of the job: where its code is, and which plan it gave."""

    target: str
    profile: str | None = None
    intent: str | None = None
    timeout: float | None = None
    fingerprint: str = ""

    def run(self, task: str, run: str, project: str | os.PathLike[str] = ".") -> PipelineRunResult:
        """Do one task of the run that the scheduler calls `run`, in the project's folder."""
        with chdir(project):
            workflow = Workflow(self.job())
            if workflow.fingerprint != self.fingerprint:
                message = (
                    f"{self.target} now gives the plan {workflow.fingerprint[:12]}, "
                    f"but this task was compiled from {self.fingerprint[:12]}."
                )
                hint = "Run `etlantic compile` again, and deploy its files with the code."
                raise fault(Code.PLAN_CHANGED, message, hint)
            return Execution(workflow, run).run(task)

    def job(self) -> Job:
        if self.timeout is not None and not 0 < self.timeout < float("inf"):
            raise fault(
                Code.INVALID_ARGUMENT, f"The timeout is {self.timeout}; it must be above 0."
            )
        found = _found(self.target)
        if isinstance(found, Job):
            if self.profile or self.intent or self.timeout is not None:
                message = f"{self.target} is a Job, which has its own profile, intent and timeout."
                raise fault(Code.INVALID_ARGUMENT, message, "Set them there.")
            return found
        name = self.profile or "local"
        intent: Any = self.intent or RunIntent.STANDARD
        request = RunRequest(intent=intent, timeout=self.timeout)
        return Job(found, load_target(name, Profile) if ":" in name else name, request)

    def source(self) -> str:
        """A Python expression that makes this ticket."""
        given = (f"    {k}={v!r},\n" for k, v in asdict(self).items() if v is not None)
        return f"Ticket(\n{''.join(given)})"


@dataclass(frozen=True)
class Deployment:
    """What a writer turns into files."""

    name: str
    """Safe as an identifier and as a file's name."""
    description: str
    """The user's own text, which a writer must keep from being interpreted."""
    workflow: Workflow
    ticket: Ticket
    project: str
    """The project's folder, relative to that of the files."""

    @classmethod
    def of(
        cls, job: Job, ticket: Ticket, out: str | os.PathLike[str], name: str | None
    ) -> Deployment:
        workflow, pipeline = Workflow(job), job.pipeline
        own = vars(pipeline if isinstance(pipeline, type) else type(pipeline)).get("__doc__")
        return cls(
            name=identifier(name or workflow.plan.pipeline),
            description=redact(inspect.cleandoc(own or workflow.plan.pipeline)),
            workflow=workflow,
            ticket=replace(ticket, fingerprint=workflow.fingerprint),
            project=PurePath(os.path.relpath(Path.cwd(), Path(out).resolve())).as_posix(),
        )

    def files(self, to: str, options: Mapping[str, str]) -> dict[str, str]:
        writer = _writer(to, self.workflow.profile)
        _, *known = inspect.signature(writer).parameters
        for option in options:
            if option not in known:
                hint = did_you_mean(option, known) or f"It has {quoted(known) or 'none'}."
                raise fault(Code.INVALID_ARGUMENT, f"'{to}' has no option '{option}'.", hint)
        files = dict(writer(self, **options))
        for path in map(PurePath, files):
            if path.anchor or ".." in path.parts:
                raise fault(Code.INVALID_ARGUMENT, f"'{to}' gave '{path}', outside its folder.")
        return files


def deploy(
    target: str,
    to: str,
    *,
    out: str | os.PathLike[str] = ".",
    profile: str | None = None,
    intent: str | None = None,
    timeout: float | None = None,
    name: str | None = None,
    options: Mapping[str, str] | None = None,
) -> dict[str, str]:
    """The text of each file for the folder `out`. The working folder is the project's."""
    ticket = Ticket(target, profile, intent and str(intent), timeout)
    return Deployment.of(ticket.job(), ticket, out, name).files(to, options or {})


def _writer(name: str, profile: Profile) -> Writer:
    from etlantic.orchestration import airflow_dag, databricks_job  # Which import this module.

    own: dict[str, Writer] = {"airflow": airflow_dag.write, "databricks": databricks_job.write}
    if name not in (known := sorted({*own, *plugin_names("deployments")})):
        hint = did_you_mean(name, known) or f"There are {quoted(known)}."
        raise fault(Code.UNKNOWN_PLUGIN, f"There is no deployment target '{name}'.", hint)
    return own.get(name) or load_plugin("deployments", name, profile.plugin_trust)


def _found(target: str) -> Any:
    if is_document(target):
        from etlantic.documents import load_pipeline

        return load_pipeline(target)
    found = load_target(target) if ":" in target else load_target(target, Pipeline)
    found = found() if inspect.isfunction(found) and not _needs_arguments(found) else found
    kind = found if isinstance(found, type) else type(found)
    if not (isinstance(found, Job) or issubclass(kind, Pipeline)):
        message = f"{target} is a {type_name(found)}, not a pipeline or a Job."
        hint = "For a builder's pipeline, name a function that returns its to_job(...)."
        raise fault(Code.UNKNOWN_TARGET, message, hint)
    return found


def _needs_arguments(function: Callable[..., object]) -> bool:
    return any(
        each.default is each.empty for each in inspect.signature(function).parameters.values()
    )

"""What is deployed: a pipeline, with where and why it runs."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field

from etlantic.api import Pipeline
from etlantic.plan import RunRequest
from etlantic.sdk import Profile


@dataclass(frozen=True)
class Job:
    pipeline: Pipeline | type[Pipeline]
    profile: Profile | str = "local"
    request: RunRequest = field(default_factory=RunRequest)
    prepare: Callable[[], AbstractContextManager[Profile]] | None = None
    """For a front end that must do I/O first. Surrounds each task, and gives its profile."""

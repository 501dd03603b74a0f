"""What lifespans, middleware, resources and callbacks are given, and give back."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, TypeAlias

from etlantic.diagnostics import Code, fault, keep_secret
from etlantic.plan import PipelinePlan
from etlantic.results import Event


@dataclass(frozen=True, slots=True)
class RunCall:
    run_id: str
    plan: PipelinePlan
    state: Any = None
    """What the lifespan yielded."""


@dataclass(frozen=True, slots=True)
class StepCall:
    run: RunCall
    name: str
    tags: frozenset[str]
    attempt: int
    parameters: Mapping[str, object] = field(repr=False)


class CallbackAction(Enum):
    CONTINUE = "continue"
    STOP = "stop"
    """Cancel the rest of the run."""


Lifespan: TypeAlias = Callable[[RunCall], Any]
"""Gives a context manager, sync or async, that is open for the whole run."""
RunMiddleware: TypeAlias = Callable[[RunCall, Callable[[], Any]], Any]
StepMiddleware: TypeAlias = Callable[[StepCall, Callable[[], Any]], Any]
Callback: TypeAlias = Callable[[Event], Any]
"""May return a `CallbackAction`."""
Provider: TypeAlias = Callable[[], Any]
"""Gives a resource, or a context manager for one. Called at most once per run, on first use."""


@dataclass(frozen=True, slots=True)
class Secret:
    """A provider for a credential that is read only when a step needs it."""

    variable: str

    @classmethod
    def from_env(cls, variable: str) -> Secret:
        return cls(variable)

    def __call__(self) -> str:
        if self.variable not in os.environ:
            message = f"The environment variable {self.variable} is not set."
            raise fault(Code.RESOURCE_UNAVAILABLE, message)
        return keep_secret(os.environ[self.variable])

"""The hooks that a pipeline declares for itself, whatever profile it runs under."""

from __future__ import annotations

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

from etlantic.diagnostics import Code, did_you_mean, fault, quoted
from etlantic.results import Event
from etlantic.sdk.lifecycle import (
    Callback,
    CallbackAction,
    Lifespan,
    RunMiddleware,
    StepMiddleware,
)
from etlantic.sdk.profile import Profile


@dataclass(frozen=True)
class Hooks:
    lifespan: Lifespan | None = None
    run_middleware: Sequence[RunMiddleware] = ()
    step_middleware: Sequence[StepMiddleware] = ()
    callbacks: Mapping[str, Callback] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return any(vars(self).values())

    def overridden(self, given: Mapping[str, Any]) -> Hooks:
        known = [each.name for each in fields(self)]
        if unknown := [name for name in given if name not in known]:
            hint = did_you_mean(unknown[0], known) or f"It takes {quoted(known)}."
            raise fault(Code.BAD_DECLARATION, f"A pipeline has no keyword '{unknown[0]}'.", hint)
        hooks = replace(self, **given)
        if hooks:
            hooks.within(Profile())  # Refuses a wrong event at the line that declares it.
        return hooks

    def within(self, profile: Profile) -> Profile:
        """The profile with these hooks inside its own."""
        if not self:
            return profile
        if self.lifespan and profile.lifespan:
            message = f"Both the pipeline and profile '{profile.name}' have a lifespan."
            hint = "A run has one state, so make one of them a run middleware."
            raise fault(Code.INVALID_ARGUMENT, message, hint)
        shared = {
            event: _both(own, profile.callbacks[event])
            for event, own in self.callbacks.items()
            if event in profile.callbacks
        }
        return replace(
            profile,
            lifespan=self.lifespan or profile.lifespan,
            run_middleware=(*profile.run_middleware, *self.run_middleware),
            step_middleware=(*profile.step_middleware, *self.step_middleware),
            callbacks={**profile.callbacks, **self.callbacks, **shared},
        )


def _both(first: Callback, second: Callback) -> Callback:
    async def both(event: Event) -> CallbackAction | None:
        actions = []
        for callback in (first, second):
            action = callback(event)
            actions.append(await action if inspect.isawaitable(action) else action)
        return CallbackAction.STOP if CallbackAction.STOP in actions else None

    return both

"""What a caller asks of one run."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from etlantic.diagnostics import Code, expect, fault, quoted
from etlantic.plan.cancellation import Cancellation
from etlantic.plan.selection import RunSelection


class RunIntent(StrEnum):
    """Why the pipeline runs. The planner turns it into reads, writes and state changes."""

    STANDARD = "standard"
    INITIALIZE = "initialize"
    INCREMENTAL = "incremental"
    REFRESH = "refresh"
    VALIDATE = "validate"
    BACKFILL = "backfill"
    REPLAY = "replay"


@dataclass(frozen=True, slots=True)
class MaterializationPolicy:
    writes: bool = True

    @classmethod
    def default(cls) -> MaterializationPolicy:
        return cls()

    @classmethod
    def none(cls) -> MaterializationPolicy:
        """Compute and check everything, and store nothing: no rows, state or artifacts."""
        return cls(writes=False)


@dataclass(frozen=True, kw_only=True)
class RunRequest:
    intent: RunIntent = RunIntent.STANDARD
    selection: RunSelection = field(default_factory=RunSelection)
    materialization: MaterializationPolicy = field(default_factory=MaterializationPolicy)
    parameter_overrides: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """By step name, then parameter name."""
    backfill: tuple[Any, Any] | None = None
    """For the backfill intent: watermark values from the first up to, but without, the second."""
    replay: str | None = None
    """For the replay intent: the id of a run in the profile's history."""
    timeout: float | None = None
    """Seconds after which the whole run is cancelled."""
    cancellation: Cancellation | None = None

    def __post_init__(self) -> None:
        expect("selection", self.selection, RunSelection, "RunSelection.only(name)")
        policy = self.materialization
        expect("materialization", policy, MaterializationPolicy, "MaterializationPolicy.none()")
        if self.intent not in tuple(RunIntent):
            message = f"{self.intent!r} is not a run intent."
            raise fault(Code.INVALID_ARGUMENT, message, f"Use one of {quoted(RunIntent)}.")
        intent = RunIntent(self.intent)
        for needed in (RunIntent.BACKFILL, RunIntent.REPLAY):
            given = getattr(self, needed.value) is not None
            intent = needed if given and intent is RunIntent.STANDARD else intent
            if given != (intent is needed):
                message = f"The {needed} intent and {needed}= go together; one of them is missing."
                raise fault(Code.INVALID_ARGUMENT, message)
        object.__setattr__(self, "intent", intent)

    @property
    def writes(self) -> bool:
        return self.materialization.writes and self.intent is not RunIntent.VALIDATE

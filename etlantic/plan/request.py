"""What a caller asks of one run."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum


class RunIntent(StrEnum):
    """Why the pipeline runs. The planner turns it into reads, writes and state changes."""

    STANDARD = "standard"
    INITIALIZE = "initialize"
    INCREMENTAL = "incremental"
    REFRESH = "refresh"
    VALIDATE = "validate"


@dataclass(frozen=True, kw_only=True)
class RunRequest:
    intent: RunIntent = RunIntent.STANDARD

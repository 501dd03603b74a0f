"""What was asked of a run, and what the planner decided."""

from etlantic.plan.explain import Explanation
from etlantic.plan.model import (
    DatasetBinding,
    PlannedGate,
    PlannedNode,
    PlannedWrite,
    Unit,
    UnitKind,
)
from etlantic.plan.plan import PipelinePlan
from etlantic.plan.request import RunIntent, RunRequest

__all__ = [
    "DatasetBinding",
    "Explanation",
    "PipelinePlan",
    "PlannedGate",
    "PlannedNode",
    "PlannedWrite",
    "RunIntent",
    "RunRequest",
    "Unit",
    "UnitKind",
]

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
from etlantic.plan.request import MaterializationPolicy, RunIntent, RunRequest
from etlantic.plan.selection import RunSelection, SelectionKind

__all__ = [
    "DatasetBinding",
    "Explanation",
    "MaterializationPolicy",
    "PipelinePlan",
    "PlannedGate",
    "PlannedNode",
    "PlannedWrite",
    "RunIntent",
    "RunRequest",
    "RunSelection",
    "SelectionKind",
    "Unit",
    "UnitKind",
]

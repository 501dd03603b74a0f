"""What was asked of a run, and what the planner decided."""

from etlantic.plan.bound import Bound
from etlantic.plan.cancellation import Cancellation
from etlantic.plan.explain import Explanation
from etlantic.plan.interchange import Interchange
from etlantic.plan.model import (
    DatasetBinding,
    Disposition,
    HandOver,
    PlannedGate,
    PlannedNode,
    PlannedPortable,
    PlannedWrite,
    Span,
    Unit,
    UnitKind,
)
from etlantic.plan.outbound import PlannedEvent
from etlantic.plan.plan import PipelinePlan
from etlantic.plan.request import MaterializationPolicy, RunIntent, RunRequest
from etlantic.plan.scope import SecurityScope
from etlantic.plan.selection import RunSelection, SelectionKind

__all__ = [
    "Bound",
    "Cancellation",
    "DatasetBinding",
    "Disposition",
    "Explanation",
    "HandOver",
    "Interchange",
    "MaterializationPolicy",
    "PipelinePlan",
    "PlannedEvent",
    "PlannedGate",
    "PlannedNode",
    "PlannedPortable",
    "PlannedWrite",
    "RunIntent",
    "RunRequest",
    "RunSelection",
    "SecurityScope",
    "SelectionKind",
    "Span",
    "Unit",
    "UnitKind",
]

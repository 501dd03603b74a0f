"""ETLantic: model a pipeline as a typed graph, plan it for an environment, and run it."""

from importlib import import_module
from typing import TYPE_CHECKING

from etlantic.analysis import stable_order
from etlantic.api import Pipeline, ValidationReport
from etlantic.authoring import (
    Extract,
    Input,
    Load,
    Output,
    Parameter,
    PrimaryKey,
    Resource,
    Transformation,
    Unique,
)
from etlantic.config import load_profile, save_profile
from etlantic.diagnostics import (
    Code,
    Diagnostic,
    DiagnosticError,
    ETLanticError,
    FailureKind,
    Phase,
    Severity,
    SourceLocation,
)
from etlantic.graph import (
    Contract,
    Graph,
    Increment,
    IncrementalStrategy,
    Node,
    OutboundEvent,
    OutputRef,
    PersistencePolicy,
    QualityAction,
    QualityGate,
    QualityPolicy,
    RetryPolicy,
    Rule,
    Sink,
    Source,
    Step,
    WriteIntent,
    WriteMode,
)
from etlantic.io_policy import SafeIoPolicy
from etlantic.plan import (
    Cancellation,
    DatasetBinding,
    Disposition,
    Explanation,
    MaterializationPolicy,
    PipelinePlan,
    RunIntent,
    RunRequest,
    RunSelection,
    SecurityScope,
)
from etlantic.results import (
    ArtifactKey,
    ArtifactRef,
    ArtifactResult,
    Event,
    EventConsumer,
    EventKind,
    MaterializationResult,
    PipelineRunResult,
    RunDiagnostic,
    RunInterrupted,
    StateTransitionResult,
    Status,
    StepRunResult,
    ValidationResult,
)
from etlantic.sdk import CallbackAction, Profile, RunCall, Secret, StepCall

__all__ = [
    "Anomaly",
    "ArtifactKey",
    "ArtifactRef",
    "ArtifactResult",
    "CallbackAction",
    "Cancellation",
    "Change",
    "Code",
    "Contract",
    "Data",
    "DatasetBinding",
    "DebugSession",
    "Diagnostic",
    "DiagnosticError",
    "Direction",
    "Disposition",
    "ETLanticError",
    "Event",
    "EventConsumer",
    "EventKind",
    "Explanation",
    "Extract",
    "FailureKind",
    "Graph",
    "Increment",
    "IncrementalStrategy",
    "Input",
    "Job",
    "JsonLinesHistory",
    "Load",
    "MaterializationPolicy",
    "MaterializationResult",
    "Metric",
    "Node",
    "OpenLineage",
    "OutboundEvent",
    "OutboundPolicy",
    "Output",
    "OutputRef",
    "Parameter",
    "PersistencePolicy",
    "Phase",
    "Pipeline",
    "PipelinePlan",
    "PipelineRunResult",
    "PrimaryKey",
    "Profile",
    "QualityAction",
    "QualityGate",
    "QualityPolicy",
    "Resource",
    "RetryPolicy",
    "Rule",
    "RunCall",
    "RunDiagnostic",
    "RunIntent",
    "RunInterrupted",
    "RunRequest",
    "RunSelection",
    "SafeIoPolicy",
    "Secret",
    "SecurityScope",
    "Severity",
    "Sink",
    "Source",
    "SourceLocation",
    "StateTransitionResult",
    "Status",
    "Step",
    "StepCall",
    "StepRunResult",
    "Transformation",
    "Trend",
    "Unique",
    "ValidationReport",
    "ValidationResult",
    "Webhook",
    "WriteIntent",
    "WriteMode",
    "anomalies",
    "apply_portable",
    "deploy",
    "diff",
    "generate",
    "load_contract",
    "load_contracts",
    "load_pipeline",
    "load_profile",
    "prefect_flow",
    "save_profile",
    "stable_order",
    "to_documents",
    "trends",
]

_LOADED_ON_USE = {
    "Data": "etlantic.authoring.data",
    "DebugSession": "etlantic.debug",
    "generate": "etlantic.generation",
    **dict.fromkeys(("Job", "deploy", "prefect_flow"), "etlantic.orchestration"),
    **dict.fromkeys(("OutboundPolicy", "Webhook"), "etlantic.outbound"),
    "apply_portable": "etlantic.runtime.portable",
    **dict.fromkeys(
        ("Change", "diff", "load_contract", "load_contracts", "load_pipeline", "to_documents"),
        "etlantic.documents",
    ),
    **dict.fromkeys(
        (
            "Anomaly",
            "Direction",
            "JsonLinesHistory",
            "Metric",
            "OpenLineage",
            "Trend",
            "anomalies",
            "trends",
        ),
        "etlantic.history",
    ),
}
"""These would more than double the time to import this package."""

if TYPE_CHECKING:
    from etlantic.authoring.data import Data
    from etlantic.debug import DebugSession
    from etlantic.documents import (
        Change,
        diff,
        load_contract,
        load_contracts,
        load_pipeline,
        to_documents,
    )
    from etlantic.generation import generate
    from etlantic.history import (
        Anomaly,
        Direction,
        JsonLinesHistory,
        Metric,
        OpenLineage,
        Trend,
        anomalies,
        trends,
    )
    from etlantic.orchestration import Job, deploy, prefect_flow
    from etlantic.outbound import OutboundPolicy, Webhook
    from etlantic.runtime.portable import apply_portable
else:
    # `from etlantic import *` must work without the `contracts` extra.
    _NEED_CONTRACTS = ("etlantic.documents", "etlantic.generation")
    __all__ = [name for name in __all__ if _LOADED_ON_USE.get(name) not in _NEED_CONTRACTS]

    def __getattr__(name: str) -> object:
        if name not in _LOADED_ON_USE:
            raise AttributeError(f"module 'etlantic' has no attribute '{name}'")
        return getattr(import_module(_LOADED_ON_USE[name]), name)

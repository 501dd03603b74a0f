"""Everything that an engine or storage plugin needs."""

from etlantic import schema, serialization
from etlantic.diagnostics import (
    Code,
    FailureKind,
    caller_location,
    did_you_mean,
    fault,
    keep_secret,
    limits,
    needs_extra,
    quoted,
    redact,
    warning,
)
from etlantic.diagnostics.system import system_refusal
from etlantic.graph import Column, IncrementalStrategy, WriteIntent, WriteMode, contract_of
from etlantic.io_policy import write_atomically
from etlantic.plan import Bound, DatasetBinding
from etlantic.plugins import load_plugin
from etlantic.schema import Schema
from etlantic.sdk import arrow
from etlantic.sdk.assets import Asset, resolve_asset
from etlantic.sdk.batches import Batches
from etlantic.sdk.engine import Engine, Failure, Frame, JobScope
from etlantic.sdk.history import History, HistoryQuery
from etlantic.sdk.interrupts import interruptibly
from etlantic.sdk.lifecycle import CallbackAction, Provider, RunCall, Secret, StepCall
from etlantic.sdk.profile import Profile
from etlantic.sdk.record import Position, Record, Seen, WatermarkState
from etlantic.sdk.scratch import Scratch
from etlantic.sdk.settling import Settling, Slice
from etlantic.sdk.storage import (
    CHANGE_TYPE,
    COMMIT_VERSION,
    Given,
    Receipt,
    Staging,
    Storage,
    Target,
    Version,
)
from etlantic.transform import expr
from etlantic.transform.expr import Expr

__all__ = [
    "CHANGE_TYPE",
    "COMMIT_VERSION",
    "Asset",
    "Batches",
    "Bound",
    "CallbackAction",
    "Code",
    "Column",
    "DatasetBinding",
    "Engine",
    "Expr",
    "Failure",
    "FailureKind",
    "Frame",
    "Given",
    "History",
    "HistoryQuery",
    "IncrementalStrategy",
    "JobScope",
    "Position",
    "Profile",
    "Provider",
    "Receipt",
    "Record",
    "RunCall",
    "Schema",
    "Scratch",
    "Secret",
    "Seen",
    "Settling",
    "Slice",
    "Staging",
    "StepCall",
    "Storage",
    "Target",
    "Version",
    "WatermarkState",
    "WriteIntent",
    "WriteMode",
    "arrow",
    "caller_location",
    "contract_of",
    "did_you_mean",
    "expr",
    "fault",
    "interruptibly",
    "keep_secret",
    "limits",
    "load_plugin",
    "needs_extra",
    "quoted",
    "redact",
    "resolve_asset",
    "schema",
    "serialization",
    "system_refusal",
    "warning",
    "write_atomically",
]

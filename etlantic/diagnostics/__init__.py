"""Coded findings, the errors that carry them, and where in the user's code they arose."""

from etlantic.diagnostics import limits
from etlantic.diagnostics.codes import Code
from etlantic.diagnostics.errors import (
    Diagnostic,
    DiagnosticError,
    ETLanticError,
    FailureKind,
    Severity,
    did_you_mean,
    expect,
    fault,
    needs_extra,
    quoted,
    type_name,
    warning,
)
from etlantic.diagnostics.location import (
    SourceLocation,
    caller_location,
    error_location,
    is_library,
)
from etlantic.diagnostics.phases import Phase
from etlantic.diagnostics.redaction import (
    MASK,
    is_secret_name,
    keep_secret,
    keep_secrets_in,
    redact,
)

__all__ = [
    "MASK",
    "Code",
    "Diagnostic",
    "DiagnosticError",
    "ETLanticError",
    "FailureKind",
    "Phase",
    "Severity",
    "SourceLocation",
    "caller_location",
    "did_you_mean",
    "error_location",
    "expect",
    "fault",
    "is_library",
    "is_secret_name",
    "keep_secret",
    "keep_secrets_in",
    "limits",
    "needs_extra",
    "quoted",
    "redact",
    "type_name",
    "warning",
]

"""SparkForge's error classes."""

from __future__ import annotations

from datetime import UTC, datetime
from enum import Enum
from typing import Any, ClassVar

from etlantic import ETLanticError


class ErrorSeverity(Enum):
    LOW = "low"
    MEDIUM = "medium"
    HIGH = "high"
    CRITICAL = "critical"


class ErrorCategory(Enum):
    CONFIGURATION = "configuration"
    VALIDATION = "validation"
    EXECUTION = "execution"
    DATA = "data"
    SYSTEM = "system"
    PERFORMANCE = "performance"
    RESOURCE = "resource"


class SparkForgeError(ETLanticError):
    _kind: ClassVar[tuple[ErrorCategory | None, ErrorSeverity]] = (None, ErrorSeverity.MEDIUM)
    _details: ClassVar[tuple[str, ...]] = ()
    """Further keywords of a subclass. Each becomes an attribute and, if given, context."""

    def __init__(
        self,
        message: str,
        *,
        error_code: str | None = None,
        category: ErrorCategory | None = None,
        severity: ErrorSeverity | None = None,
        context: dict[str, Any] | None = None,
        suggestions: list[str] | None = None,
        timestamp: datetime | None = None,
        cause: Exception | None = None,
        **details: object,
    ) -> None:
        super().__init__(message)
        if unknown := details.keys() - set(self._details):
            raise TypeError(f"{type(self).__name__} takes no keyword {min(unknown)!r}")
        self.message = message
        self.error_code = error_code
        self.category = category or self._kind[0]
        self.severity = severity or self._kind[1]
        given = {name: str(value) for name, value in details.items() if value is not None}
        self.context = (context or {}) | given
        self.suggestions = suggestions or []
        self.timestamp = timestamp or datetime.now(UTC)
        self.cause = cause
        vars(self).update({name: details.get(name) for name in self._details})

    def __str__(self) -> str:
        context = ", ".join(f"{key}={value}" for key, value in self.context.items())
        parts = (
            self.message,
            self.error_code and f"[{self.error_code}]",
            context and f"Context: {context}",
            self.suggestions and f"Suggestions: {'; '.join(self.suggestions)}",
        )
        return " | ".join(str(part) for part in parts if part)

    def to_dict(self) -> dict[str, Any]:
        return {
            "message": self.message,
            "error_code": self.error_code,
            "category": self.category and self.category.value,
            "severity": self.severity.value,
            "context": self.context,
            "suggestions": self.suggestions,
            "timestamp": self.timestamp.isoformat(),
            "cause": self.cause and str(self.cause),
        }


class ValidationError(SparkForgeError):
    _kind = (ErrorCategory.VALIDATION, ErrorSeverity.MEDIUM)
    _details: ClassVar[tuple[str, ...]] = ("field", "value")


class PipelineValidationError(ValidationError):
    _details = ("field", "value", "step_name", "phase")


class ConfigurationError(SparkForgeError):
    _kind = (ErrorCategory.CONFIGURATION, ErrorSeverity.MEDIUM)


class ExecutionError(SparkForgeError):
    _kind = (ErrorCategory.EXECUTION, ErrorSeverity.HIGH)
    _details = ("step_name", "phase")


class DataError(SparkForgeError):
    _kind = (ErrorCategory.DATA, ErrorSeverity.MEDIUM)


class SystemError(SparkForgeError):
    _kind = (ErrorCategory.SYSTEM, ErrorSeverity.CRITICAL)


class PerformanceError(SparkForgeError):
    _kind = (ErrorCategory.PERFORMANCE, ErrorSeverity.LOW)


class ResourceError(SparkForgeError):
    _kind = (ErrorCategory.RESOURCE, ErrorSeverity.HIGH)


class PipelineConfigurationError(ETLanticError, ValueError):
    """The class in `pipeline_builder.models`, not the alias in `pipeline_builder.errors`."""


class PipelineExecutionError(ETLanticError, RuntimeError):
    """The class in `pipeline_builder.models`, not the alias in `pipeline_builder.errors`."""

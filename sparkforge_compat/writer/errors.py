"""The writer's error classes. As in SparkForge, they are no `SparkForgeError`s."""

from __future__ import annotations

from typing import Any, ClassVar

from etlantic import ETLanticError


class WriterError(ETLanticError):
    _fields: ClassVar[tuple[str, ...]] = ("context", "suggestions", "cause")
    """The arguments after the message, in order. Each becomes an attribute."""
    _lists: ClassVar[tuple[str, ...]] = ()

    def __init__(self, message: str, *values: Any, **named: Any) -> None:
        super().__init__(message)
        given = dict(zip(self._fields, values, strict=False)) | named
        if len(values) > len(self._fields) or given.keys() - set(self._fields):
            raise TypeError(f"{type(self).__name__} takes a message, {', '.join(self._fields)}")
        vars(self).update({name: given.get(name) for name in self._fields})
        vars(self).update({name: given.get(name) or [] for name in self._lists})
        self.message = message
        self.context: dict[str, Any] = given.get("context") or {}
        self.suggestions: list[str] = given.get("suggestions") or []
        self.cause: Exception | None = given.get("cause")

    def __str__(self) -> str:
        context = self.context and f"Context: {self.context}"
        suggestions = self.suggestions and f"Suggestions: {'; '.join(self.suggestions)}"
        return "\n".join(str(part) for part in (self.message, context, suggestions) if part)


class WriterConfigurationError(WriterError):
    _lists = ("config_errors",)
    _fields = (*_lists, "context", "suggestions")


class WriterValidationError(WriterError):
    _lists = ("validation_errors",)
    _fields = (*_lists, "context", "suggestions")


class WriterTableError(WriterError):
    _fields = ("table_name", "operation", "context", "suggestions", "cause")


class WriterSchemaError(WriterError):
    _lists = ("schema_errors",)
    _fields = (*_lists, "expected_schema", "actual_schema", "context", "suggestions")


class WriterPerformanceError(WriterError):
    _fields = (
        "actual_duration",
        "expected_duration",
        "actual_memory",
        "expected_memory",
        "context",
        "suggestions",
    )


class WriterDataQualityError(WriterError):
    _lists = ("quality_issues",)
    _fields = (*_lists, "validation_rate", "threshold", "context", "suggestions")

"""SparkForge's step objects. They are mutable, and are read afresh at each run."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, ClassVar, TypeAlias

from etlantic import SourceLocation
from etlantic.sdk import caller_location
from sparkforge_compat.config import Model, OnInvalid, PipelinePhase, check_on_invalid
from sparkforge_compat.errors import PipelineValidationError, ValidationError
from sparkforge_compat.extras import Extras

ColumnRules: TypeAlias = dict[str, Any]
Transform: TypeAlias = Callable[..., Any]


@dataclass
class _Step(Model):
    step_type: ClassVar[PipelinePhase]
    name: str
    _: KW_ONLY
    on_invalid: OnInvalid | None = None
    extras: Extras = field(default_factory=Extras, repr=False)
    sql_source: Any = None
    """Where the step's rows are read from, in place of `bronze_sources` or a transform."""
    model_class: Any = field(default=None, repr=False)
    """In the SQL builder, the mapped class of the step's table."""
    location: SourceLocation | None = field(
        default_factory=caller_location, repr=False, compare=False
    )

    def __post_init__(self) -> None:
        check_on_invalid(self.on_invalid)
        if problem := self._problem():
            raise ValidationError(problem, context={"step_name": self.name})

    def validate(self) -> None:
        if problem := self._problem():
            raise PipelineValidationError(problem, step_name=self.name)

    def _problem(self) -> str | None:
        return None if _is_name(self.name) else "Step name must be a non-empty string"


@dataclass
class BronzeStep(_Step):
    step_type = PipelinePhase.BRONZE
    rules: ColumnRules
    incremental_col: str | None = None
    schema: str | None = None

    @property
    def has_incremental_capability(self) -> bool:
        return self.incremental_col is not None

    def _problem(self) -> str | None:
        if not isinstance(self.incremental_col, str | None):
            return "Incremental column must be a string"
        return super()._problem() or _rules_problem(self.rules)


@dataclass
class SilverStep(_Step):
    step_type = PipelinePhase.SILVER
    source_bronze: str
    rules: ColumnRules
    table_name: str
    transform: Transform | None = None
    watermark_col: str | None = None
    existing: bool = False
    optional: bool = False
    schema: str | None = None
    source_incremental_col: str | None = None
    schema_override: Any = None
    source_silvers: list[str] | None = None

    def _problem(self) -> str | None:
        if not (self.existing or self.sql_source or _is_name(self.source_bronze)):
            return "Source bronze step name must be a non-empty string"
        return super()._problem() or _table_problem(self)


@dataclass
class GoldStep(_Step):
    step_type = PipelinePhase.GOLD
    rules: ColumnRules
    table_name: str
    transform: Transform | None = None
    existing: bool = False
    optional: bool = False
    source_silvers: list[str] | None = None
    schema: str | None = None
    schema_override: Any = None

    def _problem(self) -> str | None:
        sources = self.source_silvers
        if sources is not None and not (isinstance(sources, list) and sources):
            return "Source silvers must be a non-empty list"
        return super()._problem() or _table_problem(self) or _rules_problem(self.rules)


TableStep: TypeAlias = SilverStep | GoldStep
AnyStep: TypeAlias = BronzeStep | TableStep


def is_portable(transform: object) -> bool:
    """Whether it is a portable definition, or a `Transformation` or one of its steps."""
    return hasattr(transform if isinstance(transform, type) else type(transform), "__portable__")


def _is_name(value: object) -> bool:
    return isinstance(value, str) and bool(value)


def _rules_problem(rules: object) -> str | None:
    return None if isinstance(rules, dict) and rules else "Rules must be a non-empty dictionary"


def _table_problem(step: TableStep) -> str | None:
    if step.transform is None and not (step.existing or step.sql_source):
        return "Transform function is required, unless the step only checks an existing table"
    if step.transform is not None and not (callable(step.transform) or is_portable(step.transform)):
        return "Transform function must be callable"
    if not _is_name(step.table_name):
        return "Table name must be a non-empty string"
    columns = getattr(step.schema_override, "names", None) or step.rules or ()
    bounded = isinstance(step, SilverStep) and step.watermark_col and step.source_incremental_col
    return step.extras.problem(columns, bool(bounded))

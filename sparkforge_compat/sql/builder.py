"""SparkForge's `SqlPipelineBuilder`."""

from __future__ import annotations

from typing import Any, Self

from etlantic import DiagnosticError
from sparkforge_compat.config import PipelineConfig, ValidationThresholds
from sparkforge_compat.errors import ConfigurationError, ValidationError
from sparkforge_compat.medallion import MedallionBuilder
from sparkforge_compat.sql.backend import SqlBackend
from sparkforge_compat.sql.engine import SqlEngine
from sparkforge_compat.sql.runner import SqlPipelineRunner
from sparkforge_compat.steps import (
    AnyStep,
    BronzeStep,
    ColumnRules,
    GoldStep,
    SilverStep,
    Transform,
)


class SqlPipelineBuilder(MedallionBuilder):
    """Declares steps over ORM queries, selects or Moltres frames. Each method returns the builder.

    Rules are SQLAlchemy or Moltres expressions. Rows that break one are dropped.
    """

    _error = ValidationError

    def __init__(
        self,
        *,
        session: Any,
        schema: str,
        min_bronze_rate: float = 95.0,
        min_silver_rate: float = 98.0,
        min_gold_rate: float = 99.0,
        verbose: bool = True,
    ) -> None:
        if not session:
            raise ConfigurationError("SQLAlchemy session is required")
        thresholds = ValidationThresholds(min_bronze_rate, min_silver_rate, min_gold_rate)
        super().__init__(PipelineConfig(schema, thresholds, verbose))
        self.session = session
        self.pipeline_id = f"sql_{self.pipeline_id}"
        self.sql_engine = SqlEngine(session, self.config, self.logger)

    def with_bronze_rules(
        self,
        *,
        name: str,
        rules: ColumnRules,
        incremental_col: str | None = None,
        schema: str | None = None,
        model_class: Any = None,
    ) -> Self:
        """Check a query that each run is given under `name`. Bronze is never written."""
        self._check_new("bronze", name)
        return self._add(BronzeStep(name, rules, incremental_col, schema, model_class=model_class))

    def add_silver_transform(
        self,
        *,
        name: str,
        source_bronze: str,
        transform: Transform,
        rules: ColumnRules,
        table_name: str,
        watermark_col: str | None = None,
        schema: str | None = None,
        model_class: Any = None,
    ) -> Self:
        """Write `transform(session, bronze, {})` to the table of `model_class`."""
        self._check_new("silver", name)
        self._check_sources("bronze", name, [source_bronze])
        return self._add(
            SilverStep(
                name,
                source_bronze,
                rules,
                table_name,
                transform,
                watermark_col,
                schema=schema,
                model_class=model_class,
            )
        )

    def add_gold_transform(
        self,
        *,
        name: str,
        transform: Transform,
        rules: ColumnRules,
        table_name: str,
        source_silvers: list[str] | None = None,
        schema: str | None = None,
        model_class: Any = None,
    ) -> Self:
        """Write `transform(session, silvers)` to the table of `model_class`."""
        self._check_new("gold", name)
        self._check_sources("silver", name, source_silvers or [])
        return self._add(
            GoldStep(
                name,
                rules,
                table_name,
                transform,
                source_silvers=source_silvers,
                schema=schema,
                model_class=model_class,
            )
        )

    def to_pipeline(self) -> SqlPipelineRunner:
        """Raises `ValidationError` for anything that `validate_pipeline` lists."""
        if not self._steps():
            raise ValidationError("Pipeline must have at least one step (Bronze, Silver, or Gold)")
        written: list[AnyStep] = [*self.silver_steps.values(), *self.gold_steps.values()]
        if keyless := [s.name for s in written if not s.model_class.__table__.primary_key.columns]:
            raise ValidationError(
                "All Silver and Gold models must declare at least one primary key. "
                f"Missing primary keys for: {', '.join(keyless)}"
            )
        self._check_valid(ValidationError)
        layers = (self.bronze_steps, self.silver_steps, self.gold_steps)
        return SqlPipelineRunner(self.session, self.config, *layers, self.logger)

    def _add(self, step: AnyStep) -> Self:
        title = f"{step.step_type.value.capitalize()} step '{step.name}'"
        if not (isinstance(step, BronzeStep) or hasattr(step.model_class, "__table__")):
            raise ValidationError(f"{title} requires a SQLAlchemy model_class to create tables")
        if not isinstance(step.rules, dict):
            raise ValidationError(f"{title}: rules must be a dictionary")
        try:
            SqlBackend(self.session, (), {}).rules(step)
        except DiagnosticError as error:
            raise ValidationError(f"{title}: {error}") from error
        return super()._add(step)

"""SparkForge's `PipelineBuilder`. Its methods check their arguments and record steps."""

from __future__ import annotations

from datetime import datetime
from typing import Any, Self

from etlantic.sdk import did_you_mean
from sparkforge_compat.config import (
    ExecutionMode,
    OnInvalid,
    Options,
    PipelineConfig,
    ValidationThresholds,
    check_on_invalid,
)
from sparkforge_compat.engine_config import get_default_functions
from sparkforge_compat.errors import ConfigurationError, ExecutionError
from sparkforge_compat.helpers import RuleHelpers
from sparkforge_compat.logging import PipelineLogger
from sparkforge_compat.lowering import table_of, writes
from sparkforge_compat.ordering import in_run_order
from sparkforge_compat.rules import sql_texts, to_columns
from sparkforge_compat.runner import PipelineRunner
from sparkforge_compat.spark import check_syntax, schema_exists, table_exists
from sparkforge_compat.steps import (
    AnyStep,
    BronzeStep,
    ColumnRules,
    GoldStep,
    SilverStep,
    Transform,
)
from sparkforge_compat.validators import ExecutionContext, custom_problems, problems


class PipelineBuilder(RuleHelpers):
    """Declares bronze, silver and gold steps. Each step method returns the builder.

    `on_invalid` says what becomes of rows that break a rule. `parallel=True` lets steps overlap,
    which is safe when each transform reads only the frames that it is given.
    """

    def __init__(
        self,
        *,
        spark: Any,
        schema: str,
        min_bronze_rate: float = 95.0,
        min_silver_rate: float = 98.0,
        min_gold_rate: float = 99.0,
        verbose: bool = True,
        functions: Any = None,
        on_invalid: OnInvalid = "drop",
        parallel: bool = False,
    ) -> None:
        if not spark:
            raise ConfigurationError("Spark session is required")
        if not schema:
            raise ConfigurationError("Schema name cannot be empty")
        check_on_invalid(on_invalid)
        thresholds = ValidationThresholds(min_bronze_rate, min_silver_rate, min_gold_rate)
        self.spark = spark
        self.schema = schema
        self.config = PipelineConfig(schema, thresholds, verbose)
        self.options = Options(on_invalid, parallel)
        self.functions = functions or get_default_functions()
        self.logger = PipelineLogger(verbose=verbose)
        self.pipeline_id = f"pipeline_{schema}_{datetime.now():%Y%m%d_%H%M%S}"
        self.bronze_steps: dict[str, BronzeStep] = {}
        self.silver_steps: dict[str, SilverStep] = {}
        self.gold_steps: dict[str, GoldStep] = {}
        self.validators: list[Any] = []
        self.execution_order: list[str] | None = None
        self._added: dict[str, int] = {}

    @classmethod
    def for_development(cls, spark: Any, schema: str, functions: Any = None, **kwargs: Any) -> Self:
        """Thresholds of 80, 85 and 90 percent."""
        return cls._preset((80.0, 85.0, 90.0), spark, schema, functions, kwargs)

    @classmethod
    def for_production(cls, spark: Any, schema: str, functions: Any = None, **kwargs: Any) -> Self:
        """Thresholds of 95, 98 and 99 percent, and no log lines."""
        return cls._preset(
            (95.0, 98.0, 99.0), spark, schema, functions, {"verbose": False} | kwargs
        )

    @classmethod
    def for_testing(cls, spark: Any, schema: str, functions: Any = None, **kwargs: Any) -> Self:
        """Thresholds of 70, 75 and 80 percent."""
        return cls._preset((70.0, 75.0, 80.0), spark, schema, functions, kwargs)

    @classmethod
    def _preset(
        cls,
        rates: tuple[float, ...],
        spark: Any,
        schema: str,
        functions: Any,
        given: dict[str, Any],
    ) -> Self:
        names = ("min_bronze_rate", "min_silver_rate", "min_gold_rate")
        settings: dict[str, Any] = dict(zip(names, rates, strict=True)) | given
        return cls(spark=spark, schema=schema, functions=functions, **settings)

    def with_bronze_rules(
        self,
        *,
        name: str,
        rules: ColumnRules,
        incremental_col: str | None = None,
        description: str | None = None,
        schema: str | None = None,
        on_invalid: OnInvalid | None = None,
    ) -> Self:
        """Check a frame that each run is given under `name`. Bronze is never written."""
        self._check_new("bronze", name, schema)
        step = BronzeStep(name, self._rules(rules), incremental_col, schema, on_invalid=on_invalid)
        return self._add(step)

    def add_silver_transform(
        self,
        *,
        name: str,
        source_bronze: str | None = None,
        transform: Transform,
        rules: ColumnRules,
        table_name: str,
        watermark_col: str | None = None,
        description: str | None = None,
        depends_on: list[str] | None = None,
        source_silvers: list[str] | None = None,
        schema: str | None = None,
        schema_override: Any = None,
        on_invalid: OnInvalid | None = None,
    ) -> Self:
        """Write `transform(spark, bronze_df, prior_silvers)`, cut to the columns with rules."""
        self._check_new("silver", name, schema)
        if source_bronze is None:
            source_bronze = self._known("bronze", name)[-1]
        self._check_sources("bronze", name, [source_bronze])
        return self._add(
            SilverStep(
                name,
                source_bronze,
                self._rules(rules),
                table_name,
                transform,
                watermark_col,
                schema=schema or self.config.schema,
                source_incremental_col=self.bronze_steps[source_bronze].incremental_col,
                schema_override=schema_override,
                source_silvers=depends_on if source_silvers is None else source_silvers,
                on_invalid=on_invalid,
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
        description: str | None = None,
        schema: str | None = None,
        schema_override: Any = None,
        on_invalid: OnInvalid | None = None,
    ) -> Self:
        """Write `transform(spark, silvers)`, cut to the columns that have rules."""
        self._check_new("gold", name, schema)
        if source_silvers is None:
            source_silvers = self._known("silver", name)
        if isinstance(source_silvers, list):
            self._check_sources("silver", name, source_silvers)
        return self._add(
            GoldStep(
                name,
                self._rules(rules),
                table_name,
                transform,
                source_silvers=source_silvers,
                schema=schema or self.config.schema,
                schema_override=schema_override,
                on_invalid=on_invalid,
            )
        )

    add_bronze_step = with_bronze_rules
    add_silver_step = add_silver_transform
    add_gold_step = add_gold_transform

    def with_silver_rules(
        self,
        *,
        name: str,
        table_name: str,
        rules: ColumnRules,
        description: str | None = None,
        schema: str | None = None,
        optional: bool = False,
        on_invalid: OnInvalid | None = None,
    ) -> Self:
        """Check an existing table and offer it to later steps as a silver."""
        existing = self._existing("silver", name, schema, optional, on_invalid)
        return self._add(SilverStep(name, "", self._rules(rules), table_name, **existing))

    def with_gold_rules(
        self,
        *,
        name: str,
        table_name: str,
        rules: ColumnRules,
        description: str | None = None,
        schema: str | None = None,
        optional: bool = False,
        on_invalid: OnInvalid | None = None,
    ) -> Self:
        """Check an existing table and offer it to later steps in `prior_golds`."""
        existing = self._existing("gold", name, schema, optional, on_invalid)
        return self._add(GoldStep(name, self._rules(rules), table_name, **existing))

    def add_validator(self, validator: Any) -> Self:
        """`validator.validate(step, context)` returns a list of problems with each step."""
        self.validators.append(validator)
        return self

    def validate_pipeline(self) -> list[str]:
        """Every problem found. With none, `execution_order` is set."""
        steps = self._steps()
        context = ExecutionContext(
            ExecutionMode.VALIDATION_ONLY, datetime.now(), self.pipeline_id, self.config.schema
        )
        found = [*problems(self.config, steps), *custom_problems(self.validators, steps, context)]
        self.execution_order = None if found else [step.name for step in in_run_order(steps)]
        for problem in found:
            self.logger.error(problem)
        if self.execution_order:
            self.logger.info(f"Execution order: {' -> '.join(self.execution_order)}")
        return found

    def to_pipeline(self) -> PipelineRunner:
        """Raises `ValueError` for anything that `validate_pipeline` lists, or an absent table."""
        if found := self.validate_pipeline():
            raise ValueError(
                f"Pipeline validation failed with {len(found)} errors: {', '.join(found)}"
            )
        absent = [
            f"step '{step.name}' requires existing table '{table}'"
            for step in self._steps()
            if not isinstance(step, BronzeStep) and not writes(step) and not step.optional
            if not table_exists(self.spark, table := table_of(step, self.config))
        ]
        if absent:
            raise ValueError(
                f"Tables do not exist: {'; '.join(absent)}. Create them, or pass optional=True."
            )
        return PipelineRunner(
            self.spark,
            self.config,
            self.bronze_steps,
            self.silver_steps,
            self.gold_steps,
            self.logger,
            self.functions,
            execution_order=self.execution_order,
            options=self.options,
        )

    def _steps(self) -> list[AnyStep]:
        layers = (self.bronze_steps, self.silver_steps, self.gold_steps)
        steps = [step for layer in layers for step in layer.values()]
        return sorted(steps, key=lambda step: self._added.get(step.name, len(self._added)))

    def _layer(self, layer: str) -> dict[str, Any]:
        steps: dict[str, Any] = getattr(self, f"{layer}_steps")
        return steps

    def _add(self, step: AnyStep) -> Self:
        self._layer(step.step_type.value)[step.name] = step
        self._added.setdefault(step.name, len(self._added))
        self.logger.info(f"Added {step.step_type.value.capitalize()} step: {step.name}")
        return self

    def _rules(self, rules: ColumnRules) -> ColumnRules:
        columns = to_columns(rules, self.functions)
        check_syntax(self.spark, sql_texts(columns))
        return columns

    def _existing(
        self,
        layer: str,
        name: str,
        schema: str | None,
        optional: bool,
        on_invalid: OnInvalid | None,
    ) -> dict[str, Any]:
        self._check_new(layer, name, schema)
        schema = schema or self.config.schema
        return {"existing": True, "optional": optional, "schema": schema, "on_invalid": on_invalid}

    def _check_new(self, layer: str, name: str, schema: str | None) -> None:
        if not name:
            raise ExecutionError(f"{layer.capitalize()} step name cannot be empty")
        if name in self._layer(layer):
            raise ExecutionError(
                f"{layer.capitalize()} step '{name}' already exists", step_name=name
            )
        if schema is not None and not schema_exists(self.spark, schema):
            raise ExecutionError(
                f"Schema '{schema}' does not exist", step_name=name, suggestions=["Create it first"]
            )

    def _known(self, layer: str, step: str) -> list[str]:
        if not self._layer(layer):
            raise ExecutionError(f"No {layer} steps available to read from", step_name=step)
        return list(self._layer(layer))

    def _check_sources(self, layer: str, step: str, names: list[str]) -> None:
        known = self._layer(layer)
        for name in names:
            if name not in known:
                hint = (
                    did_you_mean(str(name), known) or f"The {layer} steps so far are {list(known)}"
                )
                message = f"{layer.capitalize()} step '{name}' not found"
                raise ExecutionError(message, step_name=step, suggestions=[hint])

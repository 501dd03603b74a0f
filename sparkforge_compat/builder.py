"""SparkForge's `PipelineBuilder`. Its methods check their arguments and record steps."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self, Unpack

from etlantic import RetryPolicy
from etlantic.sdk import Settling
from sparkforge_compat.config import (
    OnInvalid,
    Options,
    PipelineConfig,
    ValidationThresholds,
    check_on_invalid,
)
from sparkforge_compat.defaults import with_defaults
from sparkforge_compat.engine_config import functions_for
from sparkforge_compat.errors import ConfigurationError, ExecutionError
from sparkforge_compat.extras import Extras, SilverKeywords, StepKeywords, TableKeywords
from sparkforge_compat.helpers import RuleHelpers
from sparkforge_compat.lowering import table_of, writes
from sparkforge_compat.medallion import MedallionBuilder
from sparkforge_compat.rules import sql_texts, to_columns
from sparkforge_compat.runner import PipelineRunner
from sparkforge_compat.sources.models import SqlSource
from sparkforge_compat.spark import check_syntax, schema_exists, table_exists
from sparkforge_compat.steps import (
    AnyStep,
    BronzeStep,
    ColumnRules,
    GoldStep,
    SilverStep,
    Transform,
)


class PipelineBuilder(MedallionBuilder, RuleHelpers):
    """Declares bronze, silver and gold steps. Each step method returns the builder.

    `on_invalid` says what becomes of rows that break a rule. `parallel=True` lets steps overlap,
    which is safe when each transform reads only the frames that it is given.
    """

    @with_defaults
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
        staging_schema: str | None = None,
        retry: int | RetryPolicy | None = None,
        table_properties: Mapping[str, object] | None = None,
        allow_new_columns: bool = False,
    ) -> None:
        if not spark:
            raise ConfigurationError("Spark session is required")
        check_on_invalid(on_invalid)
        thresholds = ValidationThresholds(min_bronze_rate, min_silver_rate, min_gold_rate)
        super().__init__(PipelineConfig(schema, thresholds, verbose))
        self.spark = spark
        self.options = Options(on_invalid, parallel, staging_schema)
        tables = {"table_properties": table_properties, "allow_new_columns": allow_new_columns}
        self.extras = Extras.of({"retry": retry, **tables})
        self.functions = functions or functions_for(spark)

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
        **extras: Unpack[StepKeywords],
    ) -> Self:
        """Check a frame that each run is given under `name`. Bronze is never written."""
        self._check_new("bronze", name, schema)
        step = BronzeStep(name, self._rules(rules), incremental_col, schema, on_invalid=on_invalid)
        return self._add_with(step, extras, StepKeywords, description)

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
        **extras: Unpack[SilverKeywords],
    ) -> Self:
        """Write `transform(spark, bronze_df, prior_silvers)`, cut to the columns with rules."""
        self._check_new("silver", name, schema)
        if source_bronze is None:
            source_bronze = self._known("bronze", name)[-1]
        self._check_sources("bronze", name, [source_bronze])
        return self._add_with(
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
            ),
            extras,
            SilverKeywords,
            description,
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
        **extras: Unpack[TableKeywords],
    ) -> Self:
        """Write `transform(spark, silvers)`, cut to the columns that have rules."""
        self._check_new("gold", name, schema)
        if source_silvers is None:
            source_silvers = self._known("silver", name)
        if isinstance(source_silvers, list):
            self._check_sources("silver", name, source_silvers)
        return self._add_with(
            GoldStep(
                name,
                self._rules(rules),
                table_name,
                transform,
                source_silvers=source_silvers,
                schema=schema or self.config.schema,
                schema_override=schema_override,
                on_invalid=on_invalid,
            ),
            extras,
            TableKeywords,
            description,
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
        **extras: Unpack[StepKeywords],
    ) -> Self:
        """Check an existing table and offer it to later steps as a silver."""
        existing = self._existing("silver", name, schema, optional, on_invalid)
        return self._add_with(
            SilverStep(name, "", self._rules(rules), table_name, **existing),
            extras,
            StepKeywords,
            description,
        )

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
        **extras: Unpack[StepKeywords],
    ) -> Self:
        """Check an existing table and offer it to later steps in `prior_golds`."""
        existing = self._existing("gold", name, schema, optional, on_invalid)
        return self._add_with(
            GoldStep(name, self._rules(rules), table_name, **existing),
            extras,
            StepKeywords,
            description,
        )

    def with_bronze_sql_source(
        self,
        *,
        name: str,
        sql_source: SqlSource | Settling,
        rules: ColumnRules,
        incremental_col: str | None = None,
        schema: str | None = None,
        description: str | None = None,
        on_invalid: OnInvalid | None = None,
        **extras: Unpack[StepKeywords],
    ) -> Self:
        """Check what each run reads from a database, unless `bronze_sources` has `name`."""
        read = self._from_database("bronze", name, sql_source, rules, schema, on_invalid)
        return self._add_with(
            BronzeStep(name, incremental_col=incremental_col, schema=schema, **read),
            extras,
            StepKeywords,
            description,
        )

    def with_silver_sql_source(
        self,
        *,
        name: str,
        sql_source: SqlSource | Settling,
        table_name: str,
        rules: ColumnRules,
        schema: str | None = None,
        description: str | None = None,
        optional: bool = False,
        on_invalid: OnInvalid | None = None,
        **extras: Unpack[TableKeywords],
    ) -> Self:
        """Write what each run reads from a database. If `optional`, a failed read only warns."""
        read = self._from_database(
            "silver", name, sql_source, rules, schema, on_invalid, table_name
        )
        return self._add_with(
            SilverStep(name, "", optional=optional, **read), extras, TableKeywords, description
        )

    def with_gold_sql_source(
        self,
        *,
        name: str,
        sql_source: SqlSource | Settling,
        table_name: str,
        rules: ColumnRules,
        schema: str | None = None,
        description: str | None = None,
        optional: bool = False,
        on_invalid: OnInvalid | None = None,
        **extras: Unpack[TableKeywords],
    ) -> Self:
        """Write what each run reads from a database. If `optional`, a failed read only warns."""
        read = self._from_database("gold", name, sql_source, rules, schema, on_invalid, table_name)
        return self._add_with(
            GoldStep(name, optional=optional, **read), extras, TableKeywords, description
        )

    def to_pipeline(self) -> PipelineRunner:
        """Raises `ValueError` for anything that `validate_pipeline` lists, or an absent table."""
        self._check_valid(ValueError)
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

    def _add_with(
        self, step: AnyStep, given: Mapping[str, Any], allowed: type, description: str | None
    ) -> Self:
        extras = Extras.of(given, allowed, description).under(self.extras)
        return self._add(replace(step, extras=extras))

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

    def _from_database(
        self,
        layer: str,
        name: str,
        source: SqlSource | Settling,
        rules: ColumnRules,
        schema: str | None,
        on_invalid: OnInvalid | None,
        table_name: str = "",
    ) -> dict[str, Any]:
        self._check_new(layer, name, schema)
        if not isinstance(source, SqlSource | Settling):
            raise ExecutionError(
                "sql_source must be JdbcSource or SqlAlchemySource, or a PostgresTable",
                step_name=name,
            )
        if not (isinstance(rules, dict) and rules):
            raise ExecutionError("Rules must be a non-empty dictionary", step_name=name)
        read = {"sql_source": source, "rules": self._rules(rules), "on_invalid": on_invalid}
        if layer == "bronze":
            return read
        if not table_name:
            raise ExecutionError("table_name cannot be empty", step_name=name)
        return read | {"table_name": table_name, "schema": schema or self.config.schema}

    def _check_new(self, layer: str, name: str, schema: str | None = None) -> None:
        super()._check_new(layer, name)
        if schema is not None and not schema_exists(self.spark, schema):
            raise ExecutionError(
                f"Schema '{schema}' does not exist", step_name=name, suggestions=["Create it first"]
            )

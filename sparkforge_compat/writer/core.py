"""SparkForge's `LogWriter`."""

from __future__ import annotations

import uuid
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from itertools import zip_longest
from typing import Any

from etlantic import DiagnosticError, PipelineRunResult
from etlantic.sdk import History, HistoryQuery, redact
from sparkforge_compat.engine_config import functions_for
from sparkforge_compat.logging import PipelineLogger
from sparkforge_compat.report import PipelineReport
from sparkforge_compat.writer import analytics, rows
from sparkforge_compat.writer.analytics import Report
from sparkforge_compat.writer.errors import (
    WriterConfigurationError,
    WriterError,
    WriterTableError,
    WriterValidationError,
)
from sparkforge_compat.writer.models import (
    WriteMode,
    WriterConfig,
    WriterMetrics,
    create_log_schema,
    value_of,
)
from sparkforge_compat.writer.monitor import Monitor, memory_usage
from sparkforge_compat.writer.rows import Metadata
from sparkforge_compat.writer.runs import Row, runs_of
from sparkforge_compat.writer.table import LogTable

Loggable = PipelineReport | PipelineRunResult

_NOT_DELTA = {"skipped": True, "reason": "Delta Lake not available"}
_CHECK = "spark.databricks.delta.retentionDurationCheck.enabled"


class LogWriter(History):
    """Keeps a row for each step of each run. It is also a history provider of the engine."""

    def __init__(
        self,
        spark: Any,
        schema: str | None = None,
        table_name: str | None = None,
        config: WriterConfig | None = None,
        functions: Any = None,
        logger: PipelineLogger | None = None,
    ) -> None:
        if config is not None:
            message = "Passing WriterConfig is deprecated. Give schema= and table_name=."
            warnings.warn(message, DeprecationWarning, stacklevel=2)
        elif schema is None or table_name is None:
            raise WriterConfigurationError(
                "Must provide either (schema and table_name) or config parameter",
                ["Missing required parameters"],
                suggestions=["Call LogWriter(spark, schema='analytics', table_name='logs')"],
            )
        self.spark = spark
        self.config = config or WriterConfig(schema or "", table_name or "")
        self.functions = functions or functions_for(spark)
        self.logger = logger or PipelineLogger("LogWriter")
        self.table_fqn = f"{self.config.table_schema}.{self.config.table_name}"
        self._monitor = Monitor()
        try:
            self.config.validate()
            self._table = LogTable(spark, self.config)
        except (ValueError, DiagnosticError) as error:
            message = f"Invalid writer configuration: {error}"
            raise WriterConfigurationError(message, [str(error)]) from error

    def append(self, report: Loggable, run_id: str | None = None) -> Report:
        """Add the report's rows. The first write makes the schema and the table."""
        return self._log(report, run_id, WriteMode.APPEND)

    def create_table(self, report: Loggable, run_id: str | None = None) -> Report:
        """Replace the table's rows by the report's. Earlier versions stay in its Delta history."""
        return self._log(report, run_id, WriteMode.OVERWRITE)

    def write_log_rows(self, log_rows: Sequence[Row], run_id: str | None = None) -> Report:
        return {"run_id": run_id or _new_id(), **self._write(lambda: log_rows)}

    def write_step_results(
        self,
        step_results: Mapping[str, Any],
        run_id: str | None = None,
        run_mode: str = "initial",
        metadata: Metadata = None,
    ) -> Report:
        run = run_id or _new_id()
        written = self._write(lambda: rows.rows_of_steps(step_results, run, run_mode, metadata))
        return {"run_id": run, **written}

    def write_execution_result(
        self,
        execution_result: Any,
        run_id: str | None = None,
        run_mode: str = "initial",
        metadata: Metadata = None,
    ) -> Report:
        run = run_id or _new_id()
        written = self._write(
            lambda: self._with_totals(self._rows_of(execution_result, run, run_mode, metadata))
        )
        violations = self._monitor.violations(written["operation_metrics"])
        return {"run_id": run, **written, "threshold_violations": violations}

    def write_execution_result_batch(
        self,
        execution_results: Sequence[Any],
        run_ids: Sequence[str] | None = None,
        run_mode: str = "initial",
        metadata: Metadata = None,
    ) -> Report:
        pairs = zip_longest(execution_results, (run_ids or ())[: len(execution_results)])
        every = (
            row
            for result, run_id in pairs
            for row in self._rows_of(result, run_id or _new_id(), run_mode, metadata)
        )
        written = self._write(lambda: self._with_totals(list(every)))
        written["total_rows_written"] = written.pop("rows_written")
        return written | {"execution_results_count": len(execution_results)}

    def scan(self, query: HistoryQuery) -> list[PipelineRunResult]:
        equal = {} if query.run_id is None else {"run_id": query.run_id}
        with self._failing_as("read"):
            return runs_of(self._table.read(query.since, **equal), self.table_fqn)

    def show_logs(self, limit: int | None = None) -> None:
        with self._failing_as("show"):
            self.spark.table(str(self._table.name)).show(20 if limit is None else limit)

    def get_table_info(self) -> Report:
        with self._failing_as("describe"):
            return {"table_name": self.table_fqn, **self._table.describe()}

    def optimize_table(self) -> Report:
        """Compact the table's many small files."""
        with self._failing_as("optimize"):
            if (table := self._table.maintenance) is None:
                return self._stamped(optimization_completed=False, **_NOT_DELTA)
            table.optimize()
        return self._stamped(optimization_completed=True, table_info=self.get_table_info())

    def vacuum_table(self, retention_hours: int = 168) -> Report:
        """Less than the table's retention is refused, unless the session turns that check off."""
        with self._failing_as("vacuum"):
            if (table := self._table.maintenance) is None:
                return self._stamped(vacuum_completed=False, **_NOT_DELTA)
            unchecked = retention_hours < 168 and self.spark.conf.get(_CHECK, "true") == "false"
            table.vacuum(retention_hours, force=unchecked)
        return self._stamped(vacuum_completed=True, retention_hours=retention_hours)

    def analyze_quality_trends(self, days: int = 30) -> Report:
        return analytics.quality_trends(self._logged(days), days)

    def analyze_execution_trends(self, days: int = 30) -> Report:
        return analytics.execution_trends(self._logged(days), days)

    def detect_quality_anomalies(self) -> Report:
        return analytics.quality_anomalies(self._logged())

    def generate_performance_report(self) -> Report:
        return analytics.performance_report(self._logged())

    def detect_anomalies(self, log_rows: Sequence[Row]) -> Report:
        """Finds nothing unless the config has `enable_anomaly_detection`."""
        return analytics.slow_steps(log_rows if self.config.enable_anomaly_detection else ())

    def validate_log_data_quality(self, log_rows: Sequence[Row]) -> Report:
        return analytics.data_quality(log_rows)

    @property
    def schema(self) -> Any:
        return create_log_schema()

    @property
    def metrics(self) -> WriterMetrics:
        return self._monitor.metrics

    def get_metrics(self) -> WriterMetrics:
        return self.metrics.copy()

    def reset_metrics(self) -> None:
        self._monitor.reset()

    def get_memory_usage(self) -> Report:
        return memory_usage()

    def _log(self, report: Loggable, run_id: str | None, mode: WriteMode) -> Report:
        run = run_id or (report.run_id if isinstance(report, PipelineRunResult) else _new_id())
        written = self._write(lambda: self._with_totals(self._rows_of(report, run)), mode)
        return {"run_id": run, **written, "table_fqn": self.table_fqn}

    def _rows_of(
        self, result: Any, run_id: str, run_mode: str = "initial", metadata: Metadata = None
    ) -> list[Row]:
        if isinstance(result, PipelineRunResult):
            made = rows.rows_of_run(result, run_id, self.config.table_schema)
        elif hasattr(result, "bronze_results"):
            made = rows.rows_of_report(result, run_id, self.config.table_schema)
        elif hasattr(result, "step_results"):
            made = rows.create_log_rows_from_execution_result(result, run_id, run_mode)
        else:
            kind = type(result).__name__
            raise WriterValidationError(f"A {kind} cannot be logged; give a run's report.")
        if errors := rows.validate_log_data(made)["errors"]:
            raise WriterValidationError(f"Log data validation failed: {errors}", errors)
        return [{**row, "metadata": metadata or {}} for row in made]

    def _with_totals(self, log_rows: Sequence[Row]) -> list[Row]:
        """A table that cannot be counted costs its total, not the run's record."""
        wanted = [row for row in log_rows if row["table_fqn"] and row["table_total_rows"] is None]
        totals = self._table.counts({row["table_fqn"] for row in wanted}, self.logger.warning)
        return [
            {**row, "table_total_rows": totals.get(row["table_fqn"])}
            if row["table_total_rows"] is None
            else row
            for row in log_rows
        ]

    def _write(self, make: Callable[[], Sequence[Row]], mode: WriteMode | None = None) -> Report:
        mode = mode or WriteMode(value_of(self.config.write_mode))
        with self._monitor.operation() as operation, self._failing_as("write to"):
            count = operation["rows_written"] = self._table.write(make(), mode)
        return {
            "success": True,
            "operation_id": operation["operation_id"],
            "rows_written": count,
            "write_result": self._stamped(write_mode=mode.value, rows_written=count, success=True),
            "operation_metrics": operation,
        }

    def _logged(self, days: int | None = None) -> Sequence[Row]:
        with self._failing_as("read"):
            return self._table.read(None if days is None else analytics.since(days))

    def _stamped(self, **facts: object) -> Report:
        return {"table_name": self.table_fqn, **facts, "timestamp": datetime.now().isoformat()}

    @contextmanager
    def _failing_as(self, action: str) -> Iterator[None]:
        try:
            yield
        except WriterError:
            raise
        except Exception as error:
            message = redact(f"Failed to {action} {self.table_fqn}: {error}")
            raise WriterTableError(message, self.table_fqn, action, cause=error) from error


def _new_id() -> str:
    return str(uuid.uuid4())

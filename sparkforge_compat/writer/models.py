"""The writer's settings, and the columns of its table."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass
from datetime import datetime
from enum import Enum
from typing import Any, TypedDict, get_args, get_type_hints

from etlantic.sdk import Schema
from sparkforge_compat.engine_config import get_engine


class WriteMode(Enum):
    OVERWRITE = "overwrite"
    APPEND = "append"
    MERGE = "merge"
    IGNORE = "ignore"


class LogLevel(Enum):
    DEBUG = "DEBUG"
    INFO = "INFO"
    WARNING = "WARNING"
    ERROR = "ERROR"
    CRITICAL = "CRITICAL"


class LogRow(TypedDict):
    run_id: str
    run_mode: str
    run_started_at: datetime | None
    run_ended_at: datetime | None
    execution_id: str
    pipeline_id: str
    schema: str
    phase: str
    step_name: str
    step_type: str
    start_time: datetime | None
    end_time: datetime | None
    duration_secs: float
    table_fqn: str | None
    write_mode: str | None
    input_rows: int | None
    output_rows: int | None
    rows_written: int | None
    rows_processed: int
    table_total_rows: int | None
    valid_rows: int
    invalid_rows: int
    validation_rate: float
    success: bool
    error_message: str | None
    memory_usage_mb: float | None
    cpu_usage_percent: float | None
    metadata: dict[str, Any]


class WriterMetrics(TypedDict):
    total_writes: int
    successful_writes: int
    failed_writes: int
    total_duration_secs: float
    avg_write_duration_secs: float
    total_rows_written: int
    memory_usage_peak_mb: float


_HINTS = get_type_hints(LogRow)
_TYPES = {str: "string", datetime: "timestamp", float: "float", int: "bigint", bool: "boolean"}

COLUMNS: Schema = {
    **{name: _TYPES[(*get_args(hint), hint)[0]] for name, hint in _HINTS.items()},
    "metadata": "string",
    "created_at": "string",
    "updated_at": "string",
}
REQUIRED = tuple(name for name, hint in _HINTS.items() if hint in _TYPES)


def create_log_schema() -> Any:
    """The table's columns as a Spark `StructType`."""
    types = get_engine().types
    classes = {type_: f"{type_.capitalize()}Type" for type_ in COLUMNS.values()}
    classes["bigint"] = "LongType"
    return types.StructType(
        [
            types.StructField(name, getattr(types, classes[type_])(), name not in REQUIRED)
            for name, type_ in COLUMNS.items()
        ]
    )


@dataclass
class WriterConfig:
    """Of these, the names, `write_mode`, `partition_columns`, `enable_schema_evolution` and
    `enable_anomaly_detection` change what the writer does. The rest are only checked."""

    table_schema: str
    table_name: str
    write_mode: WriteMode = WriteMode.APPEND
    table_name_pattern: str | None = None
    table_suffix_pattern: str | None = None
    partition_columns: list[str] | None = None
    partition_count: int | None = None
    compression: str = "snappy"
    enable_schema_evolution: bool = True
    schema_validation_mode: str = "strict"
    auto_optimize_schema: bool = True
    batch_size: int = 1000
    max_file_size_mb: int = 128
    enable_optimization: bool = True
    memory_fraction: float = 0.6
    enable_performance_monitoring: bool = True
    enable_data_quality_checks: bool = True
    enable_validation: bool = True
    enable_metrics_collection: bool = True
    enable_audit_trail: bool = True
    enable_backup_before_write: bool = False
    log_level: LogLevel = LogLevel.INFO
    enable_detailed_logging: bool = False
    log_performance_metrics: bool = True
    log_data_quality_results: bool = True
    max_retries: int = 3
    retry_delay_secs: float = 1.0
    fail_fast: bool = False
    retry_exponential_backoff: bool = True
    min_validation_rate: float = 95.0
    max_invalid_rows_percent: float = 5.0
    enable_anomaly_detection: bool = False
    _: KW_ONLY  # Those of the class in `pipeline_builder_base`.
    enable_analytics: bool = True
    enable_monitoring: bool = True
    enable_quality_checks: bool = True

    def validate(self) -> None:
        modes = [mode.value for mode in WriteMode]
        holds = {
            "Table schema cannot be empty": _is_text(self.table_schema),
            "Table name cannot be empty": _is_text(self.table_name),
            f"Write mode must be one of {modes}": value_of(self.write_mode) in modes,
            "Partition columns must be columns of the log table": all(
                name in COLUMNS for name in self.partition_columns or ()
            ),
            "Batch size must be positive": self.batch_size > 0,
            "Max file size must be positive": self.max_file_size_mb > 0,
            "Max retries cannot be negative": self.max_retries >= 0,
            "Retry delay cannot be negative": self.retry_delay_secs >= 0,
            "Memory fraction must be between 0 and 1": 0 < self.memory_fraction <= 1,
            "Schema validation mode must be 'strict', 'lenient', or 'ignore'": (
                self.schema_validation_mode in ("strict", "lenient", "ignore")
            ),
            "Min validation rate must be between 0 and 100": 0 <= self.min_validation_rate <= 100,
            "Max invalid rows percent must be between 0 and 100": (
                0 <= self.max_invalid_rows_percent <= 100
            ),
        }
        if broken := [rule for rule, held in holds.items() if not held]:
            raise ValueError("; ".join(broken))

    def generate_table_name(
        self,
        pipeline_id: str | None = None,
        run_mode: str | None = None,
        timestamp: str | None = None,
    ) -> str:
        """`table_name` with the suffix pattern added, then put into the name pattern."""
        name = self.table_name
        values = {"run_mode": run_mode, "timestamp": timestamp}
        if self.table_suffix_pattern:
            name += _fill(self.table_suffix_pattern, "table_suffix_pattern", values)
        if self.table_name_pattern:
            names = {"pipeline_id": pipeline_id, "schema": self.table_schema, "table_name": name}
            name = _fill(self.table_name_pattern, "table_name_pattern", names | values)
        return name


def value_of(member: object) -> Any:
    """SparkForge has several enums with the same values, and users also pass plain text."""
    return getattr(member, "value", member)


def _is_text(value: object) -> bool:
    return isinstance(value, str) and bool(value.strip())


def _fill(pattern: str, setting: str, values: dict[str, str | None]) -> str:
    for name, value in values.items():
        if value is None:
            raise ValueError(f"{name} cannot be None when using {setting}")
    return pattern.format(**values, date=values["timestamp"])

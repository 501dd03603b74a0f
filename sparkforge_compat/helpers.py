"""The builder's static helpers."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from sparkforge_compat.engine_config import get_default_functions
from sparkforge_compat.steps import ColumnRules

_TIME_WORDS = (
    "created_at",
    "date_time",
    "event_time",
    "ingestion_time",
    "load_time",
    "modified_at",
    "process_time",
    "timestamp",
    "ts",
    "updated_at",
)


class RuleHelpers:
    @staticmethod
    def not_null_rules(columns: Iterable[str], functions: Any = None) -> ColumnRules:
        col = (functions or get_default_functions()).col
        return {name: [col(name).isNotNull()] for name in columns}

    @staticmethod
    def positive_number_rules(columns: Iterable[str], functions: Any = None) -> ColumnRules:
        col = (functions or get_default_functions()).col
        present = RuleHelpers.not_null_rules(columns, functions)
        return {name: [*rules, col(name) > 0] for name, rules in present.items()}

    @staticmethod
    def string_not_empty_rules(columns: Iterable[str], functions: Any = None) -> ColumnRules:
        F = functions or get_default_functions()
        present = RuleHelpers.not_null_rules(columns, functions)
        return {name: [*rules, F.length(F.col(name)) > 0] for name, rules in present.items()}

    @staticmethod
    def timestamp_rules(columns: Iterable[str], functions: Any = None) -> ColumnRules:
        """Not null, twice: SparkForge checks nothing more."""
        present = RuleHelpers.not_null_rules(columns, functions)
        return {name: rules * 2 for name, rules in present.items()}

    @staticmethod
    def detect_timestamp_columns(df_schema: Any) -> list[str]:
        """The names, in lower case, that contain a word such as `timestamp` or `ts`."""
        names = (name.lower() for name in getattr(df_schema, "names", df_schema))
        return [name for name in names if any(word in name for word in _TIME_WORDS)]

"""SparkForge's helpers that check a frame outside a pipeline. They use the engine's gate."""

from __future__ import annotations

import operator
from collections.abc import Iterable
from functools import reduce
from typing import Any

from etlantic import (
    DebugSession,
    Graph,
    OutputRef,
    QualityAction,
    QualityGate,
    Source,
)
from etlantic.sdk import Given
from sparkforge_compat.engine_config import get_default_functions
from sparkforge_compat.errors import ValidationError
from sparkforge_compat.mock_backend import backend_for
from sparkforge_compat.results import StageStats
from sparkforge_compat.rules import to_columns, to_engine_rules
from sparkforge_compat.spark import session_of
from sparkforge_compat.steps import ColumnRules


def and_all_rules(rules: ColumnRules, functions: Any = None) -> Any:
    """One Column that is true where every rule is, or `True` if there is no rule."""
    converted = to_columns(rules or {}, functions or get_default_functions())
    columns = [column for listed in converted.values() for column in listed]
    return reduce(operator.and_, columns) if columns else True


def apply_column_rules(
    df: Any,
    rules: ColumnRules,
    stage: str,
    step: str,
    filter_columns_by_rules: bool = True,
    functions: Any = None,
) -> tuple[Any, Any, StageStats]:
    """The valid rows, the invalid rows and their counts. A null outcome is invalid."""
    if rules is None:
        raise ValidationError("Validation rules cannot be None")
    backend = backend_for(session_of(df), functions)
    gate = QualityGate(
        name="rules",
        input=OutputRef("rows"),
        rules=to_engine_rules(rules, backend.functions),
        on_failure=QualityAction.drop(),
        columns=tuple(rules),
        only_columns=bool(rules) and filter_columns_by_rules,
        skip_absent=True,
    )
    graph = Graph(f"{stage}.{step}", [Source(name="rows", asset="rows"), gate], partial=True)
    profile = backend.profile("default", assets={"rows": Given("rows", df)})
    with DebugSession(graph, profile) as session:
        result = session.run()
        if result.errors or not (counts := result[gate.name].validation):
            found = result.errors[0]
            context = {"stage": stage, "step": step}
            raise ValidationError(found.message, context=context) from found.cause
        valid, invalid = session[gate.name], session.output(gate.name, "invalid")
    rows = counts.evaluated_records, counts.valid_records, counts.invalid_records
    stats = StageStats(stage, step, *rows, counts.pass_rate * 100, result.seconds)
    return valid, invalid.drop(*set(invalid.columns) - set(valid.columns)), stats


def assess_data_quality(
    df: Any, rules: ColumnRules | None = None, functions: Any = None
) -> dict[str, Any]:
    *_, stats = apply_column_rules(df, rules or {}, "quality", "assessment", functions=functions)
    return {
        "total_rows": stats.total_rows,
        "valid_rows": stats.valid_rows,
        "invalid_rows": stats.invalid_rows,
        "quality_rate": stats.validation_rate,
        "is_empty": not stats.total_rows,
    }


def validate_dataframe_schema(df: Any, expected_columns: Iterable[str]) -> bool:
    """Whether the frame has at least these columns."""
    return set(expected_columns) <= set(df.columns)


def get_dataframe_info(df: Any) -> dict[str, Any]:
    """A frame that cannot be counted gives its failure under `error`."""
    try:
        rows, columns, schema, failure = df.count(), df.columns, str(df.schema), {}
    except Exception as error:  # noqa: BLE001 - returned, as in SparkForge
        rows, columns, schema, failure = 0, [], "unknown", {"error": str(error)}
    sizes = {"row_count": rows, "column_count": len(columns), "is_empty": not rows}
    return {**sizes, "columns": columns, "schema": schema, **failure}

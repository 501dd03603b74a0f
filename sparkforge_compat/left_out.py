"""What to use in place of the names of SparkForge that are not offered."""

from __future__ import annotations

import re

_ADVICE = {
    r"Parallel|Task|WorkerPool|ExecutionConfig": (
        "Pass parallel=True to PipelineBuilder to overlap steps."
    ),
    r"(?i:cache)": "Remove it: nothing is cached, and each step's output is computed once.",
    r"(?i:security)|AccessLevel": "Use your catalog's grants to control access.",
    r"(?i:dependenc)|AnalysisStrategy": "Use pipeline.execution_order, or pipeline.explain().",
    r"^(?:abstracts|interfaces)|\.engine\b|Base(?:PipelineBuilder|Runner)|\.(?:builder|runner)$": (
        "To add an engine or a store, subclass etlantic.sdk.Engine or etlantic.sdk.Storage."
    ),
    r"(?i:execut(?:ion_?engine|ors?\b))|\.transformation": (
        "Use pipeline_builder.execution.ExecutionEngine, or pipeline.run_step()."
    ),
    r"\.storage|\.data_utils|\.table_operations": (
        "Use pipeline_builder.table_operations: read_table, write_overwrite_table, drop_table."
    ),
    r"\.writer|LOG_SCHEMA": "Use pipeline_builder.LogWriter, and create_log_schema() from .writer.",
    r"\.reporting|\.monitor": "Use the report that a run returns, or sparkforge_compat.watch().",
    r"\.logger": "Use pipeline_builder.logging.PipelineLogger.",
    r"(?i:error|exception)": "The error classes are in pipeline_builder.errors.",
    r"(?i:validat)": "Use builder.validate_pipeline(), or pipeline_builder.validation.",
}
_OTHERWISE = "Build pipelines with pipeline_builder.PipelineBuilder."


def explain_absence(name: str, moved_to: str | None = None) -> str:
    """`name` is a module, or a module and one of its names."""
    matching = (advice for pattern, advice in _ADVICE.items() if re.search(pattern, name))
    advice = f"Import it from {moved_to}." if moved_to else next(matching, _OTHERWISE)
    return f"{name} is not part of sparkforge_compat. {advice}"

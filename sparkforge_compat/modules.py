"""SparkForge's modules, and where each of their names lives here."""

from __future__ import annotations

from importlib import import_module
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from types import ModuleType

from sparkforge_compat.left_out import explain_absence

SPARKFORGE_VERSION = "2.9.4"


def _from(home: str, names: str) -> dict[str, str]:
    """`names` holds `Name` or `Alias=Name`, separated by spaces."""
    pairs = (name.partition("=") for name in names.split())
    return {alias: f"{home}:{real or alias}" for alias, _, real in pairs}


_BUILDER = _from("builder", "PipelineBuilder")
_RUNNER = _from("runner", "PipelineRunner SimplePipelineRunner=PipelineRunner")
_REPORT = _from("report", "PipelineReport PipelineMode PipelineStatus PipelineMetrics")
_STEPS = _from("steps", "BronzeStep SilverStep GoldStep")
_ENUMS = _from("config", "ExecutionMode PipelinePhase WriteMode")
_CONFIG = _from("config", "PipelineConfig ValidationThresholds") | _from(
    "report", "PipelineMetrics"
)
_MODEL_ERRORS = _from("errors", "PipelineConfigurationError PipelineExecutionError")
_RESULTS = _from("results", "ExecutionContext ExecutionResult StageStats StepResult")
_BASE = _from("config", "BaseModel=Model ValidationThresholds")
_TYPES = _from("annotations", "ColumnRule") | _from(
    "steps",
    "ColumnRules TransformFunction=Transform SilverTransformFunction=Transform "
    "GoldTransformFunction=Transform",
)
_MODELS = (_STEPS | _ENUMS | _CONFIG | _MODEL_ERRORS | _RESULTS | _BASE | _TYPES) | _from(
    "errors", "PipelineValidationError"
)
_DEBUG = _from("debug_session", "PipelineDebugSession")
_CHECKS = _from(
    "validation", "and_all_rules apply_column_rules assess_data_quality validate_dataframe_schema"
)
_CHECK_TOOLS = _from("validation", "get_dataframe_info") | _from("results", "safe_divide")
_ERRORS = _from(
    "errors",
    "SparkForgeError ErrorCategory ErrorSeverity ValidationError PipelineValidationError "
    "ConfigurationError ExecutionError DataError SystemError PerformanceError ResourceError",
)
_ERROR_ALIASES = _from(
    "errors",
    "StepError=ExecutionError PipelineError=ExecutionError PipelineExecutionError=ExecutionError "
    "PipelineConfigurationError=ConfigurationError TableOperationError=DataError "
    "DependencyError=ValidationError",
)
_SQL_SOURCES = _from("sources.models", "JdbcSource SqlAlchemySource")
_SQL_PIPELINE = _from("sql.builder", "SqlPipelineBuilder") | _from(
    "sql.runner", "SqlPipelineRunner"
)
_SQL_ENGINE = _from("sql.engine", "SqlEngine")
_SQL_WRITER = _from("sql.writer", "LogWriter")
_SQL_STEPS = _from(
    "steps", "SqlBronzeStep=BronzeStep SqlSilverStep=SilverStep SqlGoldStep=GoldStep"
)
_LOGGING = _from("logging", "PipelineLogger")
_WRITER = _from("writer.core", "LogWriter")
_WRITER_MODELS = _from(
    "writer.models", "LogLevel LogRow WriteMode WriterConfig WriterMetrics create_log_schema"
) | _from(
    "writer.rows",
    "create_log_row_from_step_result create_log_rows_from_execution_result "
    "create_log_rows_from_pipeline_report validate_log_data validate_log_row",
)
_WRITER_ERRORS = _from(
    "writer.errors",
    "WriterError WriterConfigurationError WriterValidationError WriterTableError "
    "WriterSchemaError WriterPerformanceError WriterDataQualityError",
)

MODULES: dict[str, dict[str, str]] = {
    "pipeline_builder": _BUILDER
    | _WRITER
    | _from("runner", "PipelineRunner")
    | _from("modules", "__version__=SPARKFORGE_VERSION"),
    "pipeline_builder.compat": _from(
        "engine_config",
        "F types Window desc AnalysisException DataFrame Column SparkSession is_mock_spark",
    ),
    "pipeline_builder.engine_config": _from(
        "engine_config", "EngineConfig configure_engine get_engine reset_engine_state"
    ),
    "pipeline_builder.errors": _ERRORS | _ERROR_ALIASES,
    "pipeline_builder.execution": _from(
        "execution", "ExecutionEngine ExecutionResult StepExecutionResult StepStatus StepType"
    )
    | _from("errors", "ExecutionError")
    | _from("config", "ExecutionMode"),
    "pipeline_builder.functions": _from("engine_config", "get_default_functions")
    | _from("annotations", "FunctionsProtocol"),
    "pipeline_builder.logging": _LOGGING,
    "pipeline_builder.models": _MODELS,
    "pipeline_builder.models.base": _BASE,
    "pipeline_builder.models.execution": _RESULTS,
    "pipeline_builder.models.types": _TYPES,
    "pipeline_builder.models.enums": _ENUMS,
    "pipeline_builder.models.exceptions": _MODEL_ERRORS,
    "pipeline_builder.models.pipeline": _CONFIG,
    "pipeline_builder.models.steps": _STEPS,
    "pipeline_builder.performance": _from(
        "performance",
        "format_duration now_dt performance_monitor monitor_performance=performance_monitor "
        "time_operation=performance_monitor time_write_operation",
    ),
    "pipeline_builder.pipeline": _BUILDER | _RUNNER | _REPORT | _DEBUG,
    "pipeline_builder.pipeline.debug_session": _DEBUG,
    "pipeline_builder.pipeline.builder": _BUILDER,
    "pipeline_builder.pipeline.models": _REPORT,
    "pipeline_builder.pipeline.runner": _RUNNER,
    "pipeline_builder.sql_source": _SQL_SOURCES | _from("sources.reading", "read_sql_source"),
    "pipeline_builder.sql_source.models": _SQL_SOURCES,
    "pipeline_builder.sql_source.reader": _from("sources.reading", "read_sql_source"),
    "pipeline_builder.table_operations": _from(
        "tables",
        "drop_table fqn is_delta_lake_available read_table table_exists write_append_table "
        "write_overwrite_table",
    ),
    "pipeline_builder.types": _TYPES,
    "pipeline_builder.validation": _CHECKS | _CHECK_TOOLS | _from("validators", "StepValidator"),
    "pipeline_builder.validation.data_validation": _CHECKS,
    "pipeline_builder.validation.utils": _CHECK_TOOLS,
    "pipeline_builder.writer": _WRITER | _WRITER_MODELS | _WRITER_ERRORS,
    "pipeline_builder.writer.core": _WRITER | _WRITER_MODELS,
    "pipeline_builder.writer.exceptions": _WRITER_ERRORS,
    "pipeline_builder.writer.models": _WRITER_MODELS,
    "pipeline_builder_base": {},
    "pipeline_builder_base.errors": _ERRORS,
    "pipeline_builder_base.logging": _LOGGING,
    "pipeline_builder_base.models": _MODELS,
    "pipeline_builder_base.models.enums": _ENUMS,
    "pipeline_builder_base.models.exceptions": _MODEL_ERRORS,
    "pipeline_builder_base.writer": _WRITER_MODELS,
    "pipeline_builder_base.writer.exceptions": _WRITER_ERRORS,
    "pipeline_builder_base.writer.models": _WRITER_MODELS,
    "sql_pipeline_builder": _SQL_PIPELINE
    | _SQL_ENGINE
    | _SQL_WRITER
    | _from("sql", "__version__=SPARKFORGE_VERSION"),
    "sql_pipeline_builder.engine": _SQL_ENGINE,
    "sql_pipeline_builder.models": _SQL_STEPS,
    "sql_pipeline_builder.models.steps": _SQL_STEPS,
    "sql_pipeline_builder.pipeline": _SQL_PIPELINE,
    "sql_pipeline_builder.pipeline.builder": _SQL_PIPELINE,
    "sql_pipeline_builder.pipeline.runner": _SQL_PIPELINE,
    "sql_pipeline_builder.writer": _SQL_WRITER | _from("sql.writer", "SqlLogWriter=LogWriter"),
    "sql_pipeline_builder.writer.core": _SQL_WRITER,
}


class _Loader(Loader):
    def exec_module(self, module: ModuleType) -> None:
        names = MODULES[module.__name__]

        def find(name: str) -> object:
            if name not in names:
                if (inner := f"{module.__name__}.{name}") in MODULES:
                    return import_module(inner)
                raise AttributeError(_absence(inner))
            home, _, real = names[name].partition(":")
            return getattr(import_module(f"sparkforge_compat.{home}"), real)

        public = [name for name in names if not name.startswith("_")]
        vars(module).update(__getattr__=find, __dir__=lambda: list(names), __all__=public)


def _absence(name: str) -> str:
    last = name.rpartition(".")[2]
    return explain_absence(name, next((home for home in MODULES if last in MODULES[home]), None))


def spec_for(name: str) -> ModuleSpec:
    """Python also asks here for a name that `from module import name` did not find."""
    if name not in MODULES:
        raise ModuleNotFoundError(_absence(name))
    return ModuleSpec(name, _Loader(), origin="sparkforge_compat", is_package=True)

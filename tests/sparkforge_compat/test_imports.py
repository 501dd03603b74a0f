"""SparkForge's import names: those that work, and those that say what to use."""

import subprocess
import sys
from importlib import import_module

import pytest

from sparkforge_compat.modules import MODULES

MUST_WORK = {
    "": "PipelineBuilder LogWriter PipelineRunner __version__",
    ".engine_config": "configure_engine get_engine",
    ".functions": "get_default_functions",
    ".compat": "F types Window desc AnalysisException DataFrame Column SparkSession is_mock_spark",
    ".pipeline": "PipelineBuilder PipelineRunner PipelineDebugSession PipelineReport PipelineMode "
    "PipelineStatus builder models debug_session runner",
    ".pipeline.runner": "SimplePipelineRunner",
    ".models": "PipelineConfig ValidationThresholds BronzeStep SilverStep GoldStep ExecutionMode "
    "ExecutionContext ExecutionResult StepResult PipelinePhase WriteMode enums exceptions",
    "_base.models": "PipelineConfig",
    ".execution": "ExecutionEngine ExecutionError ExecutionMode StepStatus StepType",
    ".table_operations": "is_delta_lake_available fqn table_exists read_table drop_table "
    "write_overwrite_table",
    ".validation": "apply_column_rules validate_dataframe_schema assess_data_quality "
    "get_dataframe_info and_all_rules safe_divide",
    ".performance": "performance_monitor time_operation",
    ".logging": "PipelineLogger",
}


def test_every_name_resolves():
    wanted = {f"pipeline_builder{module}": names.split() for module, names in MUST_WORK.items()}
    for module, names in (*wanted.items(), *MODULES.items()):
        if module.startswith("pipeline_builder"):
            assert all(getattr(import_module(module), name) is not None for name in names)


def test_imports_work_before_configure_engine_and_load_no_engine():
    script = (
        "import sys, pipeline_builder as pb; from pipeline_builder.execution import *;"
        "from pipeline_builder.table_operations import *; pb.PipelineBuilder;"
        "print(pb.__version__, 'pyspark' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "2.9.4 False\n"


@pytest.mark.parametrize(
    ("statement", "advice"),
    [
        ("from pipeline_builder.models import ParallelConfig", "parallel=True"),
        ("from pipeline_builder import StepError", "Import it from pipeline_builder.errors"),
        ("from pipeline_builder import CacheConfig", "nothing is cached"),
        ("from pipeline_builder.security import AccessLevel", "grants"),
        ("from pipeline_builder.logger import PipelineLogger", "pipeline_builder.logging"),
        ("from pipeline_builder.engine import SparkEngine", "etlantic.sdk.Engine"),
        ("from abstracts.engine import Engine", "etlantic.sdk.Engine"),
        ("from pipeline_builder_base import BaseRunner", "etlantic.sdk.Engine"),
        ("import pipeline_builder.step_executors.silver", "ExecutionEngine"),
        ("from pipeline_builder.storage.table_service import TableService", "table_operations"),
        ("from pipeline_builder.dependencies import DependencyAnalyzer", "execution_order"),
    ],
)
def test_a_name_that_is_left_out_says_what_to_use(statement, advice):
    with pytest.raises(ImportError, match=advice):
        exec(statement)


def test_a_left_out_name_is_simply_absent_as_an_attribute():
    assert not hasattr(import_module("pipeline_builder.models"), "ParallelConfig")


def test_the_error_trees():
    from pipeline_builder import errors
    from pipeline_builder.models import exceptions

    assert errors.StepError is errors.PipelineExecutionError is errors.ExecutionError
    assert errors.TableOperationError is errors.DataError
    assert issubclass(errors.PipelineValidationError, errors.DependencyError)
    assert issubclass(exceptions.PipelineConfigurationError, ValueError)
    assert issubclass(exceptions.PipelineExecutionError, RuntimeError)
    assert not issubclass(exceptions.PipelineExecutionError, errors.SparkForgeError)
    error = errors.ValidationError("Bad", error_code="E1", field="age", suggestions=["Fix it"])
    assert str(error) == "Bad | [E1] | Context: field=age | Suggestions: Fix it"
    assert (error.to_dict()["category"], error.field) == ("validation", "age")


def test_configure_engine(spark):
    from pipeline_builder import compat
    from pipeline_builder.engine_config import configure_engine, get_engine, reset_engine_state
    from pyspark.sql import functions

    with pytest.raises(TypeError):
        configure_engine()
    with pytest.raises(ValueError, match="Unknown Spark session"):
        configure_engine(spark=object())
    configure_engine(functions="mine", types="types", analysis_exception=KeyError)
    assert (compat.F, get_engine().analysis_exception) == ("mine", KeyError)
    configure_engine(spark=spark)
    assert compat.F is functions and not compat.is_mock_spark()
    reset_engine_state()

"""`configure_engine` and its names. They default to PySpark, so the call is optional."""

from __future__ import annotations

from dataclasses import dataclass
from importlib import import_module
from typing import Any

from etlantic.sdk import needs_extra
from sparkforge_compat.spark import is_sparkless


@dataclass
class EngineConfig:
    functions: Any
    types: Any
    analysis_exception: Any
    window: Any = None
    desc: Any = None
    engine_name: str = "unknown"
    dataframe_cls: Any = None
    spark_session_cls: Any = None
    column_cls: Any = None


_configured: list[EngineConfig] = []

_ATTRIBUTES = {
    "F": "functions",
    "types": "types",
    "AnalysisException": "analysis_exception",
    "Window": "window",
    "desc": "desc",
    "DataFrame": "dataframe_cls",
    "SparkSession": "spark_session_cls",
    "Column": "column_cls",
}


def configure_engine(
    *,
    spark: Any = None,
    functions: Any = None,
    types: Any = None,
    analysis_exception: Any = None,
    **optional: Any,
) -> None:
    """Choose what `get_default_functions()` and `pipeline_builder.compat` give."""
    if is_sparkless(spark):
        _configured[:] = [_sparkless()]
    elif spark is not None:
        if not any(base.__module__.startswith("pyspark.") for base in type(spark).__mro__):
            raise ValueError(f"Unknown Spark session type: {type(spark).__qualname__}")
        _configured[:] = [_pyspark()]
    elif functions is None or types is None or analysis_exception is None:
        raise TypeError(
            "configure_engine() requires spark=, or functions=, types= and analysis_exception="
        )
    else:
        _configured[:] = [EngineConfig(functions, types, analysis_exception, **optional)]


def get_engine() -> EngineConfig:
    return _configured[0] if _configured else _pyspark()


def reset_engine_state() -> None:
    _configured.clear()


def get_default_functions() -> Any:
    return get_engine().functions


def functions_for(spark: Any) -> Any:
    """The mock and Spark each need their own columns, whichever was configured."""
    if is_sparkless(spark):
        return _sparkless().functions
    return _pyspark().functions if is_mock_spark() else get_default_functions()


def is_mock_spark() -> bool:
    return get_engine().engine_name == "mock"


def __getattr__(name: str) -> Any:
    if name not in _ATTRIBUTES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(get_engine(), _ATTRIBUTES[name]) or getattr(_pyspark(), _ATTRIBUTES[name])


def _pyspark() -> EngineConfig:
    with needs_extra("local' or 'spark"):
        return _imported("pyspark", "pyspark", classes="pyspark.sql", errors="pyspark.errors")


def _sparkless() -> EngineConfig:
    return _imported("mock", "sparkless", classes="sparkless", errors="sparkless.sql.utils")


def _imported(name: str, package: str, *, classes: str, errors: str) -> EngineConfig:
    """Read an engine from a package laid out like PySpark, but for the two modules named."""
    sql, functions = import_module(classes), import_module(f"{package}.sql.functions")
    return EngineConfig(
        functions=functions,
        types=import_module(f"{package}.sql.types"),
        analysis_exception=import_module(errors).AnalysisException,
        window=sql.Window,
        desc=functions.desc,
        engine_name=name,
        dataframe_cls=sql.DataFrame,
        spark_session_cls=sql.SparkSession,
        column_cls=sql.Column,
    )

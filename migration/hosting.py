"""Lend one Spark session to a script that expects to start and stop its own."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Mapping, MutableMapping
from contextlib import ExitStack, contextmanager
from importlib.machinery import ModuleSpec
from importlib.util import find_spec, module_from_spec
from typing import Any, NoReturn

from etlantic.sdk import Code, fault

# Settings that choose or size a session. Ours is running already.
_LAUNCH_SETTINGS = (
    "spark.app.",
    "spark.driver.",
    "spark.executor.",
    "spark.jars",
    "spark.master",
    "spark.remote",
    "spark.sql.catalog",
    "spark.sql.extensions",
    "spark.sql.warehouse.dir",
    "spark.ui.",
)
_NEEDS_JVM = "Use --engine spark."


@contextmanager
def hosted(spark: Any) -> Iterator[None]:
    """Within the block every session builder gives `spark`, and nothing stops it."""

    def get_session(builder: Any) -> Any:
        _configure(spark, builder._options)
        return spark

    with ExitStack() as stack:
        for builder in _builder_classes():
            for method in ("getOrCreate", "create"):
                stack.enter_context(_replaced(builder, method, get_session))
        stack.enter_context(entries(vars(spark), stop=_do_nothing))
        if "_jsparkSession" in vars(spark):
            stack.enter_context(entries(vars(spark.sparkContext), stop=_do_nothing))
        else:
            stack.enter_context(entries(vars(spark), sparkContext=_Context(spark)))
        if find_spec("delta") is None:
            stack.enter_context(entries(sys.modules, **_delta_modules()))
        yield


@contextmanager
def entries(mapping: MutableMapping[str, Any], /, **values: Any) -> Iterator[None]:
    """Set these keys for the length of the block."""
    before = {key: mapping[key] for key in values if key in mapping}
    mapping.update(values)
    try:
        yield
    finally:
        for key in values:
            mapping.pop(key, None)
        mapping.update(before)


@contextmanager
def _replaced(owner: type, name: str, value: object) -> Iterator[None]:
    original = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, original)


def _builder_classes() -> list[type]:
    modules = map(sys.modules.get, ("pyspark.sql.session", "pyspark.sql.connect.session"))
    return [module.SparkSession.Builder for module in modules if module]


def _configure(spark: Any, settings: Mapping[str, Any]) -> None:
    """Apply what a running session can take, such as its time zone, as Spark itself does."""
    from pyspark.errors import PySparkException

    for key, value in settings.items():
        if value is None or key.startswith(_LAUNCH_SETTINGS):
            continue
        try:
            spark.conf.set(key, value)
        except PySparkException:
            print(f"Warning: the running session cannot take the setting {key}.", file=sys.stderr)


def _do_nothing(*args: object, **kwargs: object) -> None:
    return None


class _Context:
    """As much of a SparkContext as a session without a JVM can honestly offer."""

    appName = "sparkforge"
    master = "local[*]"
    uiWebUrl = None
    defaultParallelism = os.cpu_count() or 1
    setLogLevel = setJobDescription = setJobGroup = stop = staticmethod(_do_nothing)

    def __init__(self, spark: Any) -> None:
        self._spark = spark

    @property
    def version(self) -> str:
        return str(self._spark.version)

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(name)
        raise fault(Code.NOT_AVAILABLE_HERE, f"sparkContext.{name} needs a JVM.", _NEEDS_JVM)


class _NeedsDelta(type):
    def __getattr__(cls, name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(name)
        message = f"{cls.__name__}.{name} needs delta-spark and a JVM."
        raise fault(Code.NOT_AVAILABLE_HERE, message, _NEEDS_JVM)


class DeltaTable(metaclass=_NeedsDelta):
    """Scripts often import this and never use it."""


def _delta_modules() -> dict[str, Any]:
    """Stand-ins for delta-spark, which the embedded session has no use for."""
    names = {
        "DeltaTable": DeltaTable,
        "configure_spark_with_delta_pip": lambda builder, extra_packages=None: builder,
    }
    package, tables, pip_utils = (
        module_from_spec(ModuleSpec(name, None, is_package=True))
        for name in ("delta", "delta.tables", "delta.pip_utils")
    )
    vars(package).update(tables=tables, pip_utils=pip_utils)
    for module in (package, tables, pip_utils):
        vars(module).update(names, __all__=list(names))
    return {module.__name__: module for module in (package, tables, pip_utils)}

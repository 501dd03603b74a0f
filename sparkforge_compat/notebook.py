"""The names that a notebook gets from a `%run` of SparkForge's pasted library."""

from __future__ import annotations

import warnings
from collections.abc import MutableMapping
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from sparkforge_compat.engine_config import configure_engine
from sparkforge_compat.import_names import install
from sparkforge_compat.modules import MODULES

_OTHER_NAMES = {
    "collections": "defaultdict deque",
    "contextlib": "contextmanager",
    "dataclasses": "dataclass field",
    "datetime": "datetime timedelta timezone",
    "enum": "Enum",
    "functools": "wraps",
    "pathlib": "Path",
    "typing": "Any Callable Dict Generator List Literal Optional Protocol Set Tuple Type "
    "TypedDict TypeVar Union cast",
    "pyspark.sql.functions": "col",
    "pyspark.sql.types": "BooleanType FloatType IntegerType StringType StructField StructType "
    "TimestampType",
}
_OTHER_MODULES = "json logging os sys time uuid"


def configure_engine_pyspark(spark: Any) -> None:
    configure_engine(spark=spark)


def define(namespace: MutableMapping[str, Any]) -> None:
    """Add the library's names to a notebook's `globals()`, and rebind none that it has."""
    install()
    names = _names()
    for name, value in names.items():
        namespace.setdefault(name, value)
    builder = namespace["PipelineBuilder"]
    if not (isinstance(builder, type) and issubclass(builder, names["PipelineBuilder"])):
        warnings.warn(
            "This notebook has another PipelineBuilder already, and keeps it. If that is "
            "SparkForge's, restart Python and run the notebook again.",
            stacklevel=2,
        )


def _names() -> dict[str, Any]:
    names: dict[str, Any] = {"configure_engine_pyspark": configure_engine_pyspark}
    mains = (name for name in MODULES if name.rpartition(".")[0] == "pipeline_builder")
    # Of two modules that have a name the later wins, so `WriteMode` is the writer's.
    for module in map(import_module, sorted(mains)):
        names |= {name: getattr(module, name) for name in module.__all__}
    del names["SystemError"]  # It would hide Python's own.
    for home, listed in _OTHER_NAMES.items():
        names |= {name: getattr(import_module(home), name) for name in listed.split()}
    names |= {name: import_module(name) for name in _OTHER_MODULES.split()}
    if find_spec("delta"):
        names["DeltaTable"] = import_module("delta.tables").DeltaTable
    return names

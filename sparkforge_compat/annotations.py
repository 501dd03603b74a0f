"""The names that SparkForge offers for type annotations."""

from __future__ import annotations

from typing import Any, Protocol, TypeAlias

ColumnRule: TypeAlias = Any


class FunctionsProtocol(Protocol):
    """A module such as `pyspark.sql.functions`."""

    def __getattr__(self, name: str) -> Any: ...

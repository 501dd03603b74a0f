"""Delta tables as ETLantic assets."""

from __future__ import annotations

from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any

from delta_plugin.names import TableName
from etlantic.sdk import (
    Code,
    DatasetBinding,
    Engine,
    Frame,
    Schema,
    Staging,
    Storage,
    Target,
    Version,
    WriteMode,
    fault,
)

if TYPE_CHECKING:
    from delta_plugin.spark.catalog import SparkCatalog


def catalog_of(session: Any) -> SparkCatalog:
    """The driver is chosen by the session, never by what happens to be installed."""
    from delta_plugin.spark.catalog import SparkCatalog  # Needs PySpark, which is an extra.

    own = vars(session).get("delta_catalog")
    return own if isinstance(own, SparkCatalog) else SparkCatalog(session)


def _catalog(engine: Engine) -> SparkCatalog:
    if engine.name != "pyspark":
        message = f"A table named in a Spark catalog needs the pyspark engine, not {engine.name}."
        raise fault(Code.UNSUITABLE_TARGET, message)
    return catalog_of(vars(engine)["session"])


class CatalogTable(Storage):
    """A Delta table by its name in the Spark session's catalog."""

    write_modes = frozenset({WriteMode.APPEND, WriteMode.REPLACE})
    keeps_state = True

    def __init__(self, name: str) -> None:
        self.name = TableName.parse(name)

    @property
    def binding(self) -> DatasetBinding:
        return DatasetBinding("table", str(self.name))

    def exists(self, engine: Engine) -> bool:
        return _catalog(engine).exists(self.name)

    def read(
        self, engine: Engine, version: Version | None = None, *, schema: Schema | None = None
    ) -> Frame:
        return _catalog(engine).read(self.name, None if version is None else int(version))

    def open(self, engine: Engine) -> Target:
        return _catalog(engine).open(self.name)


def catalog_table(url: str) -> CatalogTable:
    """The asset written as `table:schema.name`."""
    return CatalogTable(url.partition(":")[2].removeprefix("//"))


class CatalogStaging(Staging):
    """Fixes rows in a short-lived table of `schema`: serverless Spark allows no other way."""

    def __init__(self, schema: str) -> None:
        self.schema = TableName.parse(schema)

    def hold(self, engine: Engine, frame: Frame) -> AbstractContextManager[Frame]:
        return _catalog(engine).hold(self.schema, frame)

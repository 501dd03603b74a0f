"""Delta tables as ETLantic assets. Each driver loads on first use, since each is an extra."""

from __future__ import annotations

import os
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from delta_plugin import maintenance
from delta_plugin.layout import Layout
from delta_plugin.maintenance import Driver, Maintenance
from delta_plugin.names import TableName
from delta_plugin.target import DeltaTarget
from etlantic.sdk import (
    Code,
    DatasetBinding,
    Engine,
    Frame,
    Profile,
    Schema,
    Staging,
    Storage,
    Target,
    Version,
    WriteMode,
    arrow,
    fault,
    needs_extra,
    redact,
)

if TYPE_CHECKING:
    from delta_plugin.embedded.catalog import EmbeddedCatalog
    from delta_plugin.rs.appended import AppendedFiles
    from delta_plugin.rs.maintenance import RsDriver
    from delta_plugin.spark.catalog import SparkCatalog


def catalog_of(session: Any) -> SparkCatalog:
    """The driver is chosen by the session, never by what happens to be installed."""
    from delta_plugin.spark.catalog import SparkCatalog

    own = vars(session).get("delta_catalog")
    return own if isinstance(own, SparkCatalog) else SparkCatalog(session)


def _catalog(engine: Engine) -> SparkCatalog:
    if engine.name != "pyspark":
        message = f"A table named in a Spark catalog needs the pyspark engine, not {engine.name}."
        raise fault(Code.UNSUITABLE_TARGET, message, "Name it by its path, as delta://path.")
    return catalog_of(vars(engine)["session"])


def _embedded(engine: Engine) -> EmbeddedCatalog | None:
    return vars(vars(engine)["session"]).get("delta_catalog") if engine.name == "pyspark" else None


def _rs_driver(location: str, options: Mapping[str, str] | None = None) -> RsDriver:
    with needs_extra("delta"):
        from delta_plugin.rs.maintenance import RsDriver

    return RsDriver(location, options)


def _profile(engine: Any) -> Profile:
    if isinstance(engine, str):
        return Profile(engine=engine)
    return Profile(engine="pyspark", engine_options={"session": engine})


class _DeltaStorage(Storage):
    write_modes = frozenset(WriteMode)
    keeps_state = keeps_versions = has_change_feed = True
    layout: Layout

    def changes(self, engine: Engine, after: int, upto: int) -> Frame:
        return maintenance.changes(self, self._driver(engine), engine, after, upto)

    def open(self, engine: Engine) -> Target:
        target = self._target(engine)
        target.layout = self.layout
        return target

    @abstractmethod
    def _driver(self, engine: Engine) -> Driver: ...

    @abstractmethod
    def _target(self, engine: Engine) -> DeltaTarget: ...


class CatalogTable(_DeltaStorage):
    """A Delta table by its name in the Spark session's catalog."""

    def __init__(
        self,
        name: str,
        *,
        partition_by: Sequence[str] | None = None,
        cluster_by: Sequence[str] = (),
        table_properties: Mapping[str, object] | None = None,
    ) -> None:
        self.name = TableName.parse(name)
        self.layout = Layout.of(partition_by, cluster_by, table_properties)

    @property
    def binding(self) -> DatasetBinding:
        return DatasetBinding("table", str(self.name))

    def exists(self, engine: Engine) -> bool:
        return _catalog(engine).exists(self.name)

    def read(
        self, engine: Engine, version: Version | None = None, *, schema: Schema | None = None
    ) -> Frame:
        return _catalog(engine).read(self.name, None if version is None else int(version))

    def version(self, engine: Engine) -> int | None:
        from pyspark.errors import AnalysisException

        if catalog := _embedded(engine):
            table = catalog.find(self.name)
            is_delta = table and table.provider == "delta"
            return _rs_driver(table.location).table().version() if table and is_delta else None
        try:
            return self._spark_driver(engine).history(1)[0].version
        except AnalysisException:
            return None  # A view, another format or nothing at all: reading it will tell.

    def maintenance(self, session: Any) -> Maintenance:
        profile = _profile(session)
        return Maintenance(self, self._driver(profile.start_engine()), profile)

    def _driver(self, engine: Engine) -> Driver:
        if catalog := _embedded(engine):
            table = catalog.find(self.name)
            if table and table.provider == "delta":
                from delta_plugin.embedded.driver import EmbeddedDriver

                return EmbeddedDriver(catalog, table)
        elif self.exists(engine):
            return self._spark_driver(engine)
        raise fault(Code.MISSING_SOURCE, f"There is no Delta table {self.name}.")

    def _spark_driver(self, engine: Engine) -> Driver:
        from delta_plugin.spark.maintenance import SparkDriver

        return SparkDriver(_catalog(engine).session, self.name)

    def _target(self, engine: Engine) -> DeltaTarget:
        target = _catalog(engine).open(self.name)
        assert isinstance(target, DeltaTarget)
        return target


def catalog_table(url: str) -> CatalogTable:
    """The asset written as `table:schema.name`."""
    return CatalogTable(url.partition(":")[2].removeprefix("//"))


class DeltaTable(_DeltaStorage):
    """A Delta table by its path or URL, for any engine, through delta-rs."""

    def __init__(
        self,
        location: str | os.PathLike[str],
        *,
        storage_options: Mapping[str, str] | None = None,
        partition_by: Sequence[str] | None = None,
        cluster_by: Sequence[str] = (),
        table_properties: Mapping[str, object] | None = None,
    ) -> None:
        given = os.fspath(location).removeprefix("delta://")
        if not given or (
            "://" in given and given.endswith((".csv", ".json", ".jsonl", ".parquet"))
        ):
            message = f"'{redact(given)}' is not the folder of a Delta table."
            raise fault(Code.INVALID_ARGUMENT, message, "A single file must be on local disk.")
        self._label = redact(given)
        self._local = "://" not in given
        self.location = str(Path(given).expanduser().absolute()) if self._local else given
        self.layout = Layout.of(partition_by, cluster_by, table_properties)
        self._options = dict(storage_options or {})

    @property
    def binding(self) -> DatasetBinding:
        return DatasetBinding("delta", self._label)

    def exists(self, engine: Engine) -> bool:
        if self._local and not Path(self.location, "_delta_log").is_dir():
            return False
        return self._driver().exists()

    def read(
        self, engine: Engine, version: Version | None = None, *, schema: Schema | None = None
    ) -> Frame:
        table = self._driver().table(None if version is None else int(version))
        if self._local and (catalog := _embedded(engine)):
            reader = catalog.session.read.format("delta").option("versionAsOf", table.version())
            return reader.load(self.location)
        from delta_plugin.rs.rows import scan

        return scan(engine, table)

    def version(self, engine: Engine) -> int | None:
        return self._driver().table().version() if self.exists(engine) else None

    def identity(self, engine: Engine) -> str:
        return str(self._driver().table().metadata().id)

    def appended(self, engine: Engine, after: int, upto: int) -> Frame | None:
        from delta_plugin.rs import schemas

        if (files := self._appended_files(after, upto)) is None:
            return None
        types = schemas.of(self._driver().table(upto))

        def read(names: Sequence[str]) -> Any:
            wanted = {name: types[name] for name in names}
            return arrow.library().RecordBatchReader.from_batches(
                arrow.to_schema(wanted), files.read(wanted)
            )

        return engine.scan(read, types)

    def _appended_files(self, after: int, upto: int) -> AppendedFiles | None:
        from delta_plugin.rs.appended import AppendedFiles

        return AppendedFiles.since(self._driver().table(upto), after, self._options)

    def maintenance(self, engine: Any = "polars") -> Maintenance:
        """`engine`, a name or a Spark session, is that of the frames in `read` and `merge`."""
        return Maintenance(self, self._driver(), _profile(engine))

    def _driver(self, engine: Engine | None = None) -> RsDriver:
        return _rs_driver(self.location, self._options)

    def _target(self, engine: Engine) -> DeltaTarget:
        with needs_extra("delta"):
            from delta_plugin.rs.rows import receive
            from delta_plugin.rs.target import RsTarget

        catalog = _embedded(engine)
        take = catalog.receive if catalog else partial(receive, engine)
        return RsTarget(self._label, self.location, take, self._options)


class CatalogStaging(Staging):
    """Fixes rows in a short-lived table of `schema`: serverless Spark allows no other way."""

    def __init__(self, schema: str) -> None:
        self.schema = TableName.parse(schema)

    def hold(self, engine: Engine, frame: Frame) -> AbstractContextManager[Frame]:
        return _catalog(engine).hold(self.schema, frame)

"""A folder as a catalog, in Spark's own layout: `<schema>.db/<table>`."""

from __future__ import annotations

import json
import os
import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from delta_plugin.names import TableName, sql_string
from etlantic.sdk import Code, fault, needs_extra, write_atomically

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

DEFAULT_SCHEMA = TableName(("default",))
_LINK_SUFFIX = ".table.json"
_ASIDE_SUFFIX = ".replaced"
_LOG_ENTRY = re.compile(r"\d+\.(.+\.)?(json|parquet)")  # A killed writer leaves `0.json#1`.
_LINK_FORMAT = "etlantic.table-link/1"


@dataclass(frozen=True, slots=True)
class StoredTable:
    name: TableName
    provider: str
    location: str

    def register(self, session: Any) -> None:
        place = f"USING {self.provider} LOCATION {sql_string(self.location)}"
        session.sql(f"CREATE TABLE IF NOT EXISTS {self.name.sql} {place}")


class Warehouse:
    """A table stored elsewhere is remembered by a small link file in its schema's folder."""

    def __init__(self, root: str | os.PathLike[str]) -> None:
        self.root = Path(root).expanduser().resolve()
        try:
            self.root.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            message = f"{self.root} cannot be used as a warehouse folder: {error.strerror}."
            raise fault(Code.INVALID_ARGUMENT, message) from error

    def schema_folder(self, schema: TableName) -> Path:
        return self.root if schema == DEFAULT_SCHEMA else self.root / f"{schema}.db"

    def table_folder(self, name: TableName) -> Path:
        return self.schema_folder(name.parent) / name.last

    def schemas(self) -> list[TableName]:
        folders = sorted(path for path in self.root.glob("*.db") if path.is_dir())
        return [DEFAULT_SCHEMA, *(TableName(tuple(path.stem.split("."))) for path in folders)]

    def tables(self, schema: TableName) -> Iterator[StoredTable]:
        entries = self.schema_folder(schema).iterdir()
        names = (
            each.name.removesuffix(_LINK_SUFFIX).removesuffix(_ASIDE_SUFFIX) for each in entries
        )
        for name in sorted(set(names)):
            if "." not in name and (table := self.find(schema.child(name))):
                yield table

    def find(self, name: TableName) -> StoredTable | None:
        folder, link = self.table_folder(name), self._link(name)
        if link.is_file():
            saved = json.loads(link.read_bytes())
            if saved.get("format") != _LINK_FORMAT:
                message = f"{link} is not in the format '{_LINK_FORMAT}'."
                raise fault(Code.UNREADABLE_DOCUMENT, message)
            return StoredTable(name, saved["provider"], saved["location"])
        if not folder.exists() and self._aside(name).exists():
            folder = self._aside(name)  # It is being replaced, or the run doing so was killed.
        if (log := folder / "_delta_log").is_dir():
            committed = any(_LOG_ENTRY.fullmatch(path.name) for path in log.iterdir())
            return StoredTable(name, "delta", str(folder)) if committed else None
        # Our own data files can lie here before a first commit; they are no Parquet table.
        if name.last != "_staging" and any(folder.glob("**/*.parquet")):
            return StoredTable(name, "parquet", str(folder))
        return None

    def link(self, table: StoredTable) -> None:
        saved = {"format": _LINK_FORMAT, "provider": table.provider, "location": table.location}
        write_atomically(self._link(table.name), json.dumps(saved).encode())

    def replace(self, name: TableName, new: Path) -> None:
        """Put the folder `new` in a table's place. `find` gives one or the other throughout."""
        if (folder := self.table_folder(name)).exists():
            self.discard_replaced(name)
            folder.rename(self._aside(name))
        new.rename(folder)
        self._link(name).unlink(missing_ok=True)
        self.discard_replaced(name)

    def discard_replaced(self, name: TableName) -> None:
        if self._aside(name).exists():
            shutil.rmtree(self._aside(name))

    def forget(self, name: TableName) -> None:
        """Delete a managed table's files, or only the link to an external one."""
        self.discard_replaced(name)
        if self._link(name).exists():
            self._link(name).unlink()
        elif self.table_folder(name).is_dir():
            shutil.rmtree(self.table_folder(name))

    def attach(self, session: Any) -> None:
        """Make the tables here known to a Spark session whose catalog starts empty."""
        for schema in self.schemas():
            if len(schema.parts) == 1:
                session.sql(f"CREATE SCHEMA IF NOT EXISTS {schema.sql}")
                for table in self.tables(schema):
                    table.register(session)

    def _aside(self, name: TableName) -> Path:
        return self.schema_folder(name.parent) / f"{name.last}{_ASIDE_SUFFIX}"

    def _link(self, name: TableName) -> Path:
        return self.schema_folder(name.parent) / f"{name.last}{_LINK_SUFFIX}"


def embedded_session(warehouse: str | os.PathLike[str] = "warehouse") -> SparkSession:
    """A SparkSession that needs no JVM, whose tables are kept in the folder `warehouse`."""
    with needs_extra("local"):
        from delta_plugin.embedded.session import EmbeddedSession

    session: Any = EmbeddedSession.at(Warehouse(warehouse))
    return session  # type: ignore[no-any-return]

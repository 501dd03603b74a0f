"""A logbook in the warehouse folder. A few rows need no query engine, so Sail is not asked."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from delta_plugin.names import TableName
from delta_plugin.rs.logbook import RsLogbook
from etlantic.sdk import Code, Schema, fault

if TYPE_CHECKING:
    from delta_plugin.embedded.catalog import EmbeddedCatalog


class EmbeddedLogbook(RsLogbook):
    def __init__(self, catalog: EmbeddedCatalog, name: TableName) -> None:
        self._catalog = catalog
        self._name = name
        table = catalog.find(name)
        if table and table.provider != "delta":
            message = f"{name} is a {table.provider} table, and only Delta can be appended to."
            raise fault(Code.UNSUITABLE_TARGET, message)
        super().__init__(table.location if table else str(catalog.warehouse.table_folder(name)))

    def create(self, columns: Schema, partition_by: Sequence[str] = ()) -> None:
        self._catalog.create_schema(self._name.parent)
        super().create(columns, partition_by)
        self._catalog.find(self._name)

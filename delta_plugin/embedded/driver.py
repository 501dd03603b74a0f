"""Maintenance of a table that Sail's catalog knows."""

from __future__ import annotations

from delta_plugin.embedded.catalog import EmbeddedCatalog
from delta_plugin.rs.maintenance import RsDriver
from delta_plugin.warehouse import StoredTable


class EmbeddedDriver(RsDriver):
    def __init__(self, catalog: EmbeddedCatalog, table: StoredTable) -> None:
        super().__init__(table.location)
        self._catalog = catalog
        self._table = table

    def restore(self, version: int) -> None:
        super().restore(version)
        # Sail remembers the columns of a table that it made, and a restore may change them.
        self._catalog.unregister(self._table.name)
        self._catalog.register(self._table)

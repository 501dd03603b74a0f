"""Delta Lake storage for ETLantic, written through Spark or through delta-rs."""

from delta_plugin.history import DeltaHistory
from delta_plugin.logbook import Logbook, Newest
from delta_plugin.maintenance import Maintenance
from delta_plugin.names import TableName
from delta_plugin.storage import CatalogStaging, CatalogTable, DeltaTable, catalog_of
from delta_plugin.warehouse import Warehouse, embedded_session

__all__ = [
    "CatalogStaging",
    "CatalogTable",
    "DeltaHistory",
    "DeltaTable",
    "Logbook",
    "Maintenance",
    "Newest",
    "TableName",
    "Warehouse",
    "catalog_of",
    "embedded_session",
]

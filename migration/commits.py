"""Read what our runs did to a catalog's tables, from the tables' own commits."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from delta_plugin import CatalogTable, TableName
from delta_plugin.ledger import Entry, in_effect
from etlantic import Profile
from etlantic.sdk import Code, fault

_CHANGES_NOTHING = ("OPTIMIZE", "VACUUM", "COMPUTE STATS")


@dataclass(frozen=True)
class TableLog:
    name: TableName
    entries: list[Entry]
    """Newest first."""
    times: dict[int, datetime]
    emptyings: frozenset[int]
    """The versions that deleted every row."""

    @property
    def version(self) -> int:
        return self.entries[0].version

    @property
    def standing(self) -> list[Entry]:
        """The commits that no RESTORE has undone."""
        return list(in_effect(self.entries))

    def of_run(self, run_id: str) -> list[Entry]:
        return [each for each in self.entries if each.record and each.record.run_id == run_id]

    def changes_after(self, version: int) -> list[Entry]:
        later = (each for each in self.standing if each.version > version)
        return [each for each in later if not each.operation.startswith(_CHANGES_NOTHING)]


def current_version(spark: Any, name: TableName) -> int | None:
    """None for anything but a Delta table."""
    engine = Profile(engine="pyspark", engine_options={"session": spark}).start_engine()
    return CatalogTable(name.sql).version(engine)


def table_logs(spark: Any, schemas: Sequence[str] = ()) -> Iterator[TableLog]:
    """Of each Delta table in these schemas; by default, in all of the current catalog's."""
    for schema in schemas or [each.name for each in spark.catalog.listDatabases()]:
        parent = TableName.parse(schema)
        if not spark.catalog.databaseExists(str(parent)):
            raise fault(Code.INVALID_ARGUMENT, f"There is no schema {schema}.")
        listed = spark.sql(f"SHOW TABLES IN {parent.sql}").collect()
        for name in sorted(row.tableName for row in listed if not row.isTemporary):
            if current_version(spark, table := parent.child(name)) is not None:
                yield _log(spark, table)


def _log(spark: Any, name: TableName) -> TableLog:
    commits = CatalogTable(name.sql).maintenance(spark).history()
    entries = [
        Entry.of(
            {
                "version": commit.version,
                "operation": commit.operation,
                "operationParameters": commit.parameters,
                "operationMetrics": commit.metrics,
                "userMetadata": commit.user_metadata,
            }
        )
        for commit in commits
    ]
    emptyings = frozenset(
        commit.version
        for commit in commits
        if commit.operation == "DELETE"
        and commit.parameters.get("predicate", "").strip('[]"').lower() in ("", "true")
    )
    return TableLog(name, entries, {each.version: each.timestamp for each in commits}, emptyings)

"""Make SQL text find tables as Spark does, and make its effect outlive the process."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial
from typing import Any

from delta_plugin.embedded.catalog import ZONED_CATALOG, EmbeddedCatalog
from delta_plugin.embedded.frames import holds_instants
from delta_plugin.embedded.maintenance import answer_maintenance
from delta_plugin.embedded.queries import NAME_PART, respell_tables
from delta_plugin.embedded.statistics import correct_last_commit
from delta_plugin.names import TableName, quote, sql_string
from etlantic import DiagnosticError

_LEAD = r"(?: \s | --[^\n]*\n | /\*.*?\*/ )*+"
_STATEMENT = re.compile(
    rf"""(?isx) {_LEAD}
    (?P<verb> CREATE (?:\s+OR\s+REPLACE)? (?:\s+EXTERNAL)? | REPLACE | DROP ) \s+
    (?P<kind> TABLE | SCHEMA | DATABASE | NAMESPACE ) \s+
    (?P<guard> IF \s+ (?:NOT\s+)? EXISTS \s+ )?
    (?P<name> {NAME_PART} (?:\.{NAME_PART})* ) (?![\w`.])"""
)
_WRITE = re.compile(
    rf"""(?isx) {_LEAD}
    (?: (?: WITH \b .*? \) \s* )?
        (?: INSERT \s+ (?:INTO|OVERWRITE) (?:\s+TABLE)? (?!\s+(?:LOCAL|DIRECTORY)\s)
          | MERGE \s+ (?:WITH\s+SCHEMA\s+EVOLUTION\s+)? INTO | UPDATE | DELETE \s+ FROM )
      | (?: CREATE (?:\s+OR\s+REPLACE)? | REPLACE ) \s+ TABLE (?:\s+IF\s+NOT\s+EXISTS)? )
    \s+ (?P<name> {NAME_PART} (?:\.{NAME_PART})* )"""
)
_SCHEMA_USE = re.compile(
    rf"""(?ix) \s* (?: (?P<use> USE (?:\s+(?:SCHEMA|DATABASE|NAMESPACE))? )
    | SHOW \s+ (?:TABLES|VIEWS) \s+ (?:IN|FROM) )
    \s+ (?!CATALOG\s) (?P<name> {NAME_PART} (?:\.{NAME_PART})* )"""
)
_LOCATION = re.compile(r"(?i)(?<=\bLOCATION\s)\s*'([^'\\]*)'")


def run_statement(catalog: EmbeddedCatalog, text: str, execute: Callable[[str], Any]) -> Any:
    """Run `text`, and mirror what it creates or drops in the warehouse folder."""
    if (answer := answer_maintenance(catalog.session, text)) is not None:
        return answer
    if named := _SCHEMA_USE.match(text):
        verb = "USE SCHEMA " if named["use"] else text[: named.start("name")]
        return execute(verb + TableName.parse(named["name"]).sql + text[named.end() :])
    text = respell_tables(text, partial(_spelling, catalog))
    found = _STATEMENT.match(text)
    if found is None or found["name"].upper() == "IDENTIFIER":
        result = execute(text)
    else:
        result = _create_or_drop(catalog, text, found, execute)
    if written := _WRITE.match(text):
        by_path = re.fullmatch(r"(?i)delta\.`(.+)`", written["name"])
        if by_path:
            correct_last_commit(by_path[1])
        elif written["name"].upper() != "IDENTIFIER":
            correct_table(catalog, TableName.parse(written["name"]))
    return result


def correct_table(catalog: EmbeddedCatalog, name: TableName) -> None:
    if table := catalog.find(name):
        correct_last_commit(table.location)


def _create_or_drop(
    catalog: EmbeddedCatalog, text: str, found: re.Match[str], execute: Callable[[str], Any]
) -> Any:
    name = TableName.parse(found["name"])
    drops, table = found["verb"].upper() == "DROP", found["kind"].upper() == "TABLE"
    # Sail's catalog is case-sensitive, and Spark's is not.
    text = text[: found.start("name")] + name.sql + text[found.end("name") :]
    if table:
        catalog.find(name)
        text = _LOCATION.sub(lambda at: sql_string(catalog.paths.for_sail(at[1])), text, count=1)
    elif not drops and not catalog.has_schema(name):
        catalog.create_schema(name)
        return execute(f"CREATE SCHEMA IF NOT EXISTS {name.sql}")
    result = execute(text)
    if table:
        (catalog.dropped_table if drops else catalog.adopt)(name)
    elif drops:
        catalog.dropped_schema(name)
    return result


def _spelling(catalog: EmbeddedCatalog, written: str, reads: bool) -> str:
    try:
        table = catalog.find(TableName.parse(written))
    except DiagnosticError:
        return written  # Not a catalog name: a path, as in delta.`/data/events`.
    if table is None:
        return written
    if not reads or catalog.session.conf.get("spark.sql.session.timeZone") in ("UTC", "Etc/UTC"):
        return table.name.sql
    fields = catalog.sql(f"SELECT * FROM {table.name.sql}").schema
    if not any(map(holds_instants, fields)):
        return table.name.sql
    # The same cure as `in_session_zone`, in a view that has the table's own name.
    columns = ", ".join(
        f"CAST({quote(field.name)} AS TIMESTAMP) AS {quote(field.name)}"
        if field.dataType.typeName() == "timestamp"
        else quote(field.name)
        for field in fields
    )
    view = TableName((ZONED_CATALOG, *table.name.parts))
    catalog.sql(f"CREATE SCHEMA IF NOT EXISTS {view.parent.sql}")
    catalog.sql(f"CREATE OR REPLACE VIEW {view.sql} AS SELECT {columns} FROM {table.name.sql}")
    return view.sql

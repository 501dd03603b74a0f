"""The SQL statements whose effect must outlive the process."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from delta_plugin.embedded.catalog import EmbeddedCatalog
from delta_plugin.names import TableName

_PART = r"(?:`(?:[^`]|``)+`|\w+)"
_STATEMENT = re.compile(
    rf"""(?isx) (?: \s | --[^\n]*\n | /\*.*?\*/ )*+
    (?P<verb> CREATE (?:\s+OR\s+REPLACE)? (?:\s+EXTERNAL)? | REPLACE | DROP ) \s+
    (?P<kind> TABLE | SCHEMA | DATABASE | NAMESPACE ) \s+
    (?P<guard> IF \s+ (?:NOT\s+)? EXISTS \s+ )?
    (?P<name> {_PART} (?:\.{_PART})* ) (?![\w`.])"""
)


def run_statement(catalog: EmbeddedCatalog, text: str, execute: Callable[[str], Any]) -> Any:
    """Run `text`, and mirror what it creates or drops in the warehouse folder."""
    found = _STATEMENT.match(text)
    if found is None or found["name"].upper() == "IDENTIFIER":
        return execute(text)
    name = TableName.parse(found["name"])
    drops, table = found["verb"].upper() == "DROP", found["kind"].upper() == "TABLE"
    # Sail's catalog is case-sensitive, and Spark's is not.
    text = text[: found.start("name")] + name.sql + text[found.end("name") :]
    if table:
        catalog.find(name)
    elif not drops and not catalog.has_schema(name):
        catalog.create_schema(name)
        return execute(f"CREATE SCHEMA IF NOT EXISTS {name.sql}")
    result = execute(text)
    if table:
        (catalog.dropped_table if drops else catalog.adopt)(name)
    elif drops:
        catalog.dropped_schema(name)
    return result

"""Delta's own SQL statements, which Sail lacks. Their results have Spark's column names."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

import pyarrow as pa

from delta_plugin.maintenance import Maintenance
from delta_plugin.spark.maintenance import RETENTION_CHECK
from delta_plugin.storage import CatalogTable, DeltaTable
from etlantic import sdk
from etlantic.sdk import Code, Schema, fault, load_plugin

_PART = r"(?:`(?:[^`]|``)+`|\w+)"
_STATEMENT = re.compile(
    rf"""(?isx) (?: \s | --[^\n]*\n | /\*.*?\*/ )*+
    (?: DESC(?:RIBE)? \s+ (?P<noun> HISTORY | DETAIL )
      | (?P<verb> OPTIMIZE | VACUUM | RESTORE ) (?:\s+TABLE)? )
    \s+ (?: delta\.`(?P<path>[^`]*/[^`]*)` | '(?P<text>[^']+)'
      | (?P<name> {_PART} (?:\.{_PART})* ) )
    (?P<rest> .*? ) [\s;]*"""
)
_EQUALS = rf"({_PART})\s*=\s*(?:'([^'\\]*)'|([\w.-]+))"
_TEXTS = "map<string,string>"


def answer_maintenance(session: Any, text: str) -> Any | None:
    """The result of `text`, or None if it is some other statement."""
    if (found := _STATEMENT.fullmatch(text)) is None:
        return None
    kind = (found["noun"] or found["verb"]).upper()
    answer, pattern, usage = _KINDS[kind]
    if (clauses := re.fullmatch(pattern, found["rest"], re.IGNORECASE | re.DOTALL)) is None:
        message = f"The embedded session cannot read '{found['rest'].strip()}' in {kind}."
        raise fault(Code.MAINTENANCE_REFUSED, message, f"After the table, it takes {usage}.")
    table = (
        CatalogTable(found["name"]) if found["name"] else DeltaTable(found["path"] or found["text"])
    )
    rows = answer(table.maintenance(session), clauses, session)
    return load_plugin("engines", "pyspark")(session).from_arrow(rows)


def _history(table: Maintenance, clauses: re.Match[str], session: Any) -> pa.Table:
    columns = {
        "version": "bigint",
        "timestamp": "timestamp",
        "operation": "string",
        "operationParameters": _TEXTS,
        "operationMetrics": _TEXTS,
        "userMetadata": "string",
    }
    commits = table.history(int(clauses[1]) if clauses[1] else None)
    return _table(
        columns,
        (
            (c.version, c.timestamp, c.operation, c.parameters, c.metrics, c.user_metadata)
            for c in commits
        ),
    )


def _detail(table: Maintenance, clauses: re.Match[str], session: Any) -> pa.Table:
    detail = table.detail()
    return _row(
        format=("string", "delta"),
        id=("string", detail.id),
        location=("string", detail.location),
        lastModified=("timestamp", table.history(1)[0].timestamp),
        partitionColumns=("array<string>", detail.partition_by),
        clusteringColumns=("array<string>", detail.cluster_by),
        numFiles=("bigint", detail.files),
        sizeInBytes=("bigint", detail.bytes),
        properties=(_TEXTS, detail.properties),
    )


def _optimize(table: Maintenance, clauses: re.Match[str], session: Any) -> pa.Table:
    tests = re.findall(_EQUALS, clauses["where"] or "")
    done = table.optimize(
        [_unquoted(name) for name in re.findall(_PART, clauses["order"] or "")],
        partition={_unquoted(name): text or bare for name, text, bare in tests},
    )
    return _row(
        path=("string", table.detail().location),
        metrics=(
            "struct<numFilesAdded:bigint,numFilesRemoved:bigint>",
            (done.files_added, done.files_removed),
        ),
    )


def _vacuum(table: Maintenance, clauses: re.Match[str], session: Any) -> pa.Table:
    force = str(session.conf.get(RETENTION_CHECK, "true")).lower() == "false"
    hours, dry_run = int(clauses[1]) if clauses[1] else None, bool(clauses[2])
    files = table.vacuum(hours, dry_run=dry_run, force=force)
    root = table.detail().location.rstrip("/")
    return _table(
        {"path": "string"}, [[f"{root}/{file}"] for file in files] if dry_run else [[root]]
    )


def _restore(table: Maintenance, clauses: re.Match[str], session: Any) -> pa.Table:
    if clauses[1]:
        table.restore(int(clauses[1]))
    else:
        moment = datetime.fromisoformat(clauses[2])
        zone = moment.tzinfo or ZoneInfo(session.conf.get("spark.sql.session.timeZone"))
        table.restore(timestamp=moment.replace(tzinfo=zone))
    detail = table.detail()
    return _row(
        table_size_after_restore=("bigint", detail.bytes),
        num_of_files_after_restore=("bigint", detail.files),
    )


def _unquoted(name: str) -> str:
    return name[1:-1].replace("``", "`") if name.startswith("`") else name


def _row(**cells: tuple[str, object]) -> pa.Table:
    columns = {name: type_ for name, (type_, _) in cells.items()}
    return _table(columns, [[value for _, value in cells.values()]])


def _table(columns: Schema, rows: Iterable[Sequence[object]]) -> pa.Table:
    named = [dict(zip(columns, row, strict=True)) for row in rows]
    return pa.Table.from_pylist(named, sdk.arrow.to_schema(columns))


_KINDS: dict[str, tuple[Callable[[Maintenance, re.Match[str], Any], pa.Table], str, str]] = {
    "HISTORY": (_history, r"(?:\s+LIMIT\s+(\d+))?", "[LIMIT n]"),
    "DETAIL": (_detail, "", "nothing"),
    "OPTIMIZE": (
        _optimize,
        rf"(?:\s+WHERE\s+(?P<where>{_EQUALS}(?:\s+AND\s+{_EQUALS})*))?"
        rf"(?:\s+ZORDER\s+BY\s*\(?\s*(?P<order>{_PART}(?:\s*,\s*{_PART})*)\s*\)?)?",
        "[WHERE column = value [AND ...]] [ZORDER BY (columns)]",
    ),
    "VACUUM": (
        _vacuum,
        r"(?:\s+FULL)?(?:\s+RETAIN\s+(\d+)\s+HOURS)?(\s+DRY\s+RUN)?",
        "[RETAIN n HOURS] [DRY RUN]",
    ),
    "RESTORE": (
        _restore,
        r"\s+(?:TO\s+)?(?:VERSION\s+AS\s+OF\s+(\d+)|TIMESTAMP\s+AS\s+OF\s+'(\d{4}-[\d\s:.TZ+-]+)')",
        "TO VERSION AS OF n, or TO TIMESTAMP AS OF '2024-01-31 12:00:00'",
    ),
}

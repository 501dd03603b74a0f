"""`status`, `history` and `undo`. They need nothing but the tables."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from delta_plugin import CatalogTable, TableName, catalog_of
from delta_plugin.ledger import Entry
from etlantic import Diagnostic, DiagnosticError
from etlantic.sdk import Code, fault
from migration.commits import TableLog, current_version, table_logs

_SHORTEST_ID = 6


@dataclass(frozen=True, kw_only=True)
class Write:
    table: str
    version: int
    mode: str
    rows: int | None
    rejected: int
    undone: bool


@dataclass(frozen=True, kw_only=True)
class PastRun:
    run_id: str
    started_at: datetime
    complete: bool
    """Its last commit vouches that every other step had succeeded."""
    writes: tuple[Write, ...]


@dataclass(frozen=True, kw_only=True)
class TableStatus:
    table: str
    version: int
    run_id: str | None
    """The last run whose rows still stand."""
    written_at: datetime | None
    watermark: str | None
    changed_since: bool


@dataclass(frozen=True, kw_only=True)
class Reversal:
    table: str
    version: int
    restores: int | None
    """None if the run made the table. It is then emptied, and keeps its history."""
    rows_now: int
    rows_after: int
    statement: str | None
    """None if there is nothing left to do."""


def history(spark: Any, schemas: Sequence[str] = (), *, limit: int = 20) -> list[PastRun]:
    """The latest runs, newest first. A run that committed nothing leaves no trace."""
    commits: dict[str, list[tuple[TableLog, Entry]]] = defaultdict(list)
    for log in table_logs(spark, schemas):
        for entry in _ours(log.entries):
            assert entry.record
            commits[entry.record.run_id].append((log, entry))
    runs = (_past_run(run_id, found) for run_id, found in commits.items())
    return sorted(runs, key=lambda run: run.started_at, reverse=True)[:limit]


def status(spark: Any, schemas: Sequence[str] = ()) -> list[TableStatus]:
    """Each table that a run of ours has written."""
    return [_status(log) for log in table_logs(spark, schemas) if _ours(log.entries)]


def undo(
    spark: Any, run_id: str, schemas: Sequence[str] = (), *, dry_run: bool = False
) -> list[Reversal]:
    """Return each table that the run wrote, and its state, to the version before.

    The start of an id will do. Every table is checked before any is changed. Calling it again
    finishes an undo that was interrupted.
    """
    logs = list(table_logs(spark, schemas))
    run_id = _whole_id(run_id, logs)
    written = [log for log in logs if log.of_run(run_id)]
    written.sort(key=lambda log: log.times[log.of_run(run_id)[0].version], reverse=True)
    obstacles = [text for log in written if (text := _obstacle(spark, log, run_id))]
    obstacles += _remade(logs, written, run_id)
    if obstacles and not all(_is_undone(log, run_id) for log in written):
        hint = "Nothing was changed. Undo any later run first."
        raise DiagnosticError(
            *(Diagnostic(Code.CANNOT_UNDO, text, hint=hint) for text in obstacles)
        )
    reversals = [_reversal(spark, log, run_id) for log in written]
    for reversal in () if dry_run else reversals:
        _apply(spark, reversal)
    return reversals


def _ours(entries: Sequence[Entry]) -> list[Entry]:
    """A log table's commits are no run's, and a log should outlive an undo."""
    return [each for each in entries if each.record and each.record.run_id != each.record.attempt]


def _past_run(run_id: str, commits: list[tuple[TableLog, Entry]]) -> PastRun:
    commits.sort(key=lambda pair: pair[0].times[pair[1].version])
    records = [entry.record for _, entry in commits if entry.record]
    writes = (
        Write(
            table=str(log.name),
            version=entry.version,
            mode="merge"
            if entry.operation == "MERGE"
            else "append"
            if entry.appends
            else "replace",
            rows=entry.rows,
            rejected=record.rejected,
            undone=entry not in log.standing or _was_emptied(log, entry),
        )
        for (log, entry), record in zip(commits, records, strict=True)
    )
    return PastRun(
        run_id=run_id,
        started_at=records[0].run_started_at,
        complete=any(record.completes_run for record in records),
        writes=tuple(writes),
    )


def _status(log: TableLog) -> TableStatus:
    last = next((each for each in _ours(log.standing) if not _was_emptied(log, each)), None)
    record = last.record if last else None
    bound = record.watermark.bound if record and record.watermark else None
    return TableStatus(
        table=str(log.name),
        version=log.version,
        run_id=record.run_id if record else None,
        written_at=log.times[last.version] if last else None,
        watermark=bound.text if bound else None,
        changed_since=bool(last and log.changes_after(last.version)),
    )


def _whole_id(start: str, logs: Sequence[TableLog]) -> str:
    known = {each.record.run_id for log in logs for each in _ours(log.entries) if each.record}
    start = start.strip().lower()
    fitting = sorted(
        each for each in known if len(start) >= _SHORTEST_ID and each.startswith(start)
    )
    if start in known or len(fitting) == 1:
        return start if start in known else fitting[0]
    found = f"fits the runs {', '.join(fitting)}" if fitting else "is in no table's commits"
    hint = f"`sparkforge history` lists the runs. Give at least {_SHORTEST_ID} characters."
    raise fault(Code.UNKNOWN_RUN, f"The run id '{start}' {found}.", hint)


def _was_emptied(log: TableLog, entry: Entry) -> bool:
    """Whether `entry` made the table, and the next change was one like our undo's."""
    later = log.changes_after(entry.version)
    return entry.version == 0 and bool(later) and later[-1].version in log.emptyings


def _is_undone(log: TableLog, run_id: str) -> bool:
    own = log.of_run(run_id)
    return not set(map(id, own)) & set(map(id, log.standing)) or _was_emptied(log, own[-1])


def _obstacle(spark: Any, log: TableLog, run_id: str) -> str | None:
    own, undone = log.of_run(run_id), _is_undone(log, run_id)
    before = own[-1].version - 1
    others = [each for each in log.changes_after(before) if each not in own]
    if others and not (undone and others[0].version in log.emptyings):
        by = f"run {others[0].record.run_id}" if others[0].record else "another writer"
        return f"{log.name} has been changed since by {by}, in version {others[0].version}."
    if undone:
        return None
    if (record := own[-1].record) and record.replaced_format:
        return f"{log.name} was a {record.replaced_format} table, so it has no earlier version."
    if before >= 0 and not (before in log.times and _is_readable(spark, log, before)):
        return f"Version {before} of {log.name} has expired, or its files have been vacuumed."
    return None


def _remade(logs: Sequence[TableLog], written: Sequence[TableLog], run_id: str) -> list[str]:
    """SparkForge drops a table to overwrite it, and the run's commit goes with the old log."""
    first = written[-1].of_run(run_id)[-1]
    assert first.record
    assets = {
        tuple(asset.replace("`", "").lower().split("."))[-2:] for asset in first.record.assets
    }
    return [
        f"{log.name} has been made anew since, so the run's version of it is gone."
        for log in logs
        if log.name.parts[-2:] in assets
        and not log.of_run(run_id)
        and 0 in log.times
        and log.times[0] >= written[-1].times[first.version]
        and log.version not in log.emptyings
    ]


def _is_readable(spark: Any, log: TableLog, version: int) -> bool:
    if not any(e.operation.startswith("VACUUM") for e in log.entries if e.version > version):
        return True
    try:
        # A plain count would be answered from the log, without opening the files.
        catalog_of(spark).read(log.name, version).where("rand() < 2").count()
    except Exception as error:
        if not any(word in str(error).lower() for word in ("not found", "not exist", "no such")):
            raise
        return False
    return True


def _reversal(spark: Any, log: TableLog, run_id: str) -> Reversal:
    before = log.of_run(run_id)[-1].version - 1
    catalog, done = catalog_of(spark), _is_undone(log, run_id)
    now = after = catalog.read(log.name, log.version).count()
    statement = None
    if not done and before >= 0:
        after = catalog.read(log.name, before).count()
        statement = f"RESTORE TABLE {log.name.sql} TO VERSION AS OF {before}"
    elif not done and now:
        after, statement = 0, f"DELETE FROM {log.name.sql}"
    return Reversal(
        table=str(log.name),
        version=log.version,
        restores=before if before >= 0 else None,
        rows_now=now,
        rows_after=after,
        statement=statement,
    )


def _apply(spark: Any, reversal: Reversal) -> None:
    if reversal.statement is None:
        return
    name = TableName.parse(reversal.table)
    if current_version(spark, name) != reversal.version:
        message = f"{name} was changed during this undo, so it was left alone."
        raise fault(Code.CANNOT_UNDO, message, "Run the undo again to see where it stands.")
    if reversal.restores is None:
        spark.sql(reversal.statement).collect()
    else:
        CatalogTable(name.sql).maintenance(spark).restore(reversal.restores)

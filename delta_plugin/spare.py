"""A copy of the newest record, for a sink whose bound is nowhere else once the log has expired.

A stale copy is safe: its sequence number is taken, so a write that starts from it cannot land.
"""

from __future__ import annotations

from datetime import UTC, datetime

from delta_plugin.ledger import Entry
from delta_plugin.logbook import Logbook, Newest
from etlantic.sdk import Record

NAME = "_etlantic_state"
_COLUMNS = {"table_id": "string", "version": "bigint", "saved_at": "timestamp", "record": "string"}


def is_needed(record: Record) -> bool:
    state = record.watermark
    return bool(state and state.bound and state.stored is None and state.earlier is None)


def save(book: Logbook, table_id: str, version: int, record: Record) -> None:
    values = (table_id, version, datetime.now(UTC), record.to_json())
    book.ensure(_COLUMNS)
    book.append([dict(zip(_COLUMNS, values, strict=True))], _COLUMNS)


def load(book: Logbook, table_id: str) -> Entry | None:
    """Stands in for the commit that the log no longer holds."""
    if book.columns() is None:
        return None
    rows = book.read(Newest("saved_at", {"table_id": table_id}, limit=1))
    return (
        Entry(rows[0]["version"], "WRITE", True, Record.parse(rows[0]["record"])) if rows else None
    )

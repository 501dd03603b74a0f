"""The value below which no transaction can still commit a row.

`now()` is a transaction's start and a serial is drawn before the commit, so under concurrent
writers rows keep appearing below the highest value that is visible.
"""

from __future__ import annotations

import re
import time
from datetime import timedelta

from etlantic.sdk import Code, FailureKind, fault, schema
from etlantic.storage.postgres.columns import Column
from etlantic.storage.postgres.connection import Session, text

Lag = timedelta | int | None

LOCK_WAIT = 60.0
_OR_LAG = "or pass lag= to stay a fixed way behind, which is safe only if no transaction is longer"
_THIS_DATABASE = "(SELECT oid FROM pg_database WHERE datname = current_database())"


def horizon(session: Session, table: str, column: Column, lag: Lag) -> str | None:
    """As text of the column's type. The read must be a later statement. None: no rows yet."""
    temporal = column.neutral in schema.TEMPORAL
    if not temporal and column.neutral not in schema.INTEGERS:
        message = (
            f"'{column.name}' is {column.declared}, so there is no telling when it has settled."
        )
        raise fault(Code.WATERMARK_UNUSABLE, message, "Use a timestamp, date or serial column.")
    if lag is not None and (temporal != isinstance(lag, timedelta) or lag < lag * 0):  # type: ignore[operator]
        wanted = "a timedelta" if temporal else "a number of ids"
        raise fault(
            Code.INVALID_ARGUMENT, f"For '{column.name}', lag must be {wanted}, zero or more."
        )
    if lag is None:
        _require_sight(session, table, column, temporal)
    if temporal:
        return _before_open_transactions(
            session, column, lag if isinstance(lag, timedelta) else None
        )
    highest = session.value(f"SELECT max({column.sql})::bigint FROM {table}")
    if lag is None:
        _outwait_writers(session, table)
    return None if highest is None else str(highest + 1 - (lag if isinstance(lag, int) else 0))


def _require_sight(session: Session, table: str, column: Column, temporal: bool) -> None:
    facts = session.row(f"""
        SELECT pg_is_in_recovery() AS replica, current_user::text AS role,
            pg_has_role('pg_read_all_stats', 'USAGE') AS sees_all,
            current_setting('track_activities')::bool AS tracked,
            EXISTS (SELECT FROM pg_prepared_xacts WHERE database = current_database()) AS prepared,
            (SELECT relkind::text FROM pg_class WHERE oid = {text(table)}::regclass) AS kind,
            (SELECT seqcache FROM pg_sequence
             WHERE seqrelid = pg_get_serial_sequence({text(table)}, {text(column.name)})::regclass
            ) AS cache""")
    obstacles = [
        (
            facts["replica"],
            "a replica cannot see the primary's open transactions",
            "Read the primary",
        ),
        (facts["kind"] == "f", "a foreign table's writers cannot be seen", "Read its own server"),
        (facts["prepared"], "a prepared transaction is open", "Run again once it has ended"),
        (temporal and not facts["tracked"], "track_activities is off", "Turn it on"),
        (
            temporal and not facts["sees_all"],
            f"'{facts['role']}' cannot see other roles' open transactions",
            f'Run GRANT pg_read_all_stats TO "{facts["role"]}"',
        ),
        (
            not temporal and facts["kind"] == "v",
            "a view's writers cannot be seen",
            "Read its table",
        ),
        (
            not temporal and (facts["cache"] or 1) > 1,
            "its sequence caches ids",
            "Set CACHE 1 on it",
        ),
    ]
    for blocked, why, fix in obstacles:
        if blocked:
            message = f"Rows of {table} that commit late could be lost: {why}."
            raise fault(Code.NO_GUARANTEE, message, f"{fix}, {_OR_LAG}.")


def _before_open_transactions(session: Session, column: Column, lag: timedelta | None) -> str:
    oldest = """least(now(), (SELECT min(xact_start) FROM pg_stat_activity
        WHERE datname = current_database() AND backend_type <> 'autovacuum worker'))"""
    moment = oldest if lag is None else f"now() - {lag.total_seconds()} * interval '1 second'"
    # A wall clock is about to repeat an hour if, two hours on, it will show only one more.
    local = "least(at::timestamp, (at + interval '2 hours')::timestamp - interval '2 hours')"
    value = {"timestamp": "at", "timestamp_ntz": local, "date": f"{local}::date"}[column.neutral]
    if re.search(r"\([0-5]\)", column.declared):  # Such a column rounds what it is given.
        value = f"date_trunc('second', {value})"
    return str(session.value(f"SELECT ({value})::text FROM (SELECT {moment} AS at) AS moment"))


def _outwait_writers(session: Session, table: str) -> None:
    """Whoever drew an id up to the highest holds this lock until their transaction ends."""
    holders = f"""
        SELECT virtualtransaction AS id, pid FROM pg_locks
        WHERE mode = 'RowExclusiveLock' AND database = {_THIS_DATABASE} AND (
            relation = {text(table)}::regclass
            OR relation IN (SELECT relid FROM pg_partition_tree({text(table)}))
            OR relation IN (SELECT relid FROM pg_partition_ancestors({text(table)})))"""
    waiting = {row["id"]: row["pid"] for row in session.rows(holders)}
    deadline = time.monotonic() + LOCK_WAIT
    while waiting:
        if time.monotonic() > deadline:
            message = (
                f"Processes {sorted(waiting.values())} have been writing {table} for too long."
            )
            hint = "Run again once their transactions have ended."
            raise fault(Code.NO_GUARANTEE, message, hint, FailureKind.TRANSIENT)
        time.sleep(0.01)
        waiting = {row["id"]: row["pid"] for row in session.rows(holders) if row["id"] in waiting}

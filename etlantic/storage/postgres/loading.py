"""Put rows into a table, inside the caller's transaction."""

from __future__ import annotations

from collections.abc import Mapping

import pyarrow as pa
from adbc_driver_manager import Error

from etlantic.sdk import Code, Schema, WriteIntent, WriteMode, arrow, did_you_mean, fault
from etlantic.storage.postgres.columns import Column, declare, read_columns
from etlantic.storage.postgres.connection import Session, name

_STAGE = "_etlantic_incoming"
_OUT_OF_RANGE = "22003"


class Loader:
    def __init__(self, session: Session, parts: tuple[str, str], intent: WriteIntent) -> None:
        self._session = session
        self._parts = parts
        self._table = ".".join(map(name, parts))
        self._intent = intent

    def load(self, rows: pa.RecordBatchReader) -> int:
        schema, intent, run = arrow.from_schema(rows.schema), self._intent, self._session.run
        types = {column: declare(column, type_) for column, type_ in schema.items()}
        stored = self._fitting({n: t for n, t in types.items() if n != intent.delete_when})
        if intent.mode is WriteMode.REPLACE:
            run(f"DELETE FROM {self._table}")  # TRUNCATE would show readers an empty table.
        if intent.mode is not WriteMode.MERGE and all(
            types[n] == c.declared for n, c in stored.items()
        ):
            return self._ingest(rows, *self._parts)
        # The driver sends bytes without looking at the target's types, so a cast needs a stage.
        run(f"CREATE TEMP TABLE {_STAGE} ({_definitions(types)}) ON COMMIT DROP")
        self._ingest(rows, "pg_temp", _STAGE)
        self._refuse_loss(schema, types, stored)
        values = {column.sql: f"s.{column.sql}::{column.plain}" for column in stored.values()}
        insert = (
            f"INSERT INTO {self._table} ({', '.join(values)}) OVERRIDING SYSTEM VALUE "
            f"SELECT {', '.join(values.values())} FROM {_STAGE} s"
        )
        return (
            self._merge(stored, values, insert) if intent.mode is WriteMode.MERGE else run(insert)
        )

    def _fitting(self, types: Mapping[str, str]) -> dict[str, Column]:
        """The target's columns of these names, after creating it if it is absent."""
        session = self._session
        stored = read_columns(session, self._table)
        if not stored:
            session.run(f"CREATE TABLE {self._table} ({_definitions(types)})")
        for column in (each for each in types if stored and each not in stored):
            if not self._intent.evolve:
                message = f"{self._table} has no column '{column}'."
                raise fault(Code.SCHEMA_CHANGED, message, did_you_mean(column, stored) or "Add it.")
            session.run(f"ALTER TABLE {self._table} ADD COLUMN {name(column)} {types[column]}")
        stored = stored if types.keys() <= stored.keys() else read_columns(session, self._table)
        return {column: stored[column] for column in types}

    def _ingest(self, rows: pa.RecordBatchReader, schema: str, table: str) -> int:
        sent, errors = [0], []

        def watched() -> object:
            try:
                for batch in rows:
                    sent[0] += batch.num_rows
                    yield batch
            except BaseException as error:  # noqa: BLE001 - raised below; the driver keeps only text
                errors.append(error)

        with self._session.connection.cursor() as cursor:
            stream = pa.RecordBatchReader.from_batches(rows.schema, watched())
            cursor.adbc_ingest(table, stream, mode="append", db_schema_name=schema)
        if errors:
            raise errors[0]
        return sent[0]

    def _refuse_loss(
        self, schema: Schema, types: Mapping[str, str], stored: Mapping[str, Column]
    ) -> None:
        for column in (each for each in stored.values() if each.declared != types[each.name]):
            lost = _changed_by(column, types[column.name], is_text="string" in schema[column.name])
            if rows := lost and self._count(column, lost):
                message = f"{rows:,} values of '{column.name}' would change in a {column.declared}."
                raise fault(Code.TYPE_NOT_HELD, message, "Widen the column, or round them first.")

    def _count(self, column: Column, condition: str) -> int:
        try:
            return int(self._session.value(f"SELECT count(*) FROM {_STAGE} WHERE {condition}"))
        except Error as error:
            if error.sqlstate != _OUT_OF_RANGE:
                raise
        message = f"A value of '{column.name}' is out of range for {column.declared}."
        raise fault(Code.TYPE_NOT_HELD, message, "Widen the column.")

    def _merge(self, stored: Mapping[str, Column], values: Mapping[str, str], insert: str) -> int:
        intent, run, table = self._intent, self._session.run, self._table
        run(f"ANALYZE {_STAGE}")
        match = " AND ".join(self._equal(stored[key], values) for key in intent.keys)
        newer = match
        if intent.order_by:
            order = name(intent.order_by)
            newer += f" AND (t.{order} IS NULL OR {values[order]} >= t.{order})"
        deletes = f"s.{name(intent.delete_when)} IS TRUE" if intent.delete_when else "false"
        changed = run(f"DELETE FROM {table} t USING {_STAGE} s WHERE {newer} AND {deletes}")
        keys = set(map(name, intent.keys))
        if updates := ", ".join(
            f"{key} = {value}" for key, value in values.items() if key not in keys
        ):
            changed += run(
                f"UPDATE {table} t SET {updates} FROM {_STAGE} s WHERE {newer} AND NOT {deletes}"
            )
        absent = f"NOT EXISTS (SELECT FROM {table} t WHERE {match})"
        return changed + run(f"{insert} WHERE NOT {deletes} AND {absent}")

    def _equal(self, key: Column, values: Mapping[str, str]) -> str:
        """The null-safe form can use neither an index nor a hash, so it is kept for when needed."""
        has_null = self._session.value(
            f"SELECT EXISTS (SELECT FROM {_STAGE} WHERE {key.sql} IS NULL)"
        )
        return f"t.{key.sql} {'IS NOT DISTINCT FROM' if has_null else '='} {values[key.sql]}"


def _changed_by(column: Column, given: str, is_text: bool) -> str | None:
    """A condition that holds for staged values which `column` would round or cut."""
    stored = f"{column.sql}::{column.declared}"
    if is_text:
        limited = column.declared != column.plain and column.plain != "bpchar"
        return f"{stored} <> {column.sql}::{column.plain}" if limited else None
    if column.neutral == "double" and given.startswith("numeric"):
        return f"{stored}::text::numeric <> {column.sql}"  # A direct cast keeps only 15 digits.
    return f"{stored}::{given} <> {column.sql}"


def _definitions(types: Mapping[str, str]) -> str:
    return ", ".join(f"{name(column)} {type_}" for column, type_ in types.items())

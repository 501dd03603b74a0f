"""What a write does to rows that are held as an Arrow table."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from etlantic.sdk import WriteIntent, WriteMode, arrow


@dataclass(frozen=True)
class Outcome:
    table: pa.Table
    rows: int
    changes: Mapping[str, pa.Table]
    """The changed rows, by their type in a change feed."""


def apply(stored: pa.Table | None, new: pa.Table, intent: WriteIntent) -> Outcome:
    if intent.mode is WriteMode.MERGE:
        return _merge(stored, new, intent)
    if stored is None:
        return Outcome(new, new.num_rows, {"insert": new})
    if intent.mode is WriteMode.APPEND:
        return Outcome(stack(stored, new), new.num_rows, {"insert": new})
    return Outcome(new, new.num_rows, {"delete": stored, "insert": new})


def stack(*tables: pa.Table) -> pa.Table:
    """One after the other, by column name, with nulls where a table lacks a column."""
    return pa.concat_tables(tables, promote_options="default")


def _merge(stored: pa.Table | None, new: pa.Table, intent: WriteIntent) -> Outcome:
    deletes = pa.repeat(False, new.num_rows)
    if intent.delete_when:
        deletes = new[intent.delete_when].fill_null(False)
        new = new.drop_columns(intent.delete_when)
    stored = new.slice(0, 0) if stored is None else stack(stored, new.slice(0, 0))
    old_keys, new_keys = (table.select(list(intent.keys)) for table in (stored, new))
    rival = arrow.match_rows(old_keys, new_keys)
    beaten = pc.is_valid(rival)
    if intent.order_by:
        order = stored[intent.order_by]
        newer = pc.greater_equal(new[intent.order_by].take(rival), order).fill_null(False)
        beaten = pc.and_(beaten, pc.or_(pc.is_null(order), newer))
    deleted = pc.and_(beaten, deletes.take(rival).fill_null(False))
    updated = pc.and_not(beaten, deleted)
    before = stored.filter(updated)
    after = _overlaid(before, new.take(pc.filter(rival, updated)))
    inserted = new.filter(pc.and_not(pc.is_null(arrow.match_rows(new_keys, old_keys)), deletes))
    gone = stored.filter(deleted)
    return Outcome(
        stack(_in_place(stored, updated, after).filter(pc.invert(deleted)), inserted),
        inserted.num_rows + after.num_rows + gone.num_rows,
        {"insert": inserted, "update_preimage": before, "update_postimage": after, "delete": gone},
    )


def _overlaid(old: pa.Table, new: pa.Table) -> pa.Table:
    """A column that the new rows lack keeps its values."""
    return pa.table(
        {name: (new if name in new.column_names else old)[name] for name in old.schema.names}
    )


def _in_place(stored: pa.Table, updated: Any, after: pa.Table) -> pa.Table:
    """`stored`, in its own order, with the rows of `after` where `updated` is true."""
    own = pc.cumulative_sum(pa.repeat(1, stored.num_rows), start=-1)
    replacement = pc.cumulative_sum(updated.cast(pa.int64()), start=stored.num_rows - 1)
    return stack(stored, after).take(pc.if_else(updated, replacement, own))

"""Get a batch ready for a merge, the same way on every engine and store."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from etlantic.diagnostics import Code, did_you_mean, fault, quoted
from etlantic.graph import WriteIntent
from etlantic.sdk import Engine, Frame
from etlantic.transform import expr
from etlantic.transform.expr import Expr, col

_DELETE, _WORK = "_etlantic_delete", "_etlantic_work"


def one_per_key(engine: Engine, frame: Frame, intent: WriteIntent) -> Frame:
    """Stores differ in what they do with a repeated key, so none is ever given one."""
    schema = engine.schema(frame)
    for name in (*intent.keys, *filter(None, (intent.order_by, intent.delete_when))):
        if name not in schema:
            message = f"The merge needs a column '{name}'. The rows have {quoted(schema)}."
            raise fault(Code.MISSING_COLUMN, message, did_you_mean(name, schema))

    def where(rows: Frame, value: Expr, condition: Expr) -> Frame:
        return engine.select(
            engine.filter(engine.with_columns(rows, {_WORK: value}), condition), list(schema)
        )

    def repeated(rows: Frame) -> int:
        sized = engine.with_columns(
            engine.select(rows, intent.keys), {_WORK: expr.group_size(intent.keys)}
        )
        return count_rows(engine, engine.filter(sized, col(_WORK) > 1))

    if (clashing := repeated(frame)) and intent.order_by:
        order = col(intent.order_by)
        frame = where(
            frame,
            expr.group_max(order, intent.keys),
            order.equals(col(_WORK)) | col(_WORK).is_null(),
        )
        frame = where(frame, expr.occurrence(expr.row_hash(schema)), col(_WORK).equals(1))
        clashing = repeated(frame)
    if clashing:
        tie = f", and '{intent.order_by}' does not tell them apart" if intent.order_by else ""
        raise fault(
            Code.AMBIGUOUS_MERGE,
            f"{clashing:,} rows share their key ({', '.join(intent.keys)}) with another{tie}.",
            "Remove the repeats, or name a column that says which is newer with order_by=.",
        )
    return frame


def count_rows(engine: Engine, frame: Frame) -> int:
    return int(engine.aggregate(frame, {"rows": expr.count()})["rows"])


def matching(engine: Engine, frame: Frame, other: Frame, keys: Sequence[str]) -> Frame:
    """The rows of `frame` that have a match in `other`."""
    return engine.anti_join(frame, engine.anti_join(frame, other, keys), keys)


def with_deletes(
    engine: Engine, frame: Frame, gone: Frame, intent: WriteIntent
) -> tuple[Frame, WriteIntent]:
    """Add rows of the target that the merge is to delete."""
    flag = intent.delete_when or _DELETE
    if intent.delete_when is None:
        frame = engine.with_columns(frame, {flag: expr.FALSE})
    gone = engine.select(engine.with_columns(gone, {flag: expr.TRUE}), list(engine.schema(frame)))
    return engine.union(frame, gone), replace(intent, delete_when=flag)


def without_deletes(engine: Engine, frame: Frame, intent: WriteIntent) -> tuple[Frame, WriteIntent]:
    """For a write that starts from nothing, where there is nothing to delete."""
    if (flag := intent.delete_when) is None:
        return frame, intent
    names = [name for name in engine.schema(frame) if name != flag]
    kept = engine.select(engine.filter(frame, ~col(flag).is_true()), names)
    return kept, replace(intent, delete_when=None)

"""The next slice of a table, by a watermark column."""

from __future__ import annotations

from datetime import date, datetime, timedelta
from typing import Any

from etlantic.sdk import (
    Bound,
    Code,
    Engine,
    IncrementalStrategy,
    Seen,
    Slice,
    WatermarkState,
    fault,
    warning,
)
from etlantic.storage.postgres.connection import text
from etlantic.storage.postgres.horizon import Lag, horizon
from etlantic.storage.postgres.reading import Selection

_PARSERS = {
    "date": date.fromisoformat,
    "timestamp": datetime.fromisoformat,
    "timestamp_ntz": datetime.fromisoformat,
}
_MERGE_OR_REFRESH = "Run a refresh to load them; to keep up with such rows, merge by keys"


def next_slice(
    engine: Engine,
    rows: Selection,
    strategy: IncrementalStrategy,
    before: WatermarkState | None,
    merges: bool,
    lag: Lag,
    origin: str,
) -> Slice:
    """Rows in [the last bound, the horizon). Those with no value come with the first load."""
    column = rows.column(str(strategy.field))
    key, low = column.sql, before.bound.value if before and before.bound else None
    with rows.server.connect() as session:
        reached = horizon(session, rows.table, column, lag)
        ends = [low, reached and _PARSERS.get(column.neutral, int)(reached)]
        high = max((end for end in ends if end is not None), default=None)
        below = "false" if high is None else f"{key} < {_literal(high)}"
        onward = "true" if low is None else f"{key} >= {_literal(_back(low, strategy.overlap))}"
        wanted = f"{onward} AND {below}" + (f" OR {key} IS NULL" if merges or not before else "")
        measures = {
            "all": "count(*)",
            "valued": f"count({key})",
            "passed": f"count(*) FILTER (WHERE {below})",
        }
        if low is not None:
            measures["earlier"] = f"count(*) FILTER (WHERE NOT ({onward}))"
        if not column.not_null:
            row_hash = f"hashtext(ROW({', '.join(rows.every[n].sql for n in rows.names)})::text)"
            measures["digest"] = (
                f"coalesce(sum({row_hash}) FILTER (WHERE {key} IS NULL), 0)::bigint"
            )
        found = rows.survey(session, wanted, measures)
    nulls = Seen(found["all"] - found["valued"], found.get("digest", 0), hashes=None)
    earlier = found.get("earlier", 0)
    if before:
        _check_nothing_missed(rows, column.name, before, earlier, Seen() if merges else nulls)
    count = found["passed"] - earlier + (nulls.count if merges or not before else 0)
    state = WatermarkState(
        field=column.name,
        type=column.neutral,
        bound=Bound.of(high),
        nulls=nulls,
        passed=found["passed"],
        origin=origin,
    )
    held = f"rows have a '{column.name}' of {high} or later, which has not settled yet"
    waiting = found["valued"] - found["passed"]
    notes = (
        (warning(Code.ROWS_HELD_BACK, f"{waiting:,} {held}. A later run takes them."),)
        if waiting
        else ()
    )
    return Slice(rows.frame(engine, wanted, count), count, state, notes)


def _check_nothing_missed(
    rows: Selection, column: str, before: WatermarkState, earlier: int, nulls: Seen
) -> None:
    """Writers that set the column themselves, or in another zone, defeat the horizon."""
    if before.passed is not None and earlier > before.passed:
        raise fault(
            Code.UNDECIDABLE_ROWS,
            f"{earlier - before.passed:,} rows of {rows.table} have appeared with a '{column}' "
            f"below the bound already copied, {before.bound and before.bound.text}.",
            f"{_MERGE_OR_REFRESH} with an overlap, or pass lag=.",
        )
    if nulls.count and not nulls.same_rows(before.nulls):
        raise fault(
            Code.UNDECIDABLE_ROWS,
            f"{nulls.count:,} rows of {rows.table} have a null '{column}', and they are not the "
            f"{before.nulls.count:,} that were copied.",
            f"{_MERGE_OR_REFRESH}, or fill in the column.",
        )


def _literal(value: object) -> str:
    return str(value) if isinstance(value, int) else text(value)


def _back(bound: Any, overlap: float | timedelta | None) -> Any:
    if not overlap:
        return bound
    if isinstance(overlap, timedelta) == isinstance(bound, int):
        raise fault(Code.WATERMARK_UNUSABLE, f"An overlap of {overlap} does not apply to {bound}.")
    if isinstance(overlap, timedelta):
        whole_days = timedelta(days=-(-overlap // timedelta(days=1)))
        return bound - (overlap if isinstance(bound, datetime) else whole_days)
    return bound - int(overlap)

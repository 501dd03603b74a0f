"""Polars types by way of Arrow's, so that there is one mapping."""

from __future__ import annotations

from functools import cache

import polars as pl

from etlantic.sdk import arrow


@cache
def neutral(dtype: pl.DataType) -> str:
    if dtype in (pl.Object, pl.Int128, pl.UInt128):
        return str(dtype).lower()
    return arrow.from_type(pl.DataFrame(schema={"c": dtype}).to_arrow().schema.field(0).type)


@cache
def native(type_: str) -> pl.DataType:
    # An empty table would be built from a list, for which pyarrow imports pandas.
    return pl.Schema(arrow.to_schema({"c": type_}))["c"]


def of(frame: pl.LazyFrame | pl.DataFrame) -> pl.Schema:
    """The schema of a frame that other threads may be using.

    `collect_schema` locks its frame and, for a Python scan, then needs the GIL, which a thread
    that waits for the frame holds. A clone has a lock of its own.
    """
    return frame.clone().collect_schema()

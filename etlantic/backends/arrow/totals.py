"""Grouped aggregates on Arrow, where a sum would wrap around and a maximum would skip NaN."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from etlantic.backends.arrow.functions import Values
from etlantic.sdk import Expr, arrow

_KERNELS = {"count": "count_all", "count_values": "count", "avg": "mean"}
AGGREGATES = frozenset({*_KERNELS, "count_distinct", "sum", "min", "max"})


def as_key(values: Values) -> Values:
    """Arrow hashes the bits of a float, which tell 0.0 from -0.0 and one NaN from another."""
    if not pa.types.is_floating(values.type):
        return values
    zero, nan = pa.scalar(0.0, values.type), pa.scalar(math.nan, values.type)
    return pc.if_else(pc.is_nan(values), nan, pc.add(values, zero))


def summable(values: Values) -> Values:
    """In a type that holds any sum of them."""
    if pa.types.is_decimal(values.type):
        return values.cast(pa.decimal256(60, values.type.scale))
    if pa.types.is_integer(values.type):
        largest = max(abs(end or 0) for end in pc.min_max(values).as_py().values())
        if largest * len(values) >= 2**63:
            return values.cast(pa.decimal256(60, 0))
    return values


def as_result(node: Expr, values: Values) -> Values:
    try:
        return values.cast(arrow.to_type(node.type))
    except pa.ArrowInvalid as error:
        raise OverflowError(node.value or str(error)) from error


def grouped(table: pa.Table, keys: Sequence[str], measures: Mapping[str, Expr]) -> pa.Table:
    columns = {f"key{index}": as_key(table[name]) for index, name in enumerate(keys)}
    key_names = list(columns)
    columns["any"] = table.column(0)
    wanted: dict[str, tuple[object, str]] = {}

    def ask(values: Values | None, kernel: str) -> str:
        if values is None:
            wanted[kernel] = ([], kernel)
            return kernel
        columns[name := f"value{len(columns)}"] = values
        wanted[f"{name}_{kernel}"] = (name, kernel)
        return f"{name}_{kernel}"

    results, nans = {}, {}
    for name, node in measures.items():
        values = table[node.args[0].value] if node.args else None
        prepare = {"sum": summable, "count_distinct": as_key}.get(node.op)
        results[name] = ask(prepare(values) if prepare else values, _KERNELS.get(node.op, node.op))
        if node.op in ("min", "max") and node.type in ("float", "double"):
            nans[name] = ask(pc.is_nan(values), "any" if node.op == "max" else "all")
    found = pa.table(columns).group_by(key_names).aggregate(list(wanted.values()))
    output = {name: found[key] for name, key in zip(keys, key_names, strict=True)}
    for name, node in measures.items():
        output[name] = values = as_result(node, found[results[name]])
        if name in nans:
            output[name] = pc.if_else(found[nans[name]], pa.scalar(math.nan, values.type), values)
    return pa.table(output)

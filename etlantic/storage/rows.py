"""Python values as typed columns, and the columns that a reader expects."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import accumulate
from typing import Any

import pyarrow as pa

from etlantic.sdk import Code, Schema, arrow, did_you_mean, fault, quoted
from etlantic.storage.values import Place, Spelling, parse


def folded(name: str) -> str:
    """What is left of a column's name without case, spaces and word separators."""
    return re.sub(r"[\s_-]+", "", name).casefold()


def respelled(found: Sequence[str], schema: Schema | None, label: str) -> list[str]:
    """The names in `found`, spelled as in `schema`. All of those must be there."""
    names = list(found)
    for wanted in schema or ():
        if wanted not in found:
            near = [n for n in found if folded(n) == folded(wanted) and n not in (schema or ())]
            if len(near) > 1:
                message = f"In {label}, each of {quoted(near)} could be the column '{wanted}'."
                raise fault(Code.UNREADABLE_FILE, message, "Rename all but one.")
            names = [wanted if name in near else name for name in names]
    require_columns(names, schema, label)
    return names


def require_columns(found: Collection[str], schema: Schema | None, label: str) -> None:
    if absent := [name for name in schema or () if name not in found]:
        message = f"{label} has no column {quoted(absent)}. It has {quoted(found) or 'none'}."
        raise fault(Code.MISSING_COLUMN, message, did_you_mean(absent[0], found))


def as_table(data: Any, schema: Schema | None, label: str) -> pa.Table:
    """Dicts, pydantic models or anything that Arrow can stream, as a table."""
    if hasattr(data, "__arrow_c_stream__"):
        return conform(arrow.table(data), schema, label)
    listed = data if isinstance(data, Iterable) and not isinstance(data, str | Mapping) else [data]
    rows = [row.model_dump() if hasattr(row, "model_dump") else row for row in listed]
    if stray := [row for row in rows if not isinstance(row, Mapping)]:
        message = f"A row of {label} is a {type(stray[0]).__name__}; it must be a dict or a model."
        raise fault(Code.INVALID_ARGUMENT, message)
    return from_rows(rows, schema, label, Spelling())


def conform(table: pa.Table, schema: Schema | None, label: str) -> pa.Table:
    """`table` with the types of `schema`, where its own were only inferred from values."""
    if schema and not table.num_rows and not table.num_columns:
        return arrow.to_schema(schema).empty_table()
    require_columns(table.column_names, schema, label)
    for name, type_ in (schema or {}).items():
        # Giving clock readings a zone would change them. A contract judges which kind will do.
        found = arrow.from_type(table[name].type)
        if found != type_ and (found, type_) != ("timestamp_ntz", "timestamp"):
            values = _column(table[name].to_pylist(), type_, Place(label, name), Spelling())
            table = table.set_column(table.column_names.index(name), name, values)
    return table


def from_rows(
    rows: Sequence[Mapping[str, Any]], schema: Schema | None, label: str, spelling: Spelling
) -> pa.Table:
    schema = schema or {}
    keys = list(dict.fromkeys(key for row in rows for key in row)) if rows else list(schema)
    columns = {}
    for key, name in zip(keys, respelled(keys, schema, label), strict=True):
        if name in schema:
            values = [row.get(key) for row in rows]
            columns[name] = _column(values, schema[name], Place(label, name), spelling)
        else:
            columns[name] = arrow.from_rows([{name: row.get(key)} for row in rows])[name]
    return arrow.table(pa.table(columns))


def _column(values: Sequence[Any], type_: str, place: Place, spelling: Spelling) -> pa.Array:
    target = arrow.to_type(type_)
    if pa.types.is_nested(target):
        return _nested(values, target, place, spelling)
    kinds = set(map(type, values)) - {type(None)}
    if kinds <= {bytes} and type_ == "binary":
        return pa.array(values, target)
    if kinds & {list, dict}:
        row = next(i for i, value in enumerate(values) if isinstance(value, list | dict))
        raise place.unreadable(row, str(values[row]), type_)
    texts = values if kinds <= {str} else [_text(value) for value in values]
    return parse(
        pa.array(texts, pa.string()), type_, place, spelling if str in kinds else Spelling()
    )


def _text(value: Any) -> str | None:
    if isinstance(value, bool):
        return str(value).lower()
    return None if value is None else str(getattr(value, "value", value))


def _nested(values: Sequence[Any], target: Any, place: Place, spelling: Spelling) -> pa.Array:
    is_map, is_struct = pa.types.is_map(target), pa.types.is_struct(target)
    shapes = Mapping if is_struct else (Mapping, list) if is_map else (list, tuple)
    for row, value in enumerate(values):
        if value is not None and not isinstance(value, shapes):
            raise place.unreadable(row, str(value), arrow.from_type(target))
    mask = pa.array([value is None for value in values], pa.bool_())

    def inner(items: Sequence[Any], type_: pa.DataType, at: Place) -> pa.Array:
        return _column(items, arrow.from_type(type_), at, spelling)

    if is_struct:
        fields = [inner([(v or {}).get(f.name) for v in values], f.type, place) for f in target]
        return pa.StructArray.from_arrays(fields, fields=list(target), mask=mask)
    groups = [list(v.items() if isinstance(v, Mapping) else v or ()) for v in values]
    offsets = pa.array(accumulate(map(len, groups), initial=0), pa.int32())
    items = [item for group in groups for item in group]
    within = place.at([row for row, group in enumerate(groups) for _ in group])
    if not is_map:
        return pa.ListArray.from_arrays(offsets, inner(items, target.value_type, within), mask=mask)
    keys = inner([key for key, _ in items], target.key_type, within)
    held = inner([value for _, value in items], target.item_type, within)
    return pa.MapArray.from_arrays(offsets, keys, held, mask=mask)

"""Python values as typed columns, and the columns that a reader expects."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from itertools import accumulate
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from etlantic.diagnostics import DiagnosticError
from etlantic.sdk import Code, Schema, arrow, did_you_mean, fault, quoted
from etlantic.storage.reading import Reading
from etlantic.storage.values import Place


def folded(name: str) -> str:
    """What is left of a column's name without case, spaces and word separators."""
    return re.sub(r"[\s_-]+", "", name).casefold()


def respelled(found: Sequence[str], schema: Schema | None, label: str) -> list[str]:
    """The names in `found`, spelled as in `schema` where it has them."""
    others = defaultdict(list)
    for name in found:
        if name not in (schema or ()):
            others[folded(name)].append(name)
    renamed: dict[str, str] = {}
    present = set(found)
    for wanted in schema or ():
        near = [] if wanted in present else others.pop(folded(wanted), [])
        if len(near) > 1:
            raise _ambiguity(near, wanted, label)
        renamed |= dict.fromkeys(near, wanted)
    return [renamed.get(name, name) for name in found]


def require_one_spelling(
    rows: Sequence[Mapping[str, Any]],
    keys: Collection[str],
    earlier: Collection[str],
    schema: Schema,
    label: str,
) -> None:
    """Refuse `amount` in some rows and `Amount` in others, which would be read as nulls.

    Keys that share a row are two columns. Pairs among the `earlier` keys have been judged.
    """
    exact = {folded(name): name for name in schema if name in keys}
    for key in keys:
        wanted = None if key in schema else exact.get(folded(key))
        if wanted is None or (key in earlier and wanted in earlier):
            continue
        if not any(key in row and wanted in row for row in rows):
            raise _ambiguity([wanted, key], wanted, label)


def _ambiguity(names: Sequence[str], wanted: str, label: str) -> DiagnosticError:
    message = f"In {label}, each of {quoted(names)} could be the column '{wanted}'."
    return fault(Code.UNREADABLE_FILE, message, "Rename all but one.")


def without_empty_rows(cells: pa.Table) -> pa.Table:
    if not all(values.null_count for values in cells.columns):
        return cells
    return cells.filter(reduce(pc.or_, map(pc.is_valid, cells.columns)))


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
    return _from_rows(rows, schema or {}, label)


def conform(table: pa.Table, schema: Schema | None, label: str) -> pa.Table:
    """`table` with the types of `schema`, where its own were only inferred from values."""
    if schema and not table.num_rows and not table.num_columns:
        return arrow.to_schema(schema).empty_table()
    require_columns(table.column_names, schema, label)
    for name, type_ in (schema or {}).items():
        # Giving clock readings a zone would change them. A contract judges which kind will do.
        found = arrow.from_type(table[name].type)
        if found != type_ and (found, type_) != ("timestamp_ntz", "timestamp"):
            values = _whole(table[name].to_pylist(), type_, Place(label, name))
            table = table.set_column(table.column_names.index(name), name, values)
    return table


def _from_rows(rows: Sequence[Mapping[str, Any]], schema: Schema, label: str) -> pa.Table:
    keys = list(dict.fromkeys(key for row in rows for key in row)) if rows else list(schema)
    require_one_spelling(rows, keys, (), schema, label)
    names = respelled(keys, schema, label)
    require_columns(names, schema, label)
    columns = {}
    for key, name in zip(keys, names, strict=True):
        if name in schema:
            columns[name] = _whole([row.get(key) for row in rows], schema[name], Place(label, name))
        else:
            columns[name] = arrow.from_rows([{name: row.get(key)} for row in rows])[name]
    return arrow.table(pa.table(columns))


def _whole(values: Sequence[Any], type_: str, place: Place) -> pa.Array:
    reading = Reading()
    typed = column(values, type_, place, reading)
    reading.holds()  # One block cannot overturn itself, but it can be ambiguous.
    return typed


def column(values: Sequence[Any], type_: str, place: Place, reading: Reading) -> pa.Array:
    target = arrow.to_type(type_)
    if pa.types.is_nested(target):
        return _nested(values, target, place, reading)
    kinds = set(map(type, values)) - {type(None)}
    if kinds <= {bytes} and type_ == "binary":
        return pa.array(values, target)
    if kinds & {list, dict}:
        row = next(i for i, value in enumerate(values) if isinstance(value, list | dict))
        raise place.unreadable(row, str(values[row]), type_)
    if kinds <= {str}:
        return reading.parse(pa.array(values, pa.string()), type_, place)
    # A value that is not text has no spelling, whatever that of the texts beside it.
    others = [None if type(value) is str else _text(value) for value in values]
    typed = _whole(others, type_, place)
    if str not in kinds:
        return typed
    texts = [value if type(value) is str else None for value in values]
    return pc.coalesce(typed, column(texts, type_, place, reading))


def _text(value: Any) -> str | None:
    if isinstance(value, bool):
        return str(value).lower()
    return None if value is None else str(getattr(value, "value", value))


def _nested(values: Sequence[Any], target: Any, place: Place, reading: Reading) -> pa.Array:
    is_map, is_struct = pa.types.is_map(target), pa.types.is_struct(target)
    shapes = Mapping if is_struct else (Mapping, list) if is_map else (list, tuple)
    for row, value in enumerate(values):
        if value is not None and not isinstance(value, shapes):
            raise place.unreadable(row, str(value), arrow.from_type(target))
    mask = pa.array([value is None for value in values], pa.bool_())

    def inner(items: Sequence[Any], field: pa.Field, at: Place) -> pa.Array:
        at = replace(at, path=(*at.path, field.name))
        return column(items, arrow.from_type(field.type), at, reading)

    if is_struct:
        fields = [inner([(v or {}).get(f.name) for v in values], f, place) for f in target]
        return pa.StructArray.from_arrays(fields, fields=list(target), mask=mask)
    groups = [list(v.items() if isinstance(v, Mapping) else v or ()) for v in values]
    offsets = pa.array(accumulate(map(len, groups), initial=0), pa.int32())
    items = [item for group in groups for item in group]
    within = place.at([row for row, group in enumerate(groups) for _ in group])
    if not is_map:
        return pa.ListArray.from_arrays(
            offsets, inner(items, target.value_field, within), mask=mask
        )
    keys = inner([key for key, _ in items], target.key_field, within)
    held = inner([value for _, value in items], target.item_field, within)
    return pa.MapArray.from_arrays(offsets, keys, held, mask=mask)

"""Neutral types as Arrow types, and back. pyarrow loads on first use.

Each neutral type has one standard Arrow type. Several Arrow types may share a neutral one: a
dictionary of strings is `string`, and an unsigned integer is the next wider signed type.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

from etlantic.diagnostics import Code, fault, needs_extra
from etlantic.schema import Schema

if TYPE_CHECKING:
    import pyarrow as pa

    from etlantic.plan import Cancellation

_OLDEST = 21
_DECIMAL = re.compile(r"decimal\((\d+), ?(\d+)\)")
_NESTED = re.compile(r"(array|map|struct)<(.*)>", re.DOTALL)
_BOUNDED_TEXT = re.compile(r"(?:var)?char\(\d+\)")
_ALSO = {
    "uint8": "smallint",
    "uint16": "int",
    "uint32": "bigint",
    "uint64": "decimal(20,0)",
    "halffloat": "float",
    "large_string": "string",
    "string_view": "string",
    "large_binary": "binary",
    "binary_view": "binary",
    "fixed_size_binary": "binary",
    "date64": "date",
    "time32": "time",
    "time64": "time",
    "duration": "interval day to second",
}


def library() -> Any:
    """pyarrow, or an error that names the extra which brings it."""
    with needs_extra("arrow"):
        import pyarrow

    return pyarrow


def require_current() -> None:
    """Only a hand-over to or from Spark works with the old pyarrow that a cluster may ship."""
    if int((version := library().__version__).partition(".")[0]) < _OLDEST:
        raise ImportError(f"pyarrow {_OLDEST} or later, as this is {version}")


@cache
def _plain() -> dict[str, pa.DataType]:
    pa = library()
    return {
        "void": pa.null(),
        "boolean": pa.bool_(),
        "tinyint": pa.int8(),
        "smallint": pa.int16(),
        "int": pa.int32(),
        "bigint": pa.int64(),
        "float": pa.float32(),
        "double": pa.float64(),
        "string": pa.string(),
        "binary": pa.binary(),
        "date": pa.date32(),
        "time": pa.time64("us"),
        "timestamp": pa.timestamp("us", "UTC"),
        "timestamp_ntz": pa.timestamp("us"),
        "interval day to second": pa.duration("us"),
    }


@cache
def to_type(text: str) -> pa.DataType:
    """The standard Arrow type of a neutral one."""
    pa = library()
    if text in _plain():
        return _plain()[text]
    if _BOUNDED_TEXT.fullmatch(text):
        return pa.string()
    if (decimal := _DECIMAL.fullmatch(text)) and 0 < int(decimal[1]) <= 38:
        return pa.decimal128(int(decimal[1]), int(decimal[2]))
    nested = _NESTED.fullmatch(text)
    match nested and (nested[1], list(_members(nested[2]))):
        case "array", [element]:
            return pa.list_(to_type(element))
        case "map", [key, value]:
            return pa.map_(to_type(key), to_type(value))
        case "struct", members:
            fields = (member.partition(":") for member in members)
            return pa.struct([(name, to_type(inner)) for name, _, inner in fields])
    message = f"The type {text} has no Arrow form, so it cannot leave its engine."
    raise fault(Code.TYPE_NOT_HELD, message, "Cast the column to a standard type first.")


def _members(text: str) -> Iterator[str]:
    depth = start = 0
    for index, character in enumerate(text):
        depth += (character in "<(") - (character in ">)")
        if character == "," and not depth:
            yield text[start:index]
            start = index + 1
    if text:
        yield text[start:]


@cache
def from_type(type_: pa.DataType) -> str:
    """The neutral type that holds every value of an Arrow type, or else Arrow's own name."""
    pa = library()
    if pa.types.is_timestamp(type_):
        return "timestamp" if type_.tz else "timestamp_ntz"
    if pa.types.is_decimal(type_):
        return f"decimal({type_.precision},{type_.scale})"
    if pa.types.is_dictionary(type_):
        return from_type(type_.value_type)
    if pa.types.is_map(type_):
        return f"map<{from_type(type_.key_type)},{from_type(type_.item_type)}>"
    if pa.types.is_struct(type_):
        return f"struct<{','.join(f'{field.name}:{from_type(field.type)}' for field in type_)}>"
    if hasattr(type_, "value_field"):
        return f"array<{from_type(type_.value_type)}>"
    standard = (name for name, plain in _plain().items() if plain == type_)
    return next(standard, None) or _ALSO.get(str(type_).partition("[")[0], str(type_))


def to_schema(schema: Schema) -> pa.Schema:
    """Standard Arrow types, nullable at every depth."""
    return library().schema([(name, to_type(type_)) for name, type_ in schema.items()])


def from_schema(schema: pa.Schema) -> Schema:
    return {field.name: from_type(field.type) for field in schema}


def stream(data: Any, schema: Schema | None = None) -> pa.RecordBatchReader:
    """A table, or any Arrow stream, as batches of the standard types.

    `schema` picks the columns and their types. A value that would change is refused.
    """
    pa = library()
    reader = data.to_reader() if isinstance(data, pa.Table) else data
    if not isinstance(reader, pa.RecordBatchReader):
        reader = pa.RecordBatchReader.from_stream(reader)
    wanted = to_schema(from_schema(reader.schema) if schema is None else schema)
    if reader.schema.equals(wanted, check_metadata=True):
        return reader
    return pa.RecordBatchReader.from_batches(wanted, (_cast(batch, wanted) for batch in reader))


def cancellable(rows: pa.RecordBatchReader, cancellation: Cancellation) -> pa.RecordBatchReader:
    """Raises once cancelled, since a writer would take a plain end for all of the rows."""

    def batches() -> Iterator[pa.RecordBatch]:
        for batch in rows:
            if cancellation.cancelled:
                raise fault(Code.CANCELLED, "The run was cancelled.")
            yield batch

    return library().RecordBatchReader.from_batches(rows.schema, batches())


def table(data: Any, schema: Schema | None = None) -> pa.Table:
    """All of `stream(data, schema)`, in memory."""
    return stream(data, schema).read_all()


def _cast(batch: pa.RecordBatch, wanted: pa.Schema) -> pa.RecordBatch:
    pa = library()
    columns = []
    for field in wanted:
        column = batch.column(field.name)
        try:
            if pa.types.is_dictionary(column.type):
                column = column.dictionary.cast(field.type).take(column.indices)
            columns.append(column.cast(field.type))
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError, pa.ArrowTypeError) as error:
            message = f"'{field.name}' does not fit the type {from_type(field.type)}: {error}."
            hint = "Round or cast the column first."
            raise fault(Code.TYPE_NOT_HELD, message, hint) from error
    return pa.RecordBatch.from_arrays(columns, schema=wanted)


def from_rows(rows: Sequence[Mapping[str, Any]]) -> pa.Table:
    """A table whose types are taken from the values. A key that a row lacks is null there."""
    pa = library()
    columns = {}
    for name in dict.fromkeys(name for row in rows for name in row):
        try:
            columns[name] = pa.array([row.get(name) for row in rows])
        except (pa.ArrowInvalid, pa.ArrowTypeError, OverflowError) as error:
            message = f"The values of '{name}' have no one type: {error}."
            raise fault(Code.TYPE_NOT_HELD, message) from error
    return pa.table(columns)


def group_numbers(keys: pa.Table) -> pa.Array:
    """A number from 0 up for each row, shared by equal rows. Null equals null."""
    pa = library()
    import pyarrow.compute as pc

    numbers = pa.repeat(0, keys.num_rows)
    for index, values in enumerate(keys.columns):
        if pa.types.is_nested(values.type) or pa.types.is_null(values.type):
            values = pa.chunked_array([[repr(value) for value in values.to_pylist()]], pa.string())
        distinct = pc.unique(values)
        places = pc.index_in(values, distinct)
        numbers = pc.add(pc.multiply(numbers, len(distinct)), places).combine_chunks()
        if index:
            numbers = pc.index_in(numbers, pc.unique(numbers)).cast(pa.int64())
    return numbers


def match_rows(keys: pa.Table, among: pa.Table) -> pa.Array:
    """For each row of `keys`, the place of the first equal row in `among`, or null."""
    import pyarrow.compute as pc

    numbers = group_numbers(library().concat_tables([keys, among], promote_options="permissive"))
    return pc.index_in(numbers[: keys.num_rows], numbers[keys.num_rows :])

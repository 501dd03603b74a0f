"""Text as typed columns, a block of rows at a time.

Standard spellings convert in one Arrow call. Any other column is read under each convention
that people use, and is taken only if all that can read the whole column agree.
"""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from etlantic.diagnostics import DiagnosticError
from etlantic.sdk import Code, arrow, fault
from etlantic.storage.values import Convention, Place, Spelling, conventions, standard

_INFERRED = {
    "bigint": r"^(0|-?[1-9]\d*)$",
    "double": r"^-?(0|[1-9]\d{0,14})(\.\d+)?([eE][+-]?\d+)?$",
    "boolean": r"^(?i:true|false)$",
    "date": r"^\d{4}-",
    "timestamp_ntz": r"^\d{4}-",
    "timestamp": r"^\d{4}-",
}
_AS_EVIDENT = Spelling()


class Reading:
    """What the rows so far have shown. A late row can show that earlier ones were misread."""

    def __init__(self, spelling: Spelling = _AS_EVIDENT) -> None:
        self._spelling = spelling
        self._columns: dict[tuple[str, ...], _Column] = {}
        self._possible: dict[str, list[str]] = {}
        self._types: dict[str, pa.DataType] = {}

    def parse(self, texts: Any, type_: str, place: Place) -> Any:
        if arrow.to_type(type_) == pa.string():
            return texts
        key = (place.column, *place.path)
        if key not in self._columns:
            self._columns[key] = _Column(type_, self._spelling)
        return self._columns[key].read(texts, place)

    def infer(self, texts: Any, name: str) -> Any:
        """In the first type that all the values spell in the standard way. `007` is text."""
        if texts.null_count == len(texts) and name not in self._possible:
            return texts
        possible = self._possible.setdefault(name, list(_INFERRED))
        while possible:
            if pc.all(pc.match_substring_regex(texts, _INFERRED[possible[0]]), min_count=0).as_py():
                with suppress(pa.ArrowInvalid):
                    return texts.cast(arrow.to_type(possible[0]))
            del possible[0]
        return texts

    def widened(self, found: pa.DataType, name: str) -> pa.DataType:
        """The type that holds values of `found`, and the column's earlier ones."""
        both = [pa.schema({name: each}) for each in (self._types.get(name, found), found)]
        try:
            self._types[name] = pa.unify_schemas(both, promote_options="permissive").types[0]
        except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
            message = f"The values of '{name}' have no one type: {error}."
            raise fault(Code.TYPE_NOT_HELD, message) from error
        return self._types[name]

    def holds(self) -> bool:
        """After the last row: False if the rows must be read again. Raises if one is ambiguous."""
        columns = self._columns.values()
        if any(column.misread for column in columns):
            for column in columns:
                column.restart()
            return False
        if doubt := next((column.doubt for column in columns if column.doubt), None):
            raise doubt
        return True


class _Column:
    def __init__(self, type_: str, spelling: Spelling) -> None:
        self._type = type_
        self._spelling = spelling
        self._left: dict[str, Convention] | None = None
        """The conventions that can read every value so far. None while all are standard."""
        self.restart()

    def restart(self) -> None:
        self._begun = self.misread = False
        self.doubt: DiagnosticError | None = None

    def read(self, texts: Any, place: Place) -> Any:
        if self._left is None:
            if (values := standard(texts, self._type, self._spelling)) is not None:
                self._begun |= texts.null_count < len(texts)
                return values
            self._left, self.misread = conventions(self._type, self._spelling, place), self._begun
        if self.misread:
            return pa.nulls(len(texts), arrow.to_type(self._type))
        distinct = pc.unique(texts).drop_null()
        values = self._agreed(self._left, distinct, texts, place)
        return values.take(pc.index_in(texts, distinct))

    def _agreed(self, left: dict[str, Convention], distinct: Any, texts: Any, place: Place) -> Any:
        readings = {option: read(distinct) for option, read in left.items()}
        if (read := max(map(len, readings.values()))) < len(distinct):
            text = distinct[read].as_py()
            raise place.unreadable(pc.index(texts, text).as_py(), text, self._type)
        self._left = {option: left[option] for option in left if len(readings[option]) == read}
        first, *others = (readings[option] for option in self._left)
        if not others:
            self.misread = self.doubt is not None and next(iter(left)) not in self._left
            self.doubt = None
        elif self.doubt is None and not first.equals(others[0]):
            hint = f"Say which with {' or '.join(left)} on the asset, as in Csv(path, ...)."
            rows = zip(*(each.to_pylist() for each in (distinct, first, others[0])), strict=True)
            for text, one, two in rows:
                if str(one) != str(two):
                    row = pc.index(texts, text).as_py()
                    self.doubt = place.fault(row, text, f"may be {one} or {two}", hint)
                    break
        return first

"""The ways in which people spell numbers, dates and truth values."""

from __future__ import annotations

import base64
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, time
from decimal import Decimal
from functools import lru_cache, partial
from typing import Any, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from etlantic.diagnostics import DiagnosticError
from etlantic.schema import FLOATS, INTEGERS, TEMPORAL, is_numeric
from etlantic.sdk import Code, arrow, fault

Reader: TypeAlias = Callable[[str], object]
"""Raises ValueError or ArithmeticError for text that it cannot read."""
Convention: TypeAlias = Callable[[pa.Array], pa.Array]
"""Gives the values of texts, up to the first that it cannot read."""

_NULLS = ("", "na", "n/a", "#n/a", "null", "none", "\\n")
_BOOLEANS = dict.fromkeys(("true", "t", "yes", "y", "1"), True) | dict.fromkeys(
    ("false", "f", "no", "n", "0"), False
)
_CLOCK = re.compile(
    r"(?:^|[\sT,]+)(\d{1,2}):(\d\d(?::\d\d(?:\.\d{1,6})?)?)0*\s*([AP]M)?\s*(Z|UTC|GMT|[+-][\d:]+)?$",
    re.IGNORECASE,
)
_CLEAR_DAYS = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%a %d %b %Y")


@dataclass(frozen=True, slots=True)
class Spelling:
    """What a file's owner has said about its values. None means that it must be evident."""

    decimal: str | None = None
    date_format: str | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise fault(Code.INVALID_ARGUMENT, f"decimal is {self.decimal!r}; give '.' or ','.")


@dataclass(frozen=True, slots=True)
class Place:
    """A column, for messages."""

    label: str
    column: str
    above: int = 0
    """How many rows came in earlier blocks."""
    path: tuple[str, ...] = ()
    """The way to the values within a nested column."""
    rows: Sequence[int] | None = None
    """The row of each value, if the values are the items of lists."""

    def at(self, rows: Sequence[int]) -> Place:
        return replace(self, rows=[self.rows[row] for row in rows] if self.rows else rows)

    def unreadable(self, index: int, text: str, type_: str) -> DiagnosticError:
        hint = "Correct the value, or the column's type."
        if type_ in TEMPORAL:
            hint = "Correct the value, or give the file's date_format=, such as '%d/%m/%y'."
        return self.fault(index, text, f"is not a valid {type_}", hint)

    def fault(self, index: int, text: str, problem: str, hint: str) -> DiagnosticError:
        row = self.above + (self.rows[index] if self.rows else index) + 1
        where = f"In {self.label}, data row {row:,}, column '{self.column}'"
        return fault(Code.UNREADABLE_VALUE, f"{where}: {text[:80]!r} {problem}.", hint)


def standard(texts: Any, type_: str, spelling: Spelling) -> Any:
    """The values, if all are spelled as programs spell them. Otherwise None."""
    target = arrow.to_type(type_)
    special = spelling.date_format if type_ in TEMPORAL else spelling.decimal == ","
    if not special and type_ != "binary":
        # Arrow takes a time with no zone only for a type with none.
        for step in (target, pa.timestamp("us"))[: 1 + (type_ == "timestamp")]:
            with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
                texts.slice(0, 100).cast(step)  # A failing cast is slow, so try a few first.
                return texts.cast(step).cast(target)
    return None


def conventions(type_: str, spelling: Spelling, place: Place) -> dict[str, Convention]:
    """Each by the option that chooses it."""
    if is_numeric(type_):
        marks = spelling.decimal or ".,"
        return {f"decimal='{mark}'": partial(_numbers, type_, mark) for mark in marks}
    readers = _readers(type_, spelling, place)
    return {option: partial(_one_by_one, type_, reader) for option, reader in readers.items()}


def _one_by_one(type_: str, reader: Reader, texts: pa.Array) -> pa.Array:
    values = []
    with suppress(ValueError, ArithmeticError, LookupError):
        for text in map(str.strip, texts.to_pylist()):
            values.append(None if text.casefold() in _NULLS else reader(text))
    return pa.array(values, arrow.to_type(type_))


def _numbers(type_: str, mark: str, texts: pa.Array) -> pa.Array:
    """Arrow reads a column of plain digits, with or without groups of thousands."""
    group, trimmed = "," if mark == "." else ".", pc.ascii_trim_whitespace(texts)
    given = pc.if_else(pc.is_in(pc.ascii_lower(trimmed), pa.array(_NULLS)), None, trimmed)
    plain = rf"^-?(\d+|[1-9]\d{{0,2}}([{group}]\d{{3}})+)([{mark}]\d+)?$"
    if pc.all(pc.match_substring_regex(given, plain)).as_py():
        digits = pc.replace_substring(pc.replace_substring(given, group, ""), mark, ".")
        if (values := standard(digits, type_, Spelling())) is not None:
            return values
    return _one_by_one(type_, partial(_number, type_, mark), texts)


def _readers(type_: str, spelling: Spelling, place: Place) -> Mapping[str, Reader]:
    if type_ in TEMPORAL and spelling.date_format:
        return {"": partial(_formatted, type_, spelling.date_format)}
    if type_ in TEMPORAL:
        return {
            "date_format='%d/%m/%Y'": partial(_moment, type_, "%d %m %Y"),
            "date_format='%m/%d/%Y'": partial(_moment, type_, "%m %d %Y"),
        }
    plain: dict[str, Reader] = {
        "boolean": lambda text: _BOOLEANS[text.casefold()],
        "binary": partial(base64.b64decode, validate=True),
        "time": time.fromisoformat,
    }
    if type_ not in plain:
        message = f"{place.label} holds text, so '{place.column}' cannot be read as {type_}."
        raise fault(Code.TYPE_NOT_HELD, message, "Use Parquet.")
    return {"": plain[type_]}


def _number(type_: str, mark: str, text: str) -> object:
    text = text.replace("\N{MINUS SIGN}", "-")
    if owed := re.fullmatch(r"\((\d.*)\)|(\d.*)-", text):  # As ledgers write a negative amount.
        text = f"-{owed[1] or owed[2]}"
    group = r"[,'\u2019\s]" if mark == "." else r"[.'\u2019\s]"
    whole, found, fraction = text.partition(mark)
    if re.fullmatch(rf"[+-]?[1-9]\d{{0,2}}(?:{group}\d{{3}})+", whole):
        whole = re.sub(group, "", whole)
    if "." in whole or "_" in text:
        raise ValueError(text)
    number = Decimal(f"{whole}.{fraction}" if found else whole)
    if type_ in FLOATS:
        return float(number)
    if not number.is_finite() or abs(number.adjusted()) > 80:
        raise ValueError(text)
    if type_ in INTEGERS and number != int(number):
        raise ValueError(text)
    return pa.scalar(int(number) if type_ in INTEGERS else number, arrow.to_type(type_)).as_py()


def _formatted(type_: str, date_format: str, text: str) -> object:
    with suppress(ValueError):
        return _fitted(type_, datetime.strptime(text, date_format))
    return _fitted(type_, datetime.fromisoformat(text))  # As we write it, after an append.


def _moment(type_: str, order: str, text: str) -> object:
    clock = _CLOCK.search(text)
    day = _day(text[: clock.start()] if clock else text, order)
    if clock is None:
        return _fitted(type_, day)
    hour, rest, half, zone = int(clock[1]), clock[2], clock[3], (clock[4] or "").upper()
    if half:
        hour = hour % 12 + 12 * (half.upper() == "PM")
    reading = time.fromisoformat(f"{hour:02}:{rest}{'Z' if zone.isalpha() else zone}")
    return _fitted(type_, datetime.combine(day, reading))


@lru_cache(maxsize=2**16)
def _day(text: str, order: str) -> datetime:
    if re.fullmatch(r"\d{8}", text):
        return datetime.fromisoformat(text)
    words = re.sub(r"(?<=\d)(?:st|nd|rd|th)\b|[\s,./-]+", " ", text).strip()
    for spelling in (*_CLEAR_DAYS, "%d %m %Y" if "." in text else order):
        with suppress(ValueError):
            return datetime.strptime(words, spelling)
    raise ValueError(text)


def _fitted(type_: str, moment: datetime) -> object:
    """Refuses to drop a time of day or a zone. An instant with no zone is in UTC."""
    if type_ == "timestamp":
        return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
    if moment.tzinfo or (type_ == "date" and moment.time() != time()):
        raise ValueError(moment)
    return moment.date() if type_ == "date" else moment

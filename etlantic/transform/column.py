"""The symbolic column. It records an expression, and holds no data."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from enum import Enum
from typing import TYPE_CHECKING, Any, NoReturn, TypeAlias

from etlantic.diagnostics import (
    Code,
    Diagnostic,
    DiagnosticError,
    caller_location,
    did_you_mean,
    redact,
)
from etlantic.transform import types
from etlantic.transform.expr import Expr

ColumnOrName: TypeAlias = "ColumnExpr | str"
NATIVE_HINT = "Write this step as a native implementation instead."


class NoSuchCall(DiagnosticError, AttributeError):
    """A name that the portable API lacks. `hasattr` still works on our objects."""


def misuse(
    message: str, hint: str | None = None, code: Code = Code.NOT_PORTABLE
) -> DiagnosticError:
    """An error at the user's current line."""
    return DiagnosticError(Diagnostic(code, message, location=caller_location(), hint=hint))


def no_such_call(message: str, name: str, known: Iterable[str]) -> NoSuchCall:
    hint = did_you_mean(name, (found for found in known if not found.startswith("_")))
    return NoSuchCall(*misuse(message, hint or NATIVE_HINT).diagnostics)


def call(op: str, *arguments: object, value: object = None) -> ColumnExpr:
    """An operation on columns. Any other argument is a literal, a string too."""
    return ColumnExpr(Expr(op, tuple(map(as_expr, arguments)), value, location=caller_location()))


def as_expr(value: object) -> Expr:
    if isinstance(value, ColumnExpr):
        return value._expr
    plain = value.value if isinstance(value, Enum) else value
    type_ = types.of_value(plain)
    if type_ is None or (isinstance(plain, float) and not math.isfinite(plain)):
        raise _not_a_literal(plain)
    if isinstance(plain, str):
        plain = text(plain, "A literal")
    elif isinstance(plain, float):
        plain = float(plain)  # NumPy's floats are a subclass.
    return Expr("lit", value=plain, type=type_, location=caller_location())


def _not_a_literal(value: object) -> DiagnosticError:
    kind = type(value)
    if hasattr(value, "get_secret_value"):
        return misuse("A secret cannot be part of a portable plan.", code=Code.SECRET_IN_PLAN)
    if callable(value) and kind.__module__.partition(".")[0] not in ("pyspark", "polars"):
        message = "A lambda or function cannot be part of a portable plan: no engine can read it."
        return misuse(message, "Build the logic from etlantic.transform.functions.")
    if isinstance(value, int | float):
        return misuse(f"{value!r} is not a finite 64-bit number, so a plan cannot hold it.")
    message = f"A {kind.__module__}.{kind.__qualname__} cannot be part of a portable plan."
    return misuse(message, "Use etlantic.transform.functions, numbers, strings and dates.")


def text(value: object, what: str) -> str:
    """A string that the plan will hold."""
    if not isinstance(value, str):
        raise misuse(f"{what} must be a plain string, not a {type(value).__name__}.")
    if redact(value) != value:
        message = f"{what} looks like a credential, and plans are stored and shown: {redact(value)}"
        raise misuse(message, "Pass it as a parameter.", Code.SECRET_IN_PLAN)
    return str(value)


def whole(value: object, what: str, least: int = -(2**31), most: int = 2**31 - 1) -> int:
    if not isinstance(value, int) or isinstance(value, bool) or not least <= value <= most:
        shown = "a column" if isinstance(value, ColumnExpr) else repr(value)
        raise misuse(f"{what} must be a whole number from {least} to {most}, not {shown}.")
    return value


def named(column: object) -> ColumnExpr:
    """Where PySpark takes a column or its name."""
    if isinstance(column, str):
        return call("ref", value=(column, None))
    return column if isinstance(column, ColumnExpr) else ColumnExpr(as_expr(column))


def flat(values: Iterable[Any]) -> list[Any]:
    """PySpark takes `f(a, b)` and `f([a, b])` alike."""
    found: list[Any] = []
    for value in values:
        if isinstance(value, set | frozenset):
            found += sorted(value, key=repr)  # A set's order differs between processes.
        else:
            found += value if isinstance(value, list | tuple | range) else [value]
    return found


def _operator(op: str, reflected: bool = False) -> Callable[[ColumnExpr, object], ColumnExpr]:
    def method(self: ColumnExpr, other: object) -> ColumnExpr:
        return call(op, other, self) if reflected else call(op, self, other)

    return method


def _ordering(descending: bool, nulls_first: bool) -> Callable[[ColumnExpr], ColumnExpr]:
    return lambda self: call("sort_key", self, value=(descending, nulls_first))


class ColumnExpr:
    """A column of a portable definition, spelled as in PySpark."""

    __slots__ = ("_expr",)

    def __init__(self, expr: Expr) -> None:
        self._expr = expr

    __add__, __radd__ = _operator("add"), _operator("add", True)
    __sub__, __rsub__ = _operator("sub"), _operator("sub", True)
    __mul__, __rmul__ = _operator("mul"), _operator("mul", True)
    __truediv__, __rtruediv__ = _operator("div"), _operator("div", True)
    __mod__, __rmod__ = _operator("mod"), _operator("mod", True)
    __pow__, __rpow__ = _operator("power"), _operator("power", True)
    __and__, __rand__ = _operator("and"), _operator("and", True)
    __or__, __ror__ = _operator("or"), _operator("or", True)
    __gt__, __ge__, __lt__, __le__ = map(_operator, ("gt", "ge", "lt", "le"))
    eqNullSafe = _operator("null_safe_eq")
    contains = _operator("contains")
    startswith = _operator("starts_with")
    endswith = _operator("ends_with")
    asc = asc_nulls_first = _ordering(False, True)
    asc_nulls_last = _ordering(False, False)
    desc = desc_nulls_last = _ordering(True, False)
    desc_nulls_first = _ordering(True, True)

    def __eq__(self, other: object) -> ColumnExpr:  # type: ignore[override]
        return call("eq", self, other)

    def __ne__(self, other: object) -> ColumnExpr:  # type: ignore[override]
        return call("ne", self, other)

    def __invert__(self) -> ColumnExpr:
        return call("not", self)

    def __neg__(self) -> ColumnExpr:
        return call("neg", self)

    def __abs__(self) -> ColumnExpr:
        return call("abs", self)

    def __bool__(self) -> NoReturn:
        raise misuse(
            "A column or parameter has no truth value while the plan is built: it holds no data.",
            "Use &, | and ~ for and, or and not, and F.when() or filter() for if.",
        )

    def __iter__(self) -> NoReturn:
        raise misuse("A column holds no data to iterate over.", "For `in`, use isin().")

    def __format__(self, spec: str) -> NoReturn:
        raise misuse("A column or parameter has no value to put in a string.", "Use F.concat().")

    def __getitem__(self, key: object) -> ColumnExpr:
        """A list's element from 0, a map's value or a struct's field. It must be there."""
        return call("index", self, key)

    getItem = __getitem__

    def getField(self, name: str) -> ColumnExpr:
        return call("field", self, value=text(name, "A field's name"))

    def alias(self, name: str) -> ColumnExpr:
        return call("alias", self, value=text(name, "A column's name"))

    def isNull(self) -> ColumnExpr:
        return call("is_null", self)

    def isNotNull(self) -> ColumnExpr:
        return ~self.isNull()

    def isin(self, *values: object) -> ColumnExpr:
        return call("one_of", self, *flat(values))

    def between(self, lower: object, upper: object) -> ColumnExpr:
        """Both bounds are included."""
        return call("and", call("ge", self, lower), call("le", self, upper))

    def substr(self, startPos: int | ColumnExpr, length: int | ColumnExpr) -> ColumnExpr:
        """The first character is at 1, as in PySpark."""
        if isinstance(startPos, ColumnExpr):
            return call("substr", self, call("sub", startPos, 1), length)
        if whole(startPos, "The position") < 0:
            start = call("add", call("length", self), startPos)
            left = call("greatest", call("add", length, call("least", start, 0)), 0)
            return call("substr", self, call("greatest", start, 0), left)
        return call("substr", self, max(startPos - 1, 0), length)

    def cast(self, dataType: object) -> ColumnExpr:
        """A value that does not convert fails the step."""
        return call("to_type", self, value=_type(dataType))

    astype = cast

    def try_cast(self, dataType: object) -> ColumnExpr:
        """A value that does not convert gives null."""
        return call("to_type_or_null", self, value=_type(dataType))

    def when(self, condition: ColumnExpr, value: object) -> ColumnExpr:
        return self._continue_when("when", condition, value)

    def otherwise(self, value: object) -> ColumnExpr:
        return self._continue_when("otherwise", value)

    def over(self, window: object) -> ColumnExpr:
        return call("over", self, value=window)

    def _continue_when(self, method: str, *more: object) -> ColumnExpr:
        if self._expr.op != "when" or len(self._expr.args) % 2:
            raise misuse(f"{method}() must follow F.when(), and come before otherwise().")
        return ColumnExpr(replace(self._expr, args=(*self._expr.args, *map(as_expr, more))))

    def __repr__(self) -> str:
        return f"ColumnExpr<{self._expr.op}>"

    if not TYPE_CHECKING:

        def __getattr__(self, name):
            raise no_such_call(f"A portable column has no '{name}'.", name, dir(ColumnExpr))


def _type(spelling: object) -> str:
    if found := types.parse(spelling):
        return found
    known = (*types.SIMPLE, "decimal(p,s)")
    hint = did_you_mean(str(spelling), known) or f"The types are {', '.join(known)}."
    raise misuse(f"There is no portable cast to {spelling!r}.", hint, Code.ILL_TYPED)

"""Read DTCS expressions as the columns that a user could have written."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from datetime import date, datetime
from decimal import Decimal
from typing import Any

from etlantic.diagnostics import Code, DiagnosticError, fault, needs_extra
from etlantic.schema import INTEGERS
from etlantic.transform import functions as F
from etlantic.transform import scope
from etlantic.transform.column import ColumnExpr, as_expr, call, text
from etlantic.transform.dtcs import names
from etlantic.transform.expr import Expr
from etlantic.transform.scope import Fields

with needs_extra("contracts"):
    import dtcs

_BINARY = {theirs: ours for ours, theirs in names.BINARY.items()} | {"contains": "contains"}
_UNARY = {theirs: ours for ours, theirs in names.UNARY.items()}
_CALLS = {theirs: ours for ours, theirs in names.CALLS.items()}
_CALLS |= {"if_null": "coalesce", "min": "least", "max": "greatest"}
_WHITESPACE = "".join(filter(str.isspace, map(chr, (*range(0x1C), *range(0x20, 0x3001)))))


def outside(what: str) -> DiagnosticError:
    hint = "The kernel, relational, window and complex-types profiles are supported."
    return fault(Code.OUTSIDE_PROFILES, f"The plan uses {what}, which is not supported.", hint)


class Expressions:
    def __init__(self, fields: Fields, parameters: Mapping[str, ColumnExpr]) -> None:
        self._fields = fields
        self._parameters = parameters

    def __call__(self, node: Any) -> ColumnExpr:
        if isinstance(node, str):
            node = dtcs.expression_to_structured(node)
        match node["kind"]:
            case "literal":
                exact = node.get(names.EXACT_VALUE)
                value = node["value"]["value"] if exact is None else Decimal(exact)
                is_float = node["value"]["type"] == "decimal" and exact is None
                return F.lit(float(value) if is_float else value)
            case "fieldRef" if node.get("scope") == "parameter":
                return self._parameters[node["target"]]
            case "fieldRef":
                return F.col(node["target"])
            case "unary":
                return self._unary(_UNARY[node["op"]], self(node["expr"]))
            case "binary" if (whole := self._widened(node)) is not None:
                return call("div", whole, self(node["right"]))
            case "binary":
                return self._binary(node["op"], self(node["left"]), node["right"])
            case "call":
                return self._call(node["callee"].removeprefix("dtcs:"), node)
        raise outside(f"a {node['kind']} expression")

    def _widened(self, node: Mapping[str, Any]) -> ColumnExpr | None:
        """The whole number that a division widens first, as our `/` does by itself."""
        left = node["left"]
        if node["op"] != "div" or isinstance(left, str) or left.get("callee") != "dtcs:to_decimal":
            return None
        (value,) = map(self, left["args"])
        type_ = scope.resolve(as_expr(value), self._fields).type
        return value if type_ in (*INTEGERS, "void") else None

    def _unary(self, op: str, operand: ColumnExpr) -> ColumnExpr:
        literal = as_expr(operand)
        if op == "neg" and literal.op == "lit" and literal.type in ("bigint", "double"):
            return F.lit(-literal.value)
        return call(op, operand)

    def _binary(self, op: str, left: ColumnExpr, right: Any) -> ColumnExpr:
        if op == "in":
            if right.get("callee") != "dtcs:list":
                raise outside("`in` with anything but a list of values")
            return left.isin(*map(self, right["args"]))
        if op != "div":
            return call(_BINARY[op], left, self(right))
        operands = left, self(right)
        whole = all(
            scope.resolve(as_expr(side), self._fields).type in INTEGERS for side in operands
        )
        return call("quotient" if whole else "div", *operands)

    def _call(self, name: str, node: Mapping[str, Any]) -> ColumnExpr:
        exact = node.get(names.EXACT_TYPE)
        if name == "null_if" and exact:
            return ColumnExpr(Expr("lit", type=text(exact, "A type")))
        if name not in _CALLS and name not in _SPECIAL and name not in ("cast", "try_cast"):
            raise outside(f"dtcs:{name}")
        args = list(map(self, node["args"]))
        if name in _CALLS:
            return call(_CALLS[name], *args)
        if name in _SPECIAL:
            return _SPECIAL[name](*args)
        value, target, *mode = args
        type_ = exact or names.our_type(_option(target))
        on_error = _option(mode[0]) if mode else "fail" if name == "cast" else "invalid"
        if on_error not in ("fail", "null"):
            raise outside(f"a cast that gives {on_error} values")
        return value.cast(type_) if on_error == "fail" else value.try_cast(type_)


def _option(column: ColumnExpr) -> Any:
    if (node := as_expr(column)).op != "lit":
        raise outside("a computed unit, format or other option")
    return node.value


def _with_options(function: Callable[..., ColumnExpr], columns: int) -> Callable[..., ColumnExpr]:
    return lambda *args: function(*args[:columns], *map(_option, args[columns:]))


def _parse_date(value: ColumnExpr, format: str = "%Y-%m-%d") -> ColumnExpr:
    if format != "%Y-%m-%d":
        raise outside(f"the dtcs-format {format!r}")
    node = as_expr(value)
    return F.lit(date.fromisoformat(node.value)) if node.op == "lit" else value.cast("date")


def _parse_datetime(value: ColumnExpr, format: str | None = None) -> ColumnExpr:
    if format is not None:
        raise outside(f"the dtcs-format {format!r}")
    node = as_expr(value)
    return (
        F.lit(datetime.fromisoformat(node.value)) if node.op == "lit" else value.cast("timestamp")
    )


_SPECIAL: dict[str, Callable[..., ColumnExpr]] = {
    "between": ColumnExpr.between,
    "concat_ws": lambda separator, *parts: F.concat_ws(_option(separator), *parts),
    "to_string": F.to_string,
    "to_decimal": F.to_decimal,
    "is_missing": F.is_missing,
    "is_invalid": F.is_invalid,
    "current_date": F.current_date,
    "replace": _with_options(F.replace, 1),
    "round": _with_options(F.round, 1),
    "ltrim": _with_options(lambda value, chars=_WHITESPACE: F.ltrim(value, chars), 1),
    "rtrim": _with_options(lambda value, chars=_WHITESPACE: F.rtrim(value, chars), 1),
    "field": _with_options(ColumnExpr.getField, 1),
    "parse_date": _with_options(_parse_date, 1),
    "parse_datetime": _with_options(_parse_datetime, 1),
    "date_add": _with_options(F.date_add, 2),
    "date_diff": _with_options(F.date_diff, 2),
    "date_trunc": _with_options(lambda value, unit: F.date_trunc(unit, value), 1),
    "extract": _with_options(lambda value, unit: F.extract(unit, value), 1),
    "date_part": _with_options(lambda value, unit: F.extract(unit, value), 1),
    "at_timezone": _with_options(F.at_timezone, 1),
}

"""Constructors for lowered expressions. Each has a type, and its arguments agree in theirs."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from decimal import Decimal
from typing import Any, TypeAlias

from etlantic.schema import FLOATS
from etlantic.transform import types
from etlantic.transform.expr import Expr

Mark: TypeAlias = Callable[[str], str]
"""Turns a reason into the text that an engine raises."""

_STRICT = frozenset({"add", "sub", "mul", "div", "mod", "float_mod", "quotient", "convert", "abs"})


def op(name: str, type_: str, *args: Expr, value: object = None) -> Expr:
    return Expr(name, args, value, type=type_)


def constant(value: Any, type_: str) -> Expr:
    if value is not None and type_ in FLOATS:
        value = float(value)
    elif value is not None and types.is_decimal(type_):
        value = Decimal(value)
    literal = op("lit", types.of_value(value) or type_, value=value)
    return op("convert", type_, literal, value=type_)


def constant_value(node: Expr) -> Any:
    """None unless `node` is a constant."""
    return node.args[0].value if node.op == "convert" and node.args[0].op == "lit" else None


def null(type_: str) -> Expr:
    return constant(None, type_)


def convert(value: Expr, type_: str) -> Expr:
    """For a value that is known to convert. Between instants and clock readings, it is in UTC."""
    return value if value.type == type_ else op("convert", type_, value, value=type_)


def _like(other: object, model: Expr) -> Expr:
    return other if isinstance(other, Expr) else constant(other, model.type)


def test(name: str, left: Expr, right: object) -> Expr:
    return op(name, "boolean", left, _like(right, left))


def calc(name: str, left: Expr, right: object) -> Expr:
    """Arithmetic that cannot overflow."""
    return op(name, left.type, left, _like(right, left))


def is_null(value: Expr) -> Expr:
    return op("is_null", "boolean", value)


def not_(value: Expr) -> Expr:
    return op("not", "boolean", value)


def every(terms: Iterable[Expr], name: str = "and") -> Expr:
    found = list(terms)
    if len(found) <= 1:
        return found[0] if found else constant(name == "and", "boolean")
    middle = len(found) // 2
    return op(name, "boolean", every(found[:middle], name), every(found[middle:], name))


def some(terms: Iterable[Expr]) -> Expr:
    return every(terms, "or")


def within(value: Expr, least: object, most: object) -> Expr:
    return every([test("ge", value, least), test("le", value, most)])


def matches(value: Expr, pattern: str) -> Expr:
    """The whole of a one-line text. In Java, `$` alone would also match before a line break."""
    whole = op("matches", "boolean", value, value=f"^(?:{pattern})$")
    return every([whole, not_(op("matches", "boolean", value, value="[^ -~]"))])


def when(*args: Expr) -> Expr:
    """Condition, value, and so on, and then the default."""
    return op("when", args[1].type, *args) if len(args) > 1 else args[0]


def only_if(value: Expr, condition: Expr) -> Expr:
    return when(condition, value, null(value.type))


def fail_if(value: Expr, condition: Expr, message: str) -> Expr:
    return op("fail_if", value.type, value, condition, value=message)


def present(value: Expr) -> Expr:
    """Whether arithmetic has no null operand, without doing it a second time."""
    leaves: dict[Expr, None] = {}
    pending = [value]
    while pending:
        node = pending.pop()
        if node.op == "fail_if":
            pending.append(node.args[0])
        elif node.op in _STRICT and node.args[0].op != "lit":
            pending += node.args
        elif constant_value(node) is None:
            leaves[node] = None
    return every(not_(is_null(leaf)) for leaf in leaves)


def both(first: Expr, second: Expr, name: str = "and") -> Expr:
    """`first & second`, or `first | second`, where `second` cannot fail once `first` decides."""
    combined = op(name, "boolean", first, second)
    if not second.can_fail():
        return combined
    decided = first if name == "or" else not_(first)
    return when(decided, constant(name == "or", "boolean"), combined)

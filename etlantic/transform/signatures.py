"""The closed set of portable operations, and the type that each gives."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import UTC, date, datetime
from decimal import Decimal

from etlantic.diagnostics import Code, Diagnostic, DiagnosticError, did_you_mean, quoted
from etlantic.schema import FLOATS, INTEGERS, TEMPORAL, is_numeric
from etlantic.transform import types
from etlantic.transform.expr import Expr
from etlantic.transform.types import VOID

AGGREGATES = frozenset({"count", "count_values", "count_distinct", "sum", "avg", "min", "max"})
RANKINGS = frozenset({"row_number", "rank", "dense_rank"})
WINDOW_ONLY = RANKINGS | {"lag", "lead", "first_value", "last_value"}
COMPARISONS = ("eq", "ne", "gt", "ge", "lt", "le", "null_safe_eq")
UNITS = ("year", "month", "day", "hour", "minute")
PARTS = (*UNITS, "second")

_Rule = Callable[[Expr], str]
_KINDS: dict[str, Callable[[str], bool]] = {
    "a boolean": "boolean".__eq__,
    "a string": "string".__eq__,
    "a number": is_numeric,
    "an integer": INTEGERS.__contains__,
    "a date or timestamp": TEMPORAL.__contains__,
    "a timestamp with a zone": "timestamp".__eq__,
    "a plain value": lambda type_: not types.is_nested(type_),
    "a number, string, date or timestamp": lambda t: is_numeric(t) or t in ("string", *TEMPORAL),
    "anything": lambda type_: True,
}
BOOLEAN, STRING, NUMBER, INTEGER, MOMENT, INSTANT, PLAIN, ORDERED, ANYTHING = _KINDS
_SPELLED = {
    "and": "&",
    "or": "|",
    "not": "~",
    "add": "+",
    "sub": "-",
    "mul": "*",
    "div": "/",
    "mod": "%",
    "neg": "-",
    "eq": "==",
    "ne": "!=",
    "gt": ">",
    "ge": ">=",
    "lt": "<",
    "le": "<=",
    "join_text": "concat_ws",
    "one_of": "isin",
    "null_safe_eq": "eqNullSafe",
}


def refusal(node: Expr, code: Code, message: str, hint: str | None = None) -> DiagnosticError:
    """An error at the line where the user wrote `node`."""
    return DiagnosticError(Diagnostic(code, message, location=node.location, hint=hint))


def typed(node: Expr) -> Expr:
    """`node`, whose arguments have their types, with its own."""
    if node.op not in _RULES:
        raise refusal(node, Code.NOT_PORTABLE, f"'{node.op}' is not a portable operation.")
    if node.op in _SIDE_BY_SIDE:
        node = replace(node, args=_adapt_literals(node))
    return replace(node, type=_RULES[node.op](node))


def expect(node: Expr, kind: str, user: str) -> None:
    if node.type != VOID and not _KINDS[kind](node.type):
        hint = "Convert it with cast()." if not types.is_nested(node.type) else None
        raise refusal(node, Code.ILL_TYPED, f"{user} needs {kind}, but {_is(node)}.", hint)


def branches(node: Expr) -> tuple[Expr, ...]:
    """The values among the arguments of `when`: condition, value, ..., and the default."""
    return (*node.args[1::2], *node.args[len(node.args) // 2 * 2 :])


def meeting(nodes: Sequence[Expr]) -> str | None:
    return types.common(node.type for node in nodes)


def operand_types(node: Expr) -> tuple[str, str]:
    """The types on which arithmetic is done.

    Decimals are narrowed until the exact result has 38 digits at most. A value that does not fit
    then fails, where an engine would have rounded the result in its own way.
    """
    shared = types.widest(meeting(node.args) or VOID)
    if not types.is_decimal(shared):
        return shared, shared
    (whole1, scale1), (whole2, scale2) = map(_digits, node.args)
    if node.op != "mul":
        scale = max(scale1, scale2)
        both = types.decimal(min(max(whole1, whole2) + scale, types.MAX_DIGITS - 1), scale)
        return both, both
    room = types.MAX_DIGITS - 1 - scale1 - scale2
    if room < min(whole1 + whole2, 8):
        message = f"The product would have {scale1 + scale2} decimal places, which is too many."
        raise refusal(node, Code.ILL_TYPED, message, "Round a factor, or cast it to double.")
    whole1 = min(whole1, max(room - whole2, room // 2))
    whole2 = min(whole2, room - whole1)
    return types.decimal(whole1 + scale1, scale1), types.decimal(whole2 + scale2, scale2)


def _digits(node: Expr) -> tuple[int, int]:
    if node.op == "lit" and node.type == "bigint":
        return len(str(abs(node.value))), 0
    return types.digits(node.type)


def _is(node: Expr) -> str:
    if node.op == "lit":
        return f"{node.value!r} is {node.type}"
    subject = f"'{node.value}'" if node.op in ("col", "param") else f"the result of {_name(node)}"
    return f"{subject} is {node.type}"


def _name(node: Expr) -> str:
    return f"'{_SPELLED[node.op]}'" if node.op in _SPELLED else f"{node.op}()"


def _adapt_literals(node: Expr) -> tuple[Expr, ...]:
    """Beside a date, "2024-01-31" is a date; beside a decimal, 0.1 is exactly a tenth."""
    values = branches(node) if node.op == "when" else node.args
    beside = meeting([value for value in values if value.op != "lit"]) or VOID
    return tuple(_adapt(arg, beside) if arg.op == "lit" else arg for arg in node.args)


def _adapt(literal: Expr, beside: str) -> Expr:
    value = literal.value
    if isinstance(value, float) and types.is_decimal(beside):
        value = Decimal(repr(value))
    elif isinstance(value, str) and beside in TEMPORAL:
        try:
            value = date.fromisoformat(value) if len(value) <= 10 else datetime.fromisoformat(value)
        except ValueError:
            message = f"{value!r} stands beside a {beside}, but is not a date."
            raise refusal(literal, Code.ILL_TYPED, message, "Write it as 2024-01-31.") from None
        if isinstance(value, datetime) and beside == "timestamp":
            value = value.replace(tzinfo=value.tzinfo or UTC)
    type_ = types.of_value(value)
    return replace(literal, value=value, type=type_) if type_ else literal


def _takes(*kinds: str, gives: str | _Rule, more: bool = False, optional: int = 0) -> _Rule:
    """`more` lets the last kind repeat."""

    def rule(node: Expr) -> str:
        if len(node.args) < len(kinds) - optional or (len(node.args) > len(kinds) and not more):
            wanted = f"{'at least ' if more or optional else ''}{len(kinds) - optional}"
            message = f"{_name(node)} takes {wanted} column(s), not {len(node.args)}."
            raise refusal(node, Code.ILL_TYPED, message)
        for index, argument in enumerate(node.args):
            expect(argument, kinds[min(index, len(kinds) - 1)], _name(node))
        return gives if isinstance(gives, str) else gives(node)

    return rule


def _shared(node: Expr, values: Sequence[Expr] = ()) -> str:
    values = values or node.args
    if found := meeting(values):
        return found
    kinds = {value.type: value for value in values if value.type != VOID}
    message = (
        f"{_name(node)} needs values of one type, but {' and '.join(map(_is, kinds.values()))}."
    )
    raise refusal(node, Code.ILL_TYPED, message, "Convert one with cast().")


def _compared(node: Expr) -> str:
    _shared(node)
    return "boolean"


def _one_of(node: Expr) -> str:
    if any(item.type == VOID for item in node.args[1:]):
        message = "isin() cannot hold None, because null equals nothing."
        raise refusal(node, Code.ILL_TYPED, message, "Add `| column.isNull()`.")
    items = [
        replace(item, type=types.parts(item.type)[0]) if is_list_parameter(item) else item
        for item in node.args[1:]
    ]
    if any(item.op not in ("lit", "param") for item in items):
        message = "isin() takes plain values and parameters."
        raise refusal(node, Code.NOT_PORTABLE, message, "Use a semi join to look in a column.")
    return _takes(PLAIN, gives=_compared, more=True)(replace(node, args=(node.args[0], *items)))


def is_list_parameter(node: Expr) -> bool:
    return node.op == "param" and node.type.startswith("array")


def _when(node: Expr) -> str:
    for condition in node.args[: len(node.args) // 2 * 2 : 2]:
        expect(condition, BOOLEAN, "when()")
    return _shared(node, branches(node))


def _arithmetic(node: Expr) -> str:
    first, second = operand_types(node)
    if not types.is_decimal(first):
        return first
    (whole1, scale1), (whole2, scale2) = types.digits(first), types.digits(second)
    if node.op == "mul":
        return types.decimal(whole1 + whole2 + scale1 + scale2 + 1, scale1 + scale2)
    return types.decimal(whole1 + scale1 + (node.op != "mod"), scale1)


def _first(node: Expr) -> str:
    return node.args[0].type


def _widened(node: Expr) -> str:
    return types.widest(_first(node))


def _rounded(node: Expr) -> str:
    if not types.is_decimal(_first(node)):
        return _widened(node)
    whole, scale = types.digits(_first(node))
    places = max(node.value, 0)
    return _first(node) if node.value >= scale else types.decimal(whole + 1 + places, places)


def _summed(node: Expr) -> str:
    if not types.is_decimal(_first(node)):
        return _widened(node)
    whole, scale = types.digits(_first(node))
    return types.decimal(whole + scale + 10, scale)


def _converted(node: Expr) -> str:
    source, target = _first(node), str(node.value)
    families = (lambda t: is_numeric(t) or t == "boolean", TEMPORAL.__contains__)
    known = source in (*types.SIMPLE, VOID) or types.is_decimal(source)
    related = any(family(source) and family(target) for family in families)
    if not known or not (related or "string" in (source, target) or source == VOID):
        message = f"There is no portable cast to {target}: {_is(node.args[0])}."
        raise refusal(node, Code.ILL_TYPED, message)
    return target


def _in_unit(known: Sequence[str], gives: str | _Rule) -> _Rule:
    def rule(node: Expr) -> str:
        if node.value not in known:
            message = f"{_name(node)} has no unit {node.value!r}. It has {quoted(known)}."
            raise refusal(node, Code.NOT_PORTABLE, message, did_you_mean(str(node.value), known))
        if node.op == "date_diff":
            _shared(node)
        elif _first(node) == "date" and node.value in PARTS[3:]:
            message = f"A date has no {node.value}, and {_is(node.args[0])}."
            raise refusal(node, Code.ILL_TYPED, message, "Cast it to a timestamp.")
        return gives if isinstance(gives, str) else gives(node)

    return rule


def _moment(node: Expr) -> str:
    return "timestamp_ntz" if _first(node) == VOID else _first(node)


def _member(node: Expr) -> str:
    if not _first(node).startswith("struct"):
        message = f"Only a struct has a field '{node.value}', but {_is(node.args[0])}."
        raise refusal(node, Code.ILL_TYPED, message)
    members = types.members(_first(node))
    if node.value not in members:
        message = f"There is no field '{node.value}' in {_first(node)}."
        raise refusal(node, Code.UNKNOWN_COLUMN, message, did_you_mean(node.value, members))
    return members[node.value]


def _element(node: Expr) -> str:
    container, key = node.args
    if not container.type.startswith(("array", "map")):
        message = f"Only a list or a map has elements, but {_is(container)}."
        raise refusal(node, Code.ILL_TYPED, message)
    *keys, element = types.parts(container.type)
    if keys and keys[0] not in ("string", *INTEGERS):
        message = f"Only maps with string or integer keys are portable, and {_is(container)}."
        raise refusal(node, Code.ILL_TYPED, message)
    expect(key, STRING if keys == ["string"] else INTEGER, "The key")
    return element


def _rounded_whole(node: Expr) -> str:
    if _first(node) in (*FLOATS, *INTEGERS, VOID):
        return "bigint"
    return _rounded(replace(node, value=0))


def _group(names: str, rule: _Rule) -> dict[str, _Rule]:
    return dict.fromkeys(names.split(), rule)


_RULES: dict[str, _Rule] = {
    **_group("and or", _takes(BOOLEAN, BOOLEAN, gives="boolean")),
    "not": _takes(BOOLEAN, gives="boolean"),
    **_group(" ".join(COMPARISONS), _takes(PLAIN, PLAIN, gives=_compared)),
    "is_null": _takes(ANYTHING, gives="boolean"),
    "one_of": _one_of,
    "when": _takes(ANYTHING, ANYTHING, gives=_when, more=True),
    "coalesce": _takes(ANYTHING, gives=_shared, more=True),
    "null_if": _takes(PLAIN, PLAIN, gives=_shared),
    **_group("least greatest", _takes(ORDERED, ORDERED, gives=_shared, more=True)),
    **_group("add sub mul mod", _takes(NUMBER, NUMBER, gives=_arithmetic)),
    **_group("div power", _takes(NUMBER, NUMBER, gives="double")),
    "quotient": _takes(INTEGER, INTEGER, gives="bigint"),
    **_group("neg abs", _takes(NUMBER, gives=_widened)),
    "round": _takes(NUMBER, gives=_rounded),
    **_group("floor ceil", _takes(NUMBER, gives=_rounded_whole)),
    "sqrt": _takes(NUMBER, gives="double"),
    **_group("lower upper ltrim rtrim", _takes(STRING, gives="string")),
    **_group("concat join_text", _takes(STRING, gives="string", more=True)),
    "substr": _takes(STRING, INTEGER, INTEGER, gives="string", optional=1),
    "replace": _takes(STRING, gives="string"),
    "length": _takes(STRING, gives="bigint"),
    **_group("contains starts_with ends_with", _takes(STRING, STRING, gives="boolean")),
    **_group("to_type to_type_or_null to_integer", _takes(ANYTHING, gives=_converted)),
    "now": _takes(gives="timestamp"),
    "date_add": _takes(MOMENT, INTEGER, gives=_in_unit(UNITS, _moment)),
    "date_diff": _takes(MOMENT, MOMENT, gives=_in_unit(UNITS, "bigint")),
    "date_trunc": _takes(MOMENT, gives=_in_unit(PARTS, _moment)),
    "extract": _takes(MOMENT, gives=_in_unit(PARTS, "bigint")),
    "at_timezone": _takes(INSTANT, gives="timestamp_ntz"),
    "field": _takes(ANYTHING, gives=_member),
    **_group("index element_at", _takes(ANYTHING, PLAIN, gives=_element)),
    **_group("count row_number rank dense_rank", _takes(gives="bigint")),
    "count_values": _takes(ANYTHING, gives="bigint"),
    "count_distinct": _takes(PLAIN, gives="bigint"),
    "sum": _takes(NUMBER, gives=_summed),
    "avg": _takes(NUMBER, gives="double"),
    **_group("min max first_value last_value", _takes(PLAIN, gives=_first)),
    **_group("lag lead", _takes(PLAIN, PLAIN, gives=_shared, optional=1)),
}
_SIDE_BY_SIDE = frozenset(
    {*COMPARISONS, "one_of", "when", "coalesce", "null_if", "least", "greatest", "date_diff"}
    | {"add", "sub", "mul", "mod", "lag", "lead"}
)

OPERATIONS = frozenset(_RULES)

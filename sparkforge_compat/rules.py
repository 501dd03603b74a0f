"""Every form that a SparkForge rule can take."""

from __future__ import annotations

import operator
import re
import reprlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from etlantic import Rule
from etlantic.sdk import expr, limits
from sparkforge_compat.errors import ValidationError
from sparkforge_compat.steps import ColumnRules

_TEXT = "_sparkforge_rule_text"
_SQL = "_sparkforge_rule_sql"

_NAMED: dict[str, Callable[[Any], Any]] = {
    "not_null": lambda column: column.isNotNull(),
    "positive": lambda column: column > 0,
    "non_negative": lambda column: column >= 0,
    "non_zero": lambda column: column != 0,
}
_OPERATORS: dict[str, Callable[..., Any]] = {
    "gt": operator.gt,
    "gte": operator.ge,
    "lt": operator.lt,
    "lte": operator.le,
    "eq": operator.eq,
    "ne": operator.ne,
    "like": lambda column, pattern: column.cast("string").like(pattern),
    "in": lambda column, values: column.isin(list(values)),
    "not_in": lambda column, values: ~column.isin(list(values)),
    "between": lambda column, low, high: column.between(low, high),
}
_OPERAND_COUNTS = dict.fromkeys([*_OPERATORS, ">", ">=", "<", "<=", "=", "==", "!=", "<>"], 1) | {
    "between": 2
}


def to_columns(rules: ColumnRules, functions: Any) -> ColumnRules:
    """The same rules with every entry a Column. Converting twice changes nothing."""
    if not isinstance(rules, Mapping):
        raise ValidationError(f"Rules must be a dictionary of lists, not {type(rules).__name__}")
    with limits.recursing("A list of rules", limits.RULE_DEPTH):
        return {
            name: [_column(name, entry, functions) for entry in _entries(listed)]
            for name, listed in rules.items()
        }


def to_engine_rules(rules: ColumnRules, functions: Any) -> tuple[Rule, ...]:
    found: dict[str, Rule] = {}
    for name, columns in to_columns(rules, functions).items():
        for place, column in enumerate(columns, start=1):
            text = _notes(column).get(_TEXT) or _shown(column) or f"rule {place}"
            label = f"{name}: {text}"
            if label in found:
                label = f"{label} #{len(found) + 1}"
            found[label] = Rule(label, expr.native(column), name)
    return tuple(found.values())


def sql_texts(rules: ColumnRules) -> list[str]:
    """The SQL among converted rules."""
    return [
        _notes(each)[_SQL] for columns in rules.values() for each in columns if _SQL in _notes(each)
    ]


def _entries(listed: object) -> Iterator[object]:
    """Group a flat list such as `["not_null", "gt", 0]` into one entry per rule."""
    items = list(listed) if isinstance(listed, list | tuple) else [listed]
    at = 0
    while at < len(items):
        operands = _OPERAND_COUNTS.get(first, 0) if isinstance(first := items[at], str) else 0
        taken = 1 + operands if len(items) - at > operands else 1
        yield items[at : at + taken] if taken > 1 else first
        at += taken


def _column(name: str, entry: object, functions: Any) -> Any:
    if isinstance(entry, list | tuple) and len(entry) == 1:
        return _column(name, entry[0], functions)
    if isinstance(entry, list | tuple):
        return (
            _operation(name, entry, functions) if entry else _labelled(functions.lit(True), "any")
        )
    if isinstance(entry, str):
        named = _NAMED.get(entry)
        return (
            _labelled(named(functions.col(_quote(name))), entry)
            if named
            else _sql(entry, functions)
        )
    if isinstance(entry, bool):
        return functions.lit(entry)
    if hasattr(type(entry), "isNotNull") or type(entry).__name__ == "PyExprStr":  # Sparkless SQL.
        return entry
    raise ValidationError(
        f"A rule for column '{name}' is a {type(entry).__name__}, which cannot be checked",
        suggestions=["Use a Column, a SQL string, a name such as 'not_null', or ['gt', 0]"],
    )


def _operation(name: str, entry: Sequence[Any], functions: Any) -> Any:
    op, *operands = entry
    if not (isinstance(op, str) and op in _OPERATORS and len(operands) == _OPERAND_COUNTS[op]):
        return _sql(" ".join([_quote(name), *map(str, entry)]), functions)
    if op in ("in", "not_in"):
        if not isinstance(operands[0], list | tuple | set | frozenset):
            raise ValidationError(
                f"The '{op}' rule for column '{name}' requires a list, tuple or set"
            )
        if isinstance(operands[0], set | frozenset):
            operands = [sorted(operands[0], key=repr)]  # The plan must not depend on hash order.
    try:
        column = _OPERATORS[op](functions.col(_quote(name)), *operands)
    except (TypeError, ValueError, AttributeError) as error:
        message = f"The '{op}' rule for column '{name}' cannot take {reprlib.repr(operands)[1:-1]}"
        raise ValidationError(message) from error
    return _labelled(column, " ".join([op, *map(repr, operands)]))


def _sql(text: str, functions: Any) -> Any:
    limits.RULE_LENGTH.check(len(text), f"The rule {text[:40]!r}...")
    if re.search("[\\ud800-\\udfff]", text):
        raise ValidationError(f"The rule {text[:40]!r} holds half of a character")
    column = _labelled(functions.expr(text), text)
    _notes(column)[_SQL] = text
    return column


def _labelled(column: Any, text: str) -> Any:
    _notes(column)[_TEXT] = text
    return column


def _notes(column: Any) -> dict[str, Any]:
    """A Sparkless column takes no attributes, so what is noted on it is lost."""
    return getattr(column, "__dict__", {})


def _shown(column: Any) -> str | None:
    found = re.fullmatch(r"Column<'(.*)'>", str(column), re.S)
    return found[1] if found else None


def _quote(name: str) -> str:
    return name if name.isidentifier() else "`" + name.replace("`", "``") + "`"

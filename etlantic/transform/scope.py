"""Resolve the names in an expression, and give each part its type."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from etlantic.diagnostics import Code, DiagnosticError, did_you_mean, limits, quoted
from etlantic.transform import expr, signatures
from etlantic.transform.expr import Expr
from etlantic.transform.signatures import AGGREGATES, WINDOW_ONLY, refusal, typed

_SQL_TEXT = re.compile(r"[<>=+*/()]|\s(?:as|and|or|is|in|like)\s", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Field:
    name: str
    """As the user knows it. After a join, two fields can share one."""
    column: str
    """Unique in the relation."""
    type: str
    aliases: frozenset[str] = frozenset()
    origins: frozenset[object] = frozenset()
    """The frames that this very column came through, so that `frame["name"]` finds it."""

    @property
    def value(self) -> Expr:
        return Expr("col", value=self.column, type=self.type)


Fields = Sequence[Field]
Special = Callable[[Expr], Expr]


def resolve(node: Expr, fields: Fields, special: Special | None = None, depth: int = 0) -> Expr:
    """`special` resolves an aggregate or a window function, where one is allowed."""
    limits.EXPRESSION_DEPTH.check(depth, "The expression", node.location)
    if node.op == "ref":
        return _reference(node, fields)
    if node.op in ("lit", "param", "col"):
        return node
    if node.op == "alias":
        return resolve(node.args[0], fields, special, depth)
    if node.op == "sort_key":
        raise refusal(node, Code.NOT_PORTABLE, "asc() and desc() belong in orderBy().")
    if node.op == "over" or node.op in AGGREGATES | WINDOW_ONLY:
        if special is None:
            raise misplaced(node)
        return special(node)
    if node.op in ("and", "or"):
        node = _balanced(node)
    args = tuple(resolve(argument, fields, special, depth + 1) for argument in node.args)
    if node.op in ("index", "element_at") and _names_a_member(*args):
        return typed(replace(node, op="field", args=args[:1], value=args[1].value))
    result = typed(replace(node, args=args))
    return args[0] if node.op == "to_type" and args[0].type == result.type else result


def misplaced(node: Expr) -> DiagnosticError:
    if node.op in WINDOW_ONLY:
        return refusal(node, Code.NOT_PORTABLE, f"{node.op}() needs a window: add .over(window).")
    if node.op == "over":
        message = "A window function can only be used in select() and withColumn()."
        return refusal(node, Code.NOT_PORTABLE, message, "Give it a column of its own first.")
    message = "An aggregate can only be used in agg() or over a window, and not inside another."
    return refusal(node, Code.NOT_PORTABLE, message)


def condition(node: Expr, fields: Fields, user: str) -> Expr:
    resolved = resolve(node, fields)
    signatures.expect(resolved, signatures.BOOLEAN, user)
    return resolved


def matching(node: Expr, fields: Fields) -> list[Field]:
    """The fields that a `ref` node may mean."""
    text, origin = node.value
    if origin is not None:
        return [field for field in fields if origin in field.origins and field.name == text]
    if found := [field for field in fields if field.name == text]:
        return found
    alias, _, name = text.partition(".")
    return [
        field
        for field in fields
        if f"`{field.name}`" == text or (alias in field.aliases and field.name == name.strip("`"))
    ]


def find(node: Expr, fields: Fields) -> Field:
    found = matching(node, fields)
    if not found:
        raise _unknown(node, fields)
    if len(found) > 1:
        raise ambiguous(node, found)
    return found[0]


def ambiguous(node: Expr, found: Fields) -> DiagnosticError:
    choices = [f"{alias}.{field.name}" for field in found for alias in sorted(field.aliases)]
    hint = f"Say which: {quoted(choices)}." if choices else "Give each side an alias()."
    message = f"More than one column is called '{found[0].name}'."
    return refusal(node, Code.AMBIGUOUS_COLUMN, message, hint)


def _reference(node: Expr, fields: Fields) -> Expr:
    text, origin = node.value
    path: list[str] = []
    while not matching(head := replace(node, value=(text, origin)), fields) and "." in text:
        text, _, member = text.rpartition(".")
        path.insert(0, member)
    found = find(head if matching(head, fields) else node, fields)
    value = replace(found.value, location=node.location)
    for member in path:
        value = typed(Expr("field", (value,), member, location=node.location))
    return value


def _unknown(node: Expr, fields: Fields) -> DiagnosticError:
    text, origin = node.value
    names = list(dict.fromkeys(field.name for field in fields))
    if origin is not None and text in names:
        message = f"This '{text}' belongs to another frame, or has been replaced since."
        return refusal(node, Code.UNKNOWN_COLUMN, message, f"F.col('{text}') is the current one.")
    if _SQL_TEXT.search(text):
        message = f"There is no column {text!r}, and SQL strings are not portable."
        return refusal(node, Code.NOT_PORTABLE, message, "Build it from F.col() and operators.")
    qualified = [f"{alias}.{field.name}" for field in fields for alias in sorted(field.aliases)]
    hint = did_you_mean(text, qualified if "." in text and qualified else names)
    message = f"There is no column '{text}'."
    return refusal(node, Code.UNKNOWN_COLUMN, message, hint or f"There are {quoted(names)}.")


def _names_a_member(container: Expr, key: Expr) -> bool:
    return container.type.startswith("struct") and key.op == "lit" and key.type == "string"


def _balanced(node: Expr) -> Expr:
    """A long chain of `&` or `|` as a shallow tree."""
    parts = terms(node, node.op)
    if len(parts) <= 2:
        return node
    combined = expr.all_of(parts) if node.op == "and" else expr.any_of(parts)
    return replace(combined, location=node.location)


def terms(node: Expr, op: str) -> list[Expr]:
    found, pending = [], [node]
    while pending:
        if (term := pending.pop()).op == op:
            pending += term.args[::-1]
        else:
            found.append(term)
    return found

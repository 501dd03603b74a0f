"""Move window functions and aggregates out of expressions, into relations of their own."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from etlantic.diagnostics import Code
from etlantic.schema import INTEGERS
from etlantic.transform import signatures
from etlantic.transform.expr import Expr
from etlantic.transform.relations import Hoisting, Relation, SortKey, Windowed, WindowFrame
from etlantic.transform.scope import Fields, misplaced, resolve
from etlantic.transform.signatures import AGGREGATES, PLAIN, WINDOW_ONLY, refusal, typed
from etlantic.transform.window import WindowSpec


def key_column(node: Expr, fields: Fields, hoist: Hoisting, user: str) -> str:
    resolved = resolve(node, fields)
    signatures.expect(resolved, PLAIN, user)
    return hoist(resolved)


def sort_keys(nodes: Sequence[Expr], fields: Fields, hoist: Hoisting) -> tuple[SortKey, ...]:
    keys: dict[str, SortKey] = {}
    for node in nodes:
        value, how = (node.args[0], node.value) if node.op == "sort_key" else (node, ())
        name = key_column(value, fields, hoist, "Sorting")
        keys.setdefault(name, SortKey(name, *how))
    return tuple(keys.values())


def function(node: Expr, fields: Fields) -> Expr:
    """An aggregate or window function, typed."""
    return typed(replace(node, args=tuple(resolve(argument, fields) for argument in node.args)))


class Windows:
    """Collects the window functions of one projection. Those that share a window share a pass."""

    def __init__(self, fields: Fields, names: Iterator[str]) -> None:
        self._fields = fields
        self._names = names
        self._functions: dict[WindowSpec, dict[str, Expr]] = {}

    def __call__(self, node: Expr) -> Expr:
        if node.op != "over":
            raise misplaced(node)
        inner, spec = node.args[0], node.value
        if not isinstance(spec, WindowSpec):
            raise refusal(node, Code.NOT_PORTABLE, "over() needs an etlantic.transform.Window.")
        if inner.op not in (AGGREGATES | WINDOW_ONLY) - {"count_distinct"}:
            raise refusal(node, Code.NOT_PORTABLE, f"'{inner.op}' cannot be used over a window.")
        if inner.op in WINDOW_ONLY and not spec.order:
            raise refusal(node, Code.NOT_PORTABLE, f"{inner.op}() needs a window with orderBy().")
        resolved = function(inner, self._fields)
        if any(default.op not in ("lit", "param") for default in resolved.args[1:]):
            message = f"The default of {inner.op}() must be a plain value or a parameter."
            raise refusal(node, Code.NOT_PORTABLE, message)
        self._functions.setdefault(spec, {})[name := next(self._names)] = resolved
        return Expr("col", value=name, type=resolved.type, location=node.location)

    def over(self, relation: Relation) -> Relation:
        for spec, functions in self._functions.items():
            hoist = Hoisting(relation, self._names)
            partition = [key_column(key, self._fields, hoist, "A window") for key in spec.partition]
            order = sort_keys(spec.order, self._fields, hoist)
            frame = spec.frame or WindowFrame(None, 0 if order else None)
            first = next(iter(functions.values()))
            relation = hoist.relation
            _check_frame(first, frame, [relation.schema[key.column] for key in order])
            keys = tuple(dict.fromkeys(partition))
            relation = Windowed(relation, keys, order, frame, functions)
        return relation


def _check_frame(node: Expr, frame: WindowFrame, key_types: Sequence[str]) -> None:
    if not key_types and (frame.start, frame.end) != (None, None):
        raise refusal(node, Code.NOT_PORTABLE, "A frame with a bound needs orderBy().")
    has_offset = frame.by_value and (frame.start or frame.end)
    if has_offset and (len(key_types) != 1 or key_types[0] not in (*INTEGERS, "date")):
        message = "rangeBetween() with an offset needs one sort key, an integer or a date."
        raise refusal(node, Code.ILL_TYPED, message)

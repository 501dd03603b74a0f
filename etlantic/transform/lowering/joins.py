"""Lower a join to equal keys and a remaining condition, or to keys alone."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import UTC, date, datetime

from etlantic.transform import relations as rel
from etlantic.transform import scope
from etlantic.transform.compiler import Capabilities
from etlantic.transform.expr import Expr, all_of
from etlantic.transform.lowering.build import (
    both,
    constant,
    every,
    is_null,
    not_,
    null,
    only_if,
    op,
    some,
    test,
)
from etlantic.transform.lowering.scalars import Scalars
from etlantic.transform.relations import Hoisting, Join, Relation, SortKey

_ANY_VALUE: dict[str, object] = {
    "string": "",
    "boolean": False,
    "date": date(2000, 1, 1),
    "timestamp_ntz": datetime(2000, 1, 1),
    "timestamp": datetime(2000, 1, 1, tzinfo=UTC),
    "binary": b"",
}


def lower_join(
    node: Join,
    left: Relation,
    right: Relation,
    scalars: Scalars,
    compiler: Capabilities,
    names: Iterator[str],
) -> Relation:
    how = node.how
    if how == "right":
        how, left, right = "left", right, left
    on_left, on_right = Hoisting(left, names), Hoisting(right, names)
    keys, rest = [], []
    for term in scope.terms(node.condition, "and") if node.condition is not None else ():
        pairs = _key_pairs(term, left, right, scalars)
        keys += [(on_left(first), on_right(second)) for first, second in pairs]
        rest += [] if pairs else [term]
    condition = scalars(_conjunction(rest), "boolean") if rest else None
    needs_key = not compiler.joins_on_conditions or (how == "full" and compiler.full_join_needs_key)
    if not keys and needs_key and how not in ("inner", "cross"):
        keys = [(on_left(constant(1, "bigint")), on_right(constant(1, "bigint")))]
    join = Join(on_left.relation, on_right.relation, how, condition, tuple(dict.fromkeys(keys)))
    result = join if compiler.joins_on_conditions else _on_keys_alone(join, names)
    return rel.pick(result, node.schema)


def _conjunction(terms: list[Expr]) -> Expr:
    combined = all_of(terms)
    return combined if len(terms) == 1 else _as_boolean(combined)


def _as_boolean(node: Expr) -> Expr:
    return node if node.type else op("and", "boolean", *map(_as_boolean, node.args))


def _key_pairs(
    term: Expr, left: Relation, right: Relation, scalars: Scalars
) -> list[tuple[Expr, Expr]]:
    """The values to hash on, if `term` equates something of one side with the other's."""
    if term.op not in ("eq", "null_safe_eq"):
        return []
    for args in (term.args, term.args[::-1]):
        reads = [rel.columns_read([argument]) for argument in args]
        if all(reads) and reads[0] <= set(left.schema) and reads[1] <= set(right.schema):
            first, second = scalars.side_by_side(*args)
            if term.op == "eq":
                return [(first, second)]
            return [(is_null(first), is_null(second)), (_filled(first), _filled(second))]
    return []


def _filled(key: Expr) -> Expr:
    return op("coalesce", key.type, key, constant(_ANY_VALUE.get(key.type, 0), key.type))


def _on_keys_alone(join: Join, names: Iterator[str]) -> Relation:
    left, right, condition = join.left, join.right, join.condition
    if condition is None:
        return join
    if join.how == "inner":
        return rel.Filter(
            Join(left, right, "inner" if join.keys else "cross", keys=join.keys), condition
        )
    if join.how == "full":
        matched = _on_keys_alone(Join(left, right, "left", condition, join.keys), names)
        swapped = tuple((second, first) for first, second in join.keys)
        alone = _on_keys_alone(Join(right, left, "anti", condition, swapped), names)
        padded = rel.extend(alone, {name: null(type_) for name, type_ in left.schema.items()})
        return rel.Union(rel.pick(matched, join.schema), rel.pick(padded, join.schema))
    # Pair the rows on the keys, then judge each left row by its best pair.
    identity, hit, good = next(names), next(names), next(names)
    counted, number = rel.numbered(left)
    first = rel.project(
        counted, {**{n: rel.column(left, n) for n in left.schema}, identity: number}
    )
    second = rel.extend(right, {hit: constant(True, "boolean")})
    pairs = Join(first, second, "left", keys=join.keys)
    paired = not_(is_null(rel.column(pairs, hit)))
    holds = both(paired, condition)
    judged = rel.extend(pairs, {good: op("is_true", "boolean", holds)})
    ranked, rank = rel.numbered(judged, (identity,), (SortKey(good, descending=True),))
    is_good, is_best = rel.column(ranked, good), test("eq", rank, 1)
    if join.how != "left":
        wanted = is_good if join.how == "semi" else not_(is_good)
        return rel.Filter(ranked, every([is_best, wanted]))
    kept = rel.Filter(ranked, some([is_best, is_good]))
    return rel.extend(
        kept, {name: only_if(rel.column(kept, name), is_good) for name in right.schema}
    )

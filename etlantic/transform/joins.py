"""Build joins and unions whose sides agree on names and types."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from etlantic.diagnostics import Code, did_you_mean, quoted
from etlantic.transform import expr, scope, types
from etlantic.transform.column import ColumnExpr, as_expr, flat, misuse, named
from etlantic.transform.expr import Expr
from etlantic.transform.relations import JOIN_KINDS, Join, Relation, Union, fresh_names, project
from etlantic.transform.scope import Field, Fields
from etlantic.transform.signatures import typed

Side = tuple[Relation, Fields]
COLLISION_POLICIES = ("fail", "suffix", "prefer_left", "prefer_right")
_KINDS = {
    **{kind: kind for kind in JOIN_KINDS},
    "leftouter": "left",
    "rightouter": "right",
    "fullouter": "full",
    "outer": "full",
    "leftsemi": "semi",
    "leftanti": "anti",
}


def join(left: Side, right: Side, on: object, how: str, null_safe: bool, policy: str) -> Side:
    kind = _KINDS[_choice(str(how).lower().replace("_", ""), list(_KINDS), "kind of join")]
    _choice(policy, COLLISION_POLICIES, "collision policy")
    terms = [] if on is None else flat([on])
    if bool(terms) == (kind == "cross"):
        message = "A join needs `on`, unless it says how='cross', which takes no condition."
        raise misuse(message)
    right_relation, right_fields = _apart(right, left[0])
    fields = [*left[1], *right_fields]
    pairs = [
        (scope.find(key, left[1]), scope.find(key, right_fields))
        for key in (as_expr(named(term)) for term in terms if isinstance(term, str))
    ]
    stated = [as_expr(term) for term in terms if not isinstance(term, str)]
    matches = [as_expr(ColumnExpr(a.value) == ColumnExpr(b.value)) for a, b in pairs] + stated
    if null_safe:
        matches = [term for match in matches for term in scope.terms(match, "and")]
        matches = [replace(m, op="null_safe_eq") if m.op == "eq" else m for m in matches]
    condition = scope.condition(expr.all_of(matches), fields, "A join") if matches else None
    relation = Join(left[0], right_relation, kind, condition)
    if kind in ("semi", "anti"):
        return relation, left[1]
    keys = dict(_merged(a, b, kind) for a, b in pairs)
    merged = {field.column for pair in pairs for field in pair}
    rest = _settle(
        [field for field in left[1] if field.column not in merged],
        [field for field in right_fields if field.column not in merged],
        policy,
        compared={node.value[0] for term in stated for node in term.walk() if node.op == "ref"},
    )
    columns = {field.column: keys.get(field, field.value) for field in (*keys, *rest)}
    return project(relation, columns), [*keys, *rest]


def _choice(value: str, known: Sequence[str], what: str) -> str:
    if value not in known:
        hint = did_you_mean(str(value), known) or f"There are {quoted(known)}."
        raise misuse(f"There is no {what} '{value}'.", hint)
    return value


def _apart(side: Side, other: Relation) -> Side:
    """`side`, with no column that `other` has too."""
    relation, fields = side
    taken = {name.casefold() for name in other.schema}
    names = fresh_names(relation.schema, other.schema)
    moved = [replace(f, column=next(names)) if f.column.casefold() in taken else f for f in fields]
    columns = {new.column: old.value for new, old in zip(moved, fields, strict=True)}
    return project(relation, columns), moved


def _merged(left: Field, right: Field, kind: str) -> tuple[Field, Expr]:
    """The one column that stands for a key of both sides."""
    if kind == "full":
        value = typed(Expr("coalesce", (left.value, right.value)))
        return Field(left.name, left.column, value.type), value
    if kind == "inner":
        aliases, origins = left.aliases | right.aliases, left.origins | right.origins
        return replace(left, aliases=aliases, origins=origins), left.value
    kept = left if kind == "left" else right
    return kept, kept.value


def _settle(left: Fields, right: Fields, policy: str, compared: set[str]) -> list[Field]:
    """Apply the collision policy. Columns that the user can tell apart do not collide."""
    on_left = {field.name: field for field in left}
    shared = {field.name: field for field in right if field.name in on_left}
    if policy == "prefer_left":
        return [*left, *(field for field in right if field.name not in shared)]
    if policy == "prefer_right":
        return [*(field for field in left if field.name not in shared), *right]
    if policy == "suffix":
        return [
            *left,
            *(replace(f, name=f"{f.name}_right") if f.name in shared else f for f in right),
        ]
    colliding = [
        name
        for name, field in shared.items()
        if name not in compared and not (field.aliases and on_left[name].aliases)
    ]
    if colliding:
        raise misuse(
            f"Both sides of the join have {quoted(colliding)}, which is a collision.",
            "Rename or drop one, give both sides an alias(), or choose a collision_policy.",
            Code.AMBIGUOUS_COLUMN,
        )
    return [*left, *right]


def union(left: Relation, right: Relation, by_name: bool, allow_missing: bool) -> Relation:
    if by_name:
        names = list({**left.schema, **right.schema})
        lacking = [name for name in names if name not in left.schema or name not in right.schema]
        if lacking and not allow_missing:
            message = f"Only one side of the union has {quoted(lacking)}."
            raise misuse(message, "allowMissingColumns=True fills in nulls.", Code.UNKNOWN_COLUMN)
        pairs = list(zip(names, names, strict=True))
    elif len(left.schema) == len(right.schema):
        pairs = list(zip(left.schema, right.schema, strict=True))
    else:
        message = f"The sides of the union have {len(left.schema)} and {len(right.schema)} columns."
        raise misuse(message, code=Code.ILL_TYPED)
    first, second = {}, {}
    for name, other in pairs:
        values = _or_null(left, name), _or_null(right, other)
        shared = types.common(value.type for value in values)
        if shared is None:
            message = f"In the union, '{name}' is {values[0].type} and '{other}' {values[1].type}."
            raise misuse(message, "Convert one with cast().", Code.ILL_TYPED)
        first[name], second[name] = (converted(value, shared) for value in values)
    return Union(project(left, first), project(right, second))


def converted(value: Expr, type_: str) -> Expr:
    """`value` as a type that is known to take it."""
    if value.type == types.VOID:
        return Expr("lit", type=type_)
    return value if value.type == type_ else Expr("to_type", (value,), type_, type=type_)


def _or_null(relation: Relation, name: str) -> Expr:
    return Expr("col", value=name, type=relation.schema.get(name, types.VOID))

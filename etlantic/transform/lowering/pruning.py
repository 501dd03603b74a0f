"""Drop the columns that nothing reads, and merge projections that follow each other."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import replace

from etlantic.transform import relations as rel
from etlantic.transform.expr import Expr
from etlantic.transform.relations import Relation


def prune(outputs: Mapping[str, Relation]) -> dict[str, Relation]:
    order = rel.in_order(outputs.values())
    needed: dict[Relation, set[str]] = defaultdict(set)
    for relation in outputs.values():
        needed[relation] |= set(relation.schema)
    for relation in reversed(order):
        # A frame without columns would lose its row count.
        needed[relation] = needed[relation] or {next(iter(relation.schema))}
        reads = _reads(relation, needed[relation])
        for source in relation.inputs:
            needed[source] |= reads & set(source.schema)
    readers = Counter([*(source for found in order for source in found.inputs), *outputs.values()])
    done: dict[Relation, Relation] = {}
    for relation in order:
        rebuilt = _rebuilt(relation, [done[source] for source in relation.inputs], needed[relation])
        merges = isinstance(relation, rel.Project) and readers[relation.input] == 1
        done[relation] = _merged(rebuilt) if merges else rebuilt
    return {port: rel.pick(done[found], found.schema) for port, found in outputs.items()}


def _only(values: Mapping[str, Expr], needed: set[str]) -> dict[str, Expr]:
    return {name: value for name, value in values.items() if name in needed}


def _measures(node: rel.Aggregate, needed: set[str]) -> Mapping[str, Expr]:
    return _only(node.measures, needed) or {next(iter(node.measures)): Expr("count", type="bigint")}


def _reads(node: Relation, needed: set[str]) -> set[str]:
    match node:
        case rel.Project():
            return rel.columns_read(_only(node.columns, needed).values())
        case rel.Aggregate():
            return {*node.keys, *rel.columns_read(_measures(node, needed).values())}
        case rel.Windowed():
            keys = {*node.partition, *(key.column for key in node.order)}
            return needed | keys | rel.columns_read(_only(node.functions, needed).values())
        case rel.Sort():
            return needed | {key.column for key in node.keys}
        case rel.Limit():
            return needed | {key.column for key in node.order}
        case rel.Deduplicate():
            return needed | {*node.keys, *(key.column for key in node.order)}
        case rel.Join():
            needed = needed | {name for pair in node.keys for name in pair}
    return needed | rel.columns_read(rel.expressions(node))


def _rebuilt(node: Relation, inputs: list[Relation], needed: set[str]) -> Relation:
    kept = [name for name in node.schema if name in needed]
    match node:
        case rel.Scan():
            return rel.Scan(node.port, {name: node.schema[name] for name in kept})
        case rel.Project():
            return rel.project(inputs[0], _only(node.columns, needed))
        case rel.Aggregate():
            return rel.Aggregate(inputs[0], node.keys, _measures(node, needed))
        case rel.Windowed():
            functions = _only(node.functions, needed)
            return replace(node, input=inputs[0], functions=functions) if functions else inputs[0]
        case rel.Union():
            return rel.Union(rel.pick(inputs[0], kept), rel.pick(inputs[1], kept))
        case rel.Join():
            return rel.Join(inputs[0], inputs[1], node.how, node.condition, node.keys)
    return replace(node, input=inputs[0])


def _merged(outer: Relation) -> Relation:
    """One projection for two, unless that would compute something twice."""
    if not isinstance(outer, rel.Project) or not isinstance(inner := outer.input, rel.Project):
        return outer
    computed = {name for name, value in inner.columns.items() if value.op != "col"}
    if computed & rel.columns_read(v for v in outer.columns.values() if v.op != "col"):
        return outer
    done: dict[Expr, Expr] = {}

    def substituted(node: Expr) -> Expr:
        if node.op == "col":
            return inner.columns[node.value]
        if node not in done:
            done[node] = replace(node, args=tuple(map(substituted, node.args)))
        return done[node]

    return rel.project(inner.input, {name: substituted(v) for name, v in outer.columns.items()})

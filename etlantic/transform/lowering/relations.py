"""Lower each relation.

Engines forget an order at will, so a sort only notes its keys. They travel on as columns, and are
applied by whatever depends on them: a limit, a deduplication, or the output.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

from etlantic.diagnostics import Code, fault
from etlantic.schema import Schema
from etlantic.transform import relations as rel
from etlantic.transform import types
from etlantic.transform.compiler import Capabilities
from etlantic.transform.expr import Expr
from etlantic.transform.faults import OVERFLOW
from etlantic.transform.lowering.build import op
from etlantic.transform.lowering.joins import lower_join
from etlantic.transform.lowering.scalars import Scalars, stored
from etlantic.transform.program import Program
from etlantic.transform.relations import Hoisting, Relation, SortKey, fresh_names


@dataclass(frozen=True)
class _Lowered:
    relation: Relation
    order: tuple[SortKey, ...] = ()


class Lowering:
    def __init__(
        self, scalars: Scalars, compiler: Capabilities, schemas: Mapping[str, Schema]
    ) -> None:
        self._schemas = schemas
        self._scalars = scalars
        self._compiler = compiler
        self._done: dict[Relation, _Lowered] = {}

    def outputs(self, program: Program) -> dict[str, Relation]:
        self._names = fresh_names(*(relation.schema for relation in program.relations))
        for relation in program.relations:
            self._done[relation] = self._lower(relation)
        outputs = {}
        for port, relation in program.outputs.items():
            found = self._done[relation]
            in_order = rel.Sort(found.relation, found.order) if found.order else found.relation
            outputs[port] = rel.pick(in_order, relation.schema)
        return outputs

    def _unordered(self, relation: Relation) -> Relation:
        return rel.pick(self._done[relation].relation, relation.schema)

    def _lower(self, node: Relation) -> _Lowered:
        match node:
            case rel.Scan():
                scan = rel.Scan(
                    node.port, {name: self._schemas[node.port][name] for name in node.schema}
                )
                columns = {n: self._scalars(rel.column(scan, n), t) for n, t in node.schema.items()}
                return _Lowered(rel.project(scan, columns))
            case rel.Union():
                return _Lowered(rel.Union(self._unordered(node.left), self._unordered(node.right)))
            case rel.Join():
                sides = self._unordered(node.left), self._unordered(node.right)
                return _Lowered(
                    lower_join(node, *sides, self._scalars, self._compiler, self._names)
                )
            case rel.Aggregate():
                hoist = Hoisting(self._unordered(node.input), self._names)
                measures = self._functions(node.measures, hoist)
                return _Lowered(rel.Aggregate(hoist.relation, node.keys, measures))
        return self._in_order(node, self._done[node.input])

    def _in_order(self, node: Relation, source: _Lowered) -> _Lowered:
        relation, order = source.relation, source.order
        match node:
            case rel.Project():
                return self._project(node, source)
            case rel.Filter():
                relation = rel.Filter(relation, self._scalars(node.condition, "boolean"))
            case rel.Sort():
                order = node.keys
            case rel.Limit():
                count = self._scalars.value(node.count)
                if count is None or not 0 <= count < 2**31:
                    raise fault(Code.BAD_VALUE, f"The limit '{node.count.value}' is {count}.")
                relation = rel.Limit(relation, op("lit", "bigint", value=count), node.offset, order)
            case rel.Deduplicate():
                flipped = (SortKey(k.column, not k.descending, not k.nulls_first) for k in order)
                first = tuple(flipped) if node.keep_last else order
                relation = rel.Deduplicate(relation, node.keys, order=first)
            case rel.Windowed():
                hoist = Hoisting(relation, self._names)
                functions = self._functions(node.functions, hoist)
                keys = node.order
                if node.frame.by_value and (node.frame.start or node.frame.end):
                    keys = (replace(keys[0], column=hoist(self._position(node))),)
                relation = rel.Windowed(hoist.relation, node.partition, keys, node.frame, functions)
        return _Lowered(relation, order)

    def _position(self, node: rel.Windowed) -> Expr:
        """The sort key of a range frame, as a 64-bit count."""
        key = rel.column(node.input, node.order[0].column)
        return op("epoch", "bigint", key) if key.type == "date" else self._scalars(key, "bigint")

    def _project(self, node: rel.Project, source: _Lowered) -> _Lowered:
        columns = {name: self._scalars(value) for name, value in node.columns.items()}
        carried = {value.value: name for name, value in columns.items() if value.op == "col"}
        for key in source.order:
            if key.column not in carried:
                carried[key.column] = next(self._names)
                columns[carried[key.column]] = rel.column(source.relation, key.column)
        order = tuple(replace(key, column=carried[key.column]) for key in source.order)
        return _Lowered(rel.project(source.relation, columns), order)

    def _functions(self, functions: Mapping[str, Expr], hoist: Hoisting) -> dict[str, Expr]:
        lowered = {}
        for name, node in functions.items():
            args = [hoist.column(self._scalars(a, _operand_type(node, a))) for a in node.args[:1]]
            args += [self._scalars(default, node.type) for default in node.args[1:]]
            checked = node.op == "sum" and node.type != "double"
            value = self._scalars.mark(node)(OVERFLOW) if checked else node.value
            lowered[name] = Expr(node.op, tuple(args), value, stored(node.type), node.location)
        return lowered


def _operand_type(function: Expr, argument: Expr) -> str:
    if function.op == "sum":
        return types.widest(argument.type)
    return argument.type if function.op.startswith("count") else function.type

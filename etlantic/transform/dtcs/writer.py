"""Write a plan as `dtcs.transform-plan/2`. It holds no source location and no parameter value."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import date, datetime
from decimal import Decimal
from typing import Any, TypeAlias
from weakref import WeakKeyDictionary

from etlantic.diagnostics import Code, fault, needs_extra
from etlantic.schema import INTEGERS, Schema
from etlantic.transform import relations as rel
from etlantic.transform.dtcs import names
from etlantic.transform.dtcs.names import EXACT_TYPE, their_type
from etlantic.transform.expr import Expr
from etlantic.transform.program import KERNEL, RELATIONAL, Program

with needs_extra("contracts"):
    import dtcs

Document: TypeAlias = dict[str, Any]

_fingerprints: WeakKeyDictionary[Program, str] = WeakKeyDictionary()


def fingerprint(program: Program) -> str:
    if program not in _fingerprints:
        _fingerprints[program] = dtcs.plan_fingerprint(write(program))
    return _fingerprints[program]


def write(program: Program) -> Document:
    ids: dict[rel.Relation, str] = {}
    nodes: list[Document] = []
    dependencies: list[Document] = []
    prefix = "a"
    while any(port.startswith(prefix) and port[len(prefix) :].isdigit() for port in program.inputs):
        prefix += "a"
    for relation in program.relations:
        if isinstance(relation, rel.Scan):
            ids[relation] = relation.port
            continue
        ids[relation] = id_ = f"{prefix}{len(nodes) + 1}"
        action, parameters = _action(relation, ids)
        kind = {"kind": "semanticAction", "id": id_, "action": f"dtcs:{action}"}
        kind |= {"target": ids[relation.inputs[0]], "parameters": parameters}  # type: ignore[dict-item]
        nodes.append({"id": id_, "objectRef": f"semanticActions.{id_}", "kind": kind})
        dependencies += [_edge(ids[source], id_, "fieldRead") for source in relation.inputs]
    dependencies += [_edge(ids[found], port, "lineage") for port, found in program.outputs.items()]
    plan = _export(program, nodes, dependencies)
    plan["parameters"] = {name: _typed(type_) for name, type_ in program.parameters.items()}
    plan["lineage"] = [
        {
            "output": port,
            "inputs": sorted(r.port for r in rel.in_order([found]) if isinstance(r, rel.Scan)),
        }
        for port, found in program.outputs.items()
    ]
    return plan


def _export(program: Program, nodes: list[Any], dependencies: list[Any]) -> Document:
    outputs = {port: relation.schema for port, relation in program.outputs.items()}
    extension: Document = {
        "format": names.FORMAT,
        "profiles": list(program.profiles),
        "nondeterminism": list(program.nondeterminism),
        "inputTypes": {port: list(schema.values()) for port, schema in program.inputs.items()},
    }
    if program.accepts_nondeterminism:
        extension[names.ACCEPTS_NONDETERMINISM] = True
    working = {
        "identity": {
            "dtcsVersion": "3.0.0",
            "id": program.name,
            "name": program.name,
            "version": "1.0.0",
        },
        "inputs": _ports(program.inputs),
        "outputs": _ports(outputs),
        "guarantees": {},
        "nodes": nodes,
        "dependencies": dependencies,
        "extensions": {names.EXTENSION: extension},
    }
    try:
        profile = RELATIONAL if RELATIONAL in program.profiles else KERNEL
        return dict(dtcs.plan_export_portable(working, profile))
    except ValueError as error:
        raise fault(
            Code.OVER_BUDGET, f"DTCS refuses the plan of '{program.name}': {error}"
        ) from error


def _edge(source: str, target: str, reason: str) -> Document:
    return {"from": source, "to": target, "reason": reason}


def _typed(type_: str) -> Document:
    return {"type": their_type(type_), EXACT_TYPE: type_}


def _ports(schemas: Mapping[str, Schema]) -> list[Document]:
    def fields(schema: Schema) -> list[Document]:
        return [{"name": n, "type": their_type(t), "nullable": True} for n, t in schema.items()]

    return [{"id": port, "schema": {"fields": fields(schema)}} for port, schema in schemas.items()]


def _action(node: rel.Relation, ids: Mapping[rel.Relation, str]) -> tuple[str, Document]:
    match node:
        case rel.Project():
            fields = [
                name if rel.is_kept((name, value)) else {"expr": expression(value), "as": name}
                for name, value in node.columns.items()
            ]
            return "project", {"fields": fields}
        case rel.Filter():
            return "filter", {"predicate": expression(node.condition)}
        case rel.Sort():
            return "sort", {"keys": list(map(_sort_key, node.keys))}
        case rel.Limit():
            count = node.count.value if node.count.op == "lit" else expression(node.count)
            return "limit", {"count": count, "offset": node.offset}
        case rel.Deduplicate() if node.whole_rows and not node.keep_last:
            return "distinct", {}
        case rel.Deduplicate():
            retain = "last" if node.keep_last else "first"
            return "deduplicate", {"keys": list(node.keys), "retain": retain}
        case rel.Aggregate():
            return "aggregate", {
                "groupBy": list(node.keys),
                "aggregates": _functions(node.measures),
            }
        case rel.Windowed():
            return "window", _window(node)
        case rel.Join():
            on = {} if node.condition is None else {"predicate": expression(node.condition)}
            return "join", {
                "right": ids[node.right],
                "type": node.how,
                "collisionPolicy": "error",
                **on,
            }
    policies = {"missingColumnPolicy": "error", "duplicatePolicy": "keep"}
    return "union", {"other": ids[node.inputs[1]], "mode": "byName", **policies}


def _sort_key(key: rel.SortKey) -> Document:
    nulls = "first" if key.nulls_first else "last"
    return {
        "expr": _node("fieldRef", target=key.column),
        "descending": key.descending,
        "nulls": nulls,
    }


def _window(node: rel.Windowed) -> Document:
    def bound(offset: int | None, unbounded: str) -> object:
        if not offset:
            return unbounded if offset is None else "currentRow"
        return {"preceding" if offset < 0 else "following": abs(offset)}

    return {
        "partitionBy": list(node.partition),
        "orderBy": list(map(_sort_key, node.order)),
        "frame": {
            "type": "range" if node.frame.by_value else "rows",
            "start": bound(node.frame.start, "unboundedPreceding"),
            "end": bound(node.frame.end, "unboundedFollowing"),
        },
        "functions": _functions(node.functions),
    }


def _functions(functions: Mapping[str, Expr]) -> list[Document]:
    return [
        {
            "as": name,
            "function": f"dtcs:{names.FUNCTIONS[node.op]}",
            **dict(zip(("expr", "default"), map(expression, node.args), strict=False)),
            **({} if node.value is None else {"offset": node.value}),
        }
        for name, node in functions.items()
    ]


def _node(kind: str, **parts: object) -> Document:
    return {"kind": kind, **parts, "span": {"start": 0, "end": 0}}


def _call(name: str, *args: Document) -> Document:
    return _node("call", callee=f"dtcs:{name}", args=list(args))


def _literal(value: object) -> Document:
    if isinstance(value, date):
        parser = "parse_datetime" if isinstance(value, datetime) else "parse_date"
        return _call(parser, _literal(value.isoformat()))
    if isinstance(value, Decimal):
        return {**_literal(float(value)), names.EXACT_VALUE: str(value)}
    kinds: dict[type, str] = {bool: "boolean", int: "integer", float: "decimal", str: "string"}
    return _node("literal", value={"type": kinds[type(value)], "value": value})


def expression(node: Expr) -> Document:
    args = list(map(expression, node.args))
    match node.op:
        case "col":
            return _node("fieldRef", target=node.value)
        case "param":
            return _node("fieldRef", target=node.value, scope="parameter")
        case "lit" if node.value is None:
            samples: dict[str, object] = {"string": "", "boolean": False, "decimal": 0.0}
            sample = _literal(samples.get(their_type(node.type), 0))
            return {**_call("null_if", sample, sample), EXACT_TYPE: node.type}
        case "lit":
            return _literal(node.value)
        case name if name in names.BINARY:
            return _node("binary", op=names.BINARY[name], left=args[0], right=args[1])
        case name if name in names.UNARY:
            return _node("unary", op=names.UNARY[name], expr=args[0])
        case "div" | "quotient":
            # In DTCS, one integer divided by another is an integer.
            widens = node.op == "div" and node.args[0].type in (*INTEGERS, "void")
            left = _call("to_decimal", args[0]) if widens else args[0]
            return _node("binary", op="div", left=left, right=args[1])
        case "one_of":
            return _node("binary", op="in", left=args[0], right=_call("list", *args[1:]))
    return _function_call(node, args)


def _function_call(node: Expr, args: list[Document]) -> Document:
    match node.op:
        case "to_type" | "to_type_or_null":
            name, mode = ("cast", []) if node.op == "to_type" else ("try_cast", [_literal("null")])
            written = _call(name, *args, _literal(their_type(node.type)), *mode)
            return {**written, EXACT_TYPE: node.type}
        case "join_text":
            return _call("concat_ws", _literal(node.value), *args)
        case "concat" if len(args) == 1:
            return args[0]
        case "replace":
            return _call("replace", *args, *map(_literal, node.value))
        case "at_timezone":
            hours, minutes = divmod(abs(node.value), 60)
            offset = f"{'-' if node.value < 0 else '+'}{hours:02}:{minutes:02}"
            return _call("at_timezone", *args, _literal(offset))
        case name if name in names.CALLS_WITH_OPTION:
            return _call(name, *args, _literal(node.value))
    return _call(names.CALLS[node.op], *args)

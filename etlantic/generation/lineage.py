"""What each node reads and, for a portable step, where each of its columns comes from."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, TypeAlias

from etlantic.diagnostics import redact
from etlantic.documents.outline import Outline
from etlantic.documents.writing import inputs_of
from etlantic.graph import Node, Sink, Source, Step
from etlantic.transform import relations as rel
from etlantic.transform.program import Program

FORMAT = "etlantic.lineage/1"
Origins: TypeAlias = Mapping[str, frozenset[tuple[str, str]]]
"""For each column, the input ports and columns that its values are computed from."""


def program_of(node: Node) -> Program | None:
    portable = node.portable if isinstance(node, Step) else None
    if not (isinstance(node, Step) and portable and portable.is_closed):
        return None
    return portable.program(values=node.parameters)


def lineage_of(outline: Outline) -> dict[str, Any]:
    nodes = []
    for node in outline.nodes.values():
        reads = inputs_of(node)
        entry: dict[str, Any] = {"name": node.name, "reads": sorted(set(map(str, reads.values())))}
        if isinstance(node, Source | Sink):
            entry["asset"] = redact(node.asset)
        elif program := program_of(node):
            entry["columns"] = [
                {
                    "output": port,
                    "column": column,
                    "from": [{"output": str(reads[p]), "column": c} for p, c in sorted(sources)],
                }
                for port, origins in column_origins(program).items()
                for column, sources in origins.items()
            ]
        elif isinstance(node, Step):
            entry["note"] = "Its logic is code, so the origin of its columns is not known."
        nodes.append(entry)
    return {"format": FORMAT, "pipeline": outline.graph.name, "nodes": nodes}


def column_origins(program: Program) -> dict[str, Origins]:
    found: dict[rel.Relation, Origins] = {}
    for relation in program.relations:
        found[relation] = _origins(relation, [found[source] for source in relation.inputs])
    return {port: found[relation] for port, relation in program.outputs.items()}


def _origins(relation: rel.Relation, inputs: list[Origins]) -> Origins:
    if isinstance(relation, rel.Scan):
        return {name: frozenset([(relation.port, name)]) for name in relation.schema}
    reads = {name: {name} for name in relation.schema}
    match relation:
        case rel.Project(columns=made) | rel.Aggregate(measures=made):
            reads |= {name: rel.columns_read([value]) for name, value in made.items()}
        case rel.Windowed():
            keys = {*relation.partition, *(key.column for key in relation.order)}
            reads |= {name: rel.columns_read([f]) | keys for name, f in relation.functions.items()}
    return {
        name: frozenset(each for side in inputs for read in names for each in side.get(read, ()))
        for name, names in reads.items()
    }

"""What a pipeline reads, writes and can be told, as tables."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from etlantic import serialization
from etlantic.diagnostics import redact
from etlantic.documents.outline import Outline
from etlantic.documents.writing import Writer
from etlantic.graph import Contract, QualityGate, Sink, Source, Step

OPEN = "(open)"


@dataclass(frozen=True)
class Table:
    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    description: str | None = None

    def trimmed(self) -> Table:
        """Without its last column, if that is empty."""
        if any(row[-1] for row in self.rows):
            return self
        return replace(self, headings=self.headings[:-1], rows=[row[:-1] for row in self.rows])


def interface_tables(outline: Outline, writer: Writer) -> list[Table]:
    def named(contract: Contract | None) -> str:
        return writer.contract_id(contract) if contract else OPEN

    inputs, outputs, parameters = [], [], []
    for name, node in outline.nodes.items():
        if isinstance(node, Source):
            reading = node.incremental.kind if node.incremental else "whole"
            contract = named(outline.port(name, "result").contract)
            inputs.append((name, redact(node.asset), contract, reading, node.description or ""))
        elif isinstance(node, Sink):
            contract = named(outline.published.get(name))
            outputs.append(
                (name, redact(node.asset), contract, _writing(node), _kept(outline, node))
            )
        elif isinstance(node, Step):
            described = serialization.describe(node.parameters).items()
            parameters += [
                (name, key, json.dumps(value, ensure_ascii=False)) for key, value in described
            ]
    events = [
        (event.name, event.on, event.of or "the run", named(event.contract), event.to)
        for event in outline.graph.outbound
    ]
    tables = [
        Table("Inputs", ["Name", "Asset", "Contract", "Read", "Description"], inputs),
        Table("Outputs", ["Name", "Asset", "Contract", "Write", "Columns"], outputs),
        Table("Outbound events", ["Name", "Sent on", "About", "Payload", "To"], events),
        Table("Parameters", ["Step", "Name", "Value"], parameters),
    ]
    return [table.trimmed() for table in tables if table.rows]


def _writing(sink: Sink) -> str:
    how = str(sink.write).removesuffix(" into") if sink.write else "by the run's intent"
    field = sink.increment and sink.increment.strategy.field
    return f"{how}; new rows by {field}" if field else how


def _kept(outline: Outline, sink: Sink) -> str:
    """Where there is no contract, a gate may still fix the columns."""
    gate = outline.nodes.get(sink.input.node)
    return ", ".join(gate.columns) if isinstance(gate, QualityGate) and gate.only_columns else ""


def contract_tables(writer: Writer) -> Iterator[Table]:
    for id_, contract in writer.contracts.items():
        rows = []
        for column in contract.columns:
            rules = [rule.name.removeprefix(f"{column.name} ") for rule in column.rules()]
            rules += ["is part of the primary key"] if column.key else []
            rows.append(
                (column.name, column.type or "any", "; ".join(rules), column.description or "")
            )
        yield Table(
            id_, ["Column", "Type", "Rules", "Description"], rows, contract.description
        ).trimmed()


def limits_table(writer: Writer) -> Table:
    rows = [(node, " ".join(limits)) for node, limits in writer.limits.items() if limits]
    return Table("Not expressed in the documents", ["Node", "Why"], rows)


def markdown(outline: Outline, writer: Writer) -> str:
    parts = [f"# {_text(outline.graph.name)}", _text(outline.description or "")]
    tables = (*interface_tables(outline, writer), *contract_tables(writer), limits_table(writer))
    for table in (table for table in tables if table.rows):
        head, *rows = (" | ".join(map(_text, row)) for row in (table.headings, *table.rows))
        lines = (head, " | ".join("---" for _ in table.headings), *rows)
        grid = "\n".join(f"| {line} |" for line in lines)
        parts += [f"## {_text(table.title)}", _text(table.description or ""), grid]
    return "\n\n".join(filter(None, parts)) + "\n"


def _text(value: str) -> str:
    """An underscore inside a word means nothing to Markdown, so it stays readable."""
    special = r"[\\`*\[\]<>|&#~$@]|(?<![^\W_])_|_(?![^\W_])|^[-+=]|(?<=\d)[.)](?= )|:(?=//)"
    return re.sub(special, r"\\\g<0>", " ".join(value.split()))

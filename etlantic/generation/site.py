"""A pipeline's documentation, as one page that needs nothing else."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from etlantic import display
from etlantic.diagnostics import redact
from etlantic.display import Html, lines, table, tag
from etlantic.documents.outline import Outline
from etlantic.documents.writing import Writer, inputs_of
from etlantic.generation.diagrams import boxes
from etlantic.generation.interface import (
    OPEN,
    Table,
    contract_tables,
    interface_tables,
    limits_table,
)
from etlantic.graph import QualityGate, Step, contract_of


def page(outline: Outline, writer: Writer, lineage: dict[str, Any], sql: Mapping[str, str]) -> Html:
    limits = limits_table(writer)
    sections = {
        "Interface": list(map(_titled, interface_tables(outline, writer))),
        "Steps": [table(["Step", "Reads", "Gives", "Logic"], _steps(outline, writer, sql))],
        "Contracts": list(map(_titled, contract_tables(writer))),
        "Quality gates": [table(["Gate", "Checks", "Policy", "Invalid rows"], _gates(outline))],
        "Column lineage": [table(["Step", "Column", "Computed from"], _lineage(lineage))],
        limits.title: [table(limits.headings, limits.rows)],
    }
    shown = {title: parts for title, parts in sections.items() if any(parts)}
    links = (
        tag("a", title, href=f"#s{at}", style="margin-right:16px") for at, title in enumerate(shown)
    )
    return display.page(
        outline.graph.name,
        tag("p", outline.description),
        tag("p", *links),
        display.draw(boxes(outline)),
        *(
            tag("section", tag("h2", title), *parts, id=f"s{at}")
            for at, (title, parts) in enumerate(shown.items())
        ),
    )


def _titled(content: Table) -> Html:
    description = tag("p", content.description) if content.description else None
    return tag("div", tag("h3", content.title), description, table(content.headings, content.rows))


def _steps(
    outline: Outline, writer: Writer, sql: Mapping[str, str]
) -> Iterator[tuple[object, ...]]:
    for step in (node for node in outline.nodes.values() if isinstance(node, Step)):
        outputs = outline.interfaces[step.name].outputs.items()
        logic = (
            [f"code for {', '.join(sorted(step.implementations))}"] if step.implementations else []
        )
        if step.name in sql:
            logic.append(
                tag("details", tag("summary", "portable; as SQL"), tag("pre", sql[step.name]))
            )
        elif step.portable:
            logic.append("portable")
        yield (
            lines(filter(None, [step.name, outline.interfaces[step.name].description])),
            lines(f"{port} ← {ref}" for port, ref in inputs_of(step).items()),
            lines(f"{port}: {writer.contract_id(one) if one else OPEN}" for port, one in outputs),
            lines(logic),
        )


def _gates(outline: Outline) -> Iterator[tuple[object, ...]]:
    for gate in (node for node in outline.graph.nodes if isinstance(node, QualityGate)):
        contract, policy, action = contract_of(gate.contract), gate.policy, gate.on_failure
        own = [rule.name for rule in gate.rules[len(contract.rules) if contract else 0 :]]
        checks = [f"the contract {contract.name}", *own] if contract else own
        least = (
            policy if isinstance(policy, str) else f"at least {policy.min_pass_rate * 100:g}% valid"
        )
        fate = ["are kept" if action.keeps_invalid else "are dropped"]
        fate += ["fail the run if too many"] if action.stops else []
        fate += [f"go to {gate.invalid_output}"] if gate.invalid_output else []
        yield gate.name, lines(checks), least, redact(", ".join(fate))


def _lineage(lineage: dict[str, Any]) -> Iterator[tuple[object, ...]]:
    for node in lineage["nodes"]:
        for each in node.get("columns", ()):
            origins = (f"{one['column']} of {one['output']}" for one in each["from"])
            yield f"{node['name']}.{each['output']}", each["column"], lines(origins) or "no column"

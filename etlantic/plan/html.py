"""A plan or its explanation as HTML."""

from __future__ import annotations

from typing import TYPE_CHECKING

from etlantic.display import Box, Html, Tone, draw, findings, folded, lines, panel, table, tag
from etlantic.plan.model import PlannedNode

if TYPE_CHECKING:
    from etlantic.plan.explain import Explanation

_TONES = {"source": Tone.DATA, "step": Tone.PLAIN, "gate": Tone.CHECK, "sink": Tone.GOOD}


def box_of(node: PlannedNode) -> Box:
    notes = [] if node.gate else [f"{node.kind} on {node.engine}"]
    if node.gate:
        notes.append(f"{len(node.gate.rules)} rule(s), {node.gate.policy.name}")
    if node.binding:
        notes.append(node.binding.location)
    if not node.runs and node.part_of is None:
        notes.append(node.disposition)
    inputs = [ref.node for ref in node.inputs]
    tone = _TONES[node.kind] if node.runs else Tone.MUTED
    return Box(node.name, inputs, notes, tone, node.part_of)


def explanation_html(explanation: Explanation, in_full: bool) -> Html:
    rows = (
        (node.name, lines([node.disposition, node.reason]), lines(node.actions))
        for node in explanation.nodes
    )
    facts = {
        "Critical path": [" → ".join(explanation.critical_path)],
        "Side by side": list(map(", ".join, explanation.parallel_candidates)),
        "Materialized at": [", ".join(explanation.materialization_boundaries)],
        "Fallbacks": explanation.capability_fallbacks,
        "Outbound": explanation.outbound,
    }
    details = (
        table(["Node", "In this run", "What it does"], rows),
        table(["Schedule", ""], ((name, lines(each)) for name, each in facts.items() if any(each))),
    )
    return panel(
        tag("h3", explanation.title),
        draw(folded(map(box_of, explanation.planned))),
        findings(explanation.findings),
        *(details if in_full else [tag("details", tag("summary", "Each node"), *details)]),
    )

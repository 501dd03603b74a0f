"""The graph as Mermaid, as Graphviz and as boxes to draw."""

from __future__ import annotations

import re
from collections.abc import Iterator

from etlantic.diagnostics import redact
from etlantic.display import Box, Tone, folded
from etlantic.documents.outline import Outline
from etlantic.graph import QualityGate, Sink, Source, Step, references


def boxes(outline: Outline) -> list[Box]:
    drawn = []
    for node in outline.nodes.values():
        match node:
            case Source():
                note, tone = f"reads {redact(node.asset)}", Tone.DATA
            case Sink():
                note, tone = f"writes {redact(node.asset)}", Tone.GOOD
            case QualityGate():
                note, tone = f"{len(node.rules)} rule(s)", Tone.CHECK
            case Step():
                note = outline.interfaces[node.name].name if outline.typed else "step"
                tone = Tone.PLAIN
        drawn.append(
            Box(node.name, [ref.node for ref in references(node)], [note], tone, node.part_of)
        )
    return folded(drawn)


def mermaid(outline: Outline) -> str:
    def label(text: str) -> str:
        return re.sub(r"[^\w .,/-]", lambda found: f"#{ord(found[0])};", text)

    drawn = boxes(outline)
    nodes = (
        f'n{at}["{"<br>".join(map(label, [box.name, *box.notes]))}"]'
        for at, box in enumerate(drawn)
    )
    edges = (f"n{source} --> n{target}" for source, target in _edges(drawn))
    return "flowchart LR\n" + "".join(f"    {line}\n" for line in (*nodes, *edges))


def graphviz(outline: Outline) -> str:
    def quoted(*lines: str) -> str:
        # Graphviz reads entities in a label, and escapes such as \N.
        plain = (re.sub(r'[\\"]', r"\\\g<0>", line.replace("&", "&amp;")) for line in lines)
        return '"' + "\\n".join(re.sub(r"[\x00-\x1f]", " ", line) for line in plain) + '"'

    drawn = boxes(outline)
    head = ("rankdir=LR", 'node [shape=box, style="rounded,filled", fontname=Helvetica]')
    nodes = (
        f'n{at} [label={quoted(box.name, *box.notes)}, fillcolor="{box.tone.value[0]}"]'
        for at, box in enumerate(drawn)
    )
    edges = (f"n{source} -> n{target}" for source, target in _edges(drawn))
    body = "".join(f"    {line};\n" for line in (*head, *nodes, *edges))
    return f"digraph {quoted(outline.graph.name)} {{\n{body}}}\n"


def _edges(drawn: list[Box]) -> Iterator[tuple[int, int]]:
    place = {box.name: at for at, box in enumerate(drawn)}
    return ((place[name], at) for at, box in enumerate(drawn) for name in dict.fromkeys(box.inputs))

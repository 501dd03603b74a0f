"""A report at a glance: its figures as text, and as HTML for a notebook cell."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple
from xml.etree.ElementTree import Element, SubElement, tostring

if TYPE_CHECKING:
    from sparkforge_compat.report import PipelineReport

FIGURES = ("rows", "passed", "time")

# Tints, so that the text keeps the colour of the notebook's light or dark theme.
_GREEN, _AMBER, _RED = "#2da44e33", "#d4a72c33", "#e5534b33"
_TINTS = {"completed": _GREEN, "failed": _RED}
_CELL = "padding:4px 12px;border-bottom:1px solid #8884;font-variant-numeric:tabular-nums"


class StepLine(NamedTuple):
    step: str
    layer: str
    status: str
    rows: str
    passed: str
    time: str
    table: str


def headline(report: PipelineReport) -> str:
    mode = report.mode.value.replace("_", " ").capitalize()
    return f"{mode} run {report.status.value} in {report.duration_seconds:.2f} s"


def step_lines(report: PipelineReport) -> Iterator[StepLine]:
    for layer in ("bronze", "silver", "gold"):
        for name, step in getattr(report, f"{layer}_results").items():
            rows, rate, table = (
                step["rows_processed"],
                step["validation_rate"],
                step["output_table"],
            )
            # A step that failed before its gate is reported as 100% valid.
            measured = rows is not None or rate < 100
            yield StepLine(
                name,
                layer,
                step["status"],
                "" if rows is None else f"{rows:,}",
                f"{rate if rate == 100 else min(rate, 99.9):.1f}%" if measured else "",
                f"{step['duration']:.2f} s",
                f"{table} ({step['write_mode']})" if table else "",
            )


def to_html(report: PipelineReport) -> str:
    """Built as a tree, so that every name and message is escaped."""
    page = Element("div", style="font:14px system-ui,sans-serif;max-width:70em")
    _add(page, "div", headline(report), "font-weight:600;margin:6px 0")
    if lines := list(step_lines(report)):
        page.append(_table(lines))
    for tint, notes in ((_RED, report.errors), (_AMBER, report.warnings)):
        for note in notes:
            style = "margin:6px 0;padding:6px 12px;white-space:pre-wrap;overflow-wrap:anywhere"
            _add(page, "div", note, f"background:{tint};{style}")
    return tostring(page, encoding="unicode", method="html")


def _table(lines: list[StepLine]) -> Element:
    table = Element("table", style="border-collapse:collapse;font:inherit;color:inherit")
    head = SubElement(SubElement(table, "thead"), "tr")
    for field in StepLine._fields:
        _add(head, "th", field.capitalize(), _cell_style(field))
    body = SubElement(table, "tbody")
    for line in lines:
        row = SubElement(body, "tr")
        for field, text in line._asdict().items():
            tint = f";background:{_TINTS.get(text, _AMBER)}" if field == "status" else ""
            _add(row, "td", text, _cell_style(field) + tint)
    return table


def _cell_style(field: str) -> str:
    return f"{_CELL};text-align:{'right;white-space:nowrap' if field in FIGURES else 'left'}"


def _add(parent: Element, tag: str, text: str, style: str) -> None:
    SubElement(parent, tag, style=style).text = text

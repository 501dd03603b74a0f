"""Scans and sign-offs for a terminal."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.tree import Tree

from migration.reports import wording
from migration.review.model import Difference, Review, SignOff, Verdict
from migration.scanning.model import Inventory, Kind
from migration.summary import terminal
from migration.trials.model import Outline

_STYLES = {Kind.BLOCKER: "red", Kind.UNREADABLE: "yellow", Kind.NOTE: "dim"}


def as_text(show: Callable[[Console, Any], None], subject: object) -> str:
    with (console := terminal()).capture() as captured:
        show(console, subject)
    return captured.get()


def show_table(console: Console, headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = Table(*(Column(name, overflow="fold") for name in headings), box=box.SIMPLE_HEAD)
    for row in rows:
        table.add_row(*row)
    if table.row_count:
        console.print(table)


def show_inventory(console: Console, inventory: Inventory) -> None:
    pipelines = (
        (
            p.id,
            p.status,
            ", ".join(s.name for s in p.steps),
            "\n".join(p.reads),
            "\n".join(p.writes),
        )
        for p in inventory.pipelines
    )
    show_table(console, ("Pipeline", "Status", "Steps", "Reads", "Writes"), pipelines)
    with_pipelines = {pipeline.file for pipeline in inventory.pipelines}
    others = ((f.file, f.status) for f in inventory.files if f.file not in with_pipelines)
    show_table(console, ("Other file", "Status"), others)
    feeds = ((feed.writer, feed.reader, feed.table) for feed in inventory.feeds)
    show_table(console, ("Pipeline", "Feeds", "Through"), feeds)
    shared = ((table, "\n".join(names)) for table, names in inventory.shared_tables.items())
    show_table(console, ("Table with several writers", "Writers"), shared)
    order = ((str(place), "\n".join(group)) for place, group in enumerate(inventory.order, 1))
    show_table(console, ("Order", "Migrate together"), order)
    for found in inventory.findings:
        line = f"{found.place}: {found.kind} {found.code}: {found.message}"
        console.print(line, style=_STYLES[found.kind], soft_wrap=True)
    statuses = Counter(pipeline.status for pipeline in inventory.pipelines)
    counts = ", ".join(f"{statuses[name]} {name}" for name in ("ready", "blocked", "unreadable"))
    found_in = wording.counted(len(inventory.files), "file")
    total = wording.counted(len(inventory.pipelines), "pipeline")
    console.print(f"\n{total} in {found_in}: {counts}.", style="bold")


def show_signoff(console: Console, signoff: SignOff) -> None:
    for review in signoff.reviews:
        _show_review(console, review)
    for entry in signoff.unused_acceptances:
        console.print(f"Warning: no difference matches the accepted {entry}.", style="yellow")
    outcome, colour = ("Passed", "green") if signoff.passed else ("Not passed", "red")
    console.print(f"\n{outcome}. {wording.headline(signoff)}", style=f"bold {colour}")


def _show_review(console: Console, review: Review) -> None:
    console.print(f"\n{review.script}: {review.verdict}", style="bold")
    if review.message and review.verdict is not Verdict.HELPER:
        console.print(review.message, style="red", soft_wrap=True)
    for outline, plan in zip(review.new, review.plans, strict=False):
        console.print(f"\n{plan}\n", soft_wrap=True)
        console.print(_drawn(outline))
        show_table(console, wording.STEP_HEADINGS, wording.step_rows(outline))
    show_table(console, wording.TABLE_HEADINGS, wording.table_rows(review))
    for found in review.differences:
        _show_difference(console, found)
    show_table(console, wording.TIMING_HEADINGS, wording.timing_rows(review))
    for write in review.own_writes:
        console.print(f"The script itself changes {write}.", style="yellow", soft_wrap=True)
    for gap in review.not_checked:
        console.print(f"Not checked: {gap}", style="dim", soft_wrap=True)


def _show_difference(console: Console, found: Difference) -> None:
    title = f"{found.code} in {wording.subject(found)}, {wording.counted(found.rows, 'row')}"
    style = "green" if found.accepted else "red"
    console.print(f"{title}: {found.cause}", style=style, soft_wrap=True)
    accepted = found.accepted and f"Accepted: {found.accepted}"
    for line in filter(None, [*found.details, *found.samples, wording.remedy(found), accepted]):
        console.print(f"    {line}", soft_wrap=True)


def _drawn(outline: Outline) -> Tree:
    """Each step hangs from its last input, and names the others."""
    root = Tree(outline.schema)
    branches: dict[str, Tree] = {}
    for step in outline.steps:
        *others, last = step.inputs or ("",)
        label = step.name + (f" (and {', '.join(others)})" if others else "")
        label += f" -> {step.table}" if step.writes else ""
        branches[step.name] = branches.get(last, root).add(label)
    return root

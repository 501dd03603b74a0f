"""The rows and phrases that the terminal and the page share."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from migration.review.model import Difference, Review, SignOff, Timing, Verdict
from migration.trials.model import Outline

TABLE_HEADINGS = ("Table", "Old rows", "New rows", "Result", "Clock or random columns")
TIMING_HEADINGS = ("Run", "Step", "Old seconds", "New seconds", "Old jobs", "New jobs")
STEP_HEADINGS = ("Step", "Layer", "Threshold", "Table", "Initial run", "Incremental run")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def headline(signoff: SignOff) -> str:
    verdicts = Counter(review.verdict for review in signoff.reviews)
    parts = [", ".join(f"{n} {verdict}" for verdict, n in verdicts.items()) or "none"]
    if signoff.command == "parity":
        parts.append(f"{counted(signoff.tables_compared, 'table')} compared")
    if Verdict.PLANNED not in verdicts:
        waiting = sum(not found.accepted for found in signoff.differences)
        parts.append(f"{counted(len(signoff.differences), 'difference')}, {waiting} not accepted")
    return f"Scripts: {'; '.join(parts)}."


def subject(found: Difference) -> str:
    return found.table or (f"step {found.step}" if found.step else "the script")


def remedy(found: Difference) -> str | None:
    if found.setting is None:
        return None
    if found.proven:
        return f"{found.setting} on the builder gives the old result; a run with it did."
    return f"{found.setting} on the builder undoes this part."


def table_rows(review: Review) -> Iterator[tuple[str, ...]]:
    for each in review.tables:
        codes = [found.code for found in review.differences if found.table == each.table]
        sizes = (
            "absent" if rows is None else f"{rows:,}" for rows in (each.old_rows, each.new_rows)
        )
        yield each.table, *sizes, ", ".join(codes) or "same", ", ".join(each.volatile_columns)


def timing_rows(review: Review) -> Iterator[tuple[str, ...]]:
    before: Timing | None = None
    for each in review.timings:
        yield (
            "" if before and before.run == each.run else each.run,
            each.step or "whole run",
            *(f"{seconds:.2f}" for seconds in (each.old_seconds, each.new_seconds)),
            *("-" if jobs is None else str(jobs) for jobs in (each.old_jobs, each.new_jobs)),
        )
        before = each


def step_rows(outline: Outline) -> Iterator[tuple[str, ...]]:
    for step in outline.steps:
        writes = (step.writes.get(mode, "") for mode in ("initial", "incremental"))
        yield step.name, step.layer, f"{step.threshold:g}%", step.table or "", *writes

"""Compare two libraries' outlines of the same pipelines."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from migration.review.findings import Findings
from migration.review.model import UNEXPLAINED
from migration.trials.model import Outline, StepOutline, Trial


def compare_plans(old: Trial, new: Trial, findings: Findings) -> None:
    if len(old.outlines) != len(new.outlines):
        detail = f"The script built {len(old.outlines)} pipelines and builds {len(new.outlines)}."
        findings.add(UNEXPLAINED, None, detail)
    for before, after in zip(old.outlines, new.outlines, strict=False):
        _compare(before, after, old.dialect == new.dialect, findings)


def _compare(old: Outline, new: Outline, same_dialect: bool, findings: Findings) -> None:
    before, after = ([step.name for step in outline.steps] for outline in (old, new))
    if before != after:
        detail = f"The steps ran as {', '.join(before)}, and run as {', '.join(after)}."
        findings.add(UNEXPLAINED, None, detail)
    ours = {step.name: step for step in new.steps}
    for step in old.steps:
        if twin := ours.get(step.name):
            for detail in _changes(_facts(step), _facts(twin)):
                findings.add(UNEXPLAINED, step, detail)
            for detail in _rule_changes(step, twin, same_dialect):
                odd = (code for code in step.traits if code in ("L11", "L12"))
                findings.add(next(odd, UNEXPLAINED), step, detail)


def _facts(step: StepOutline) -> dict[str, object]:
    writes = {f"write on {mode} runs": what for mode, what in step.writes.items()}
    return writes | {
        "layer": step.layer,
        "inputs": list(step.inputs),
        "table": step.table,
        "threshold": step.threshold,
        "columns with rules": list(step.rules),
    }


def _rule_changes(old: StepOutline, new: StepOutline, same_dialect: bool) -> Iterator[str]:
    def facts(step: StepOutline) -> dict[str, object]:
        if same_dialect:
            return {f"rules for '{column}'": texts for column, texts in step.rules.items()}
        return {
            f"number of rules for '{column}'": sum(not t.startswith("ignored: ") for t in texts)
            for column, texts in step.rules.items()
        }

    odd = any(code in old.traits for code in ("L11", "L12"))
    changes = list(_changes(facts(old), facts(new)))
    yield from changes or ["Plan: a rule that SparkForge could not apply now applies."] * odd


def _changes(old: Mapping[str, object], new: Mapping[str, object]) -> Iterator[str]:
    for name in {**old, **new}:
        if old.get(name) != new.get(name):
            yield f"Plan: {name}: was {old.get(name)}, is {new.get(name)}."

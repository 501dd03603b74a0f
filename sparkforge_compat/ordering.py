"""SparkForge's order: of the steps whose declared inputs are done, the one added first."""

from __future__ import annotations

from collections.abc import Container, Sequence

from etlantic import stable_order
from sparkforge_compat.steps import AnyStep, BronzeStep, SilverStep


def declared_inputs(step: AnyStep, known: Container[str]) -> list[str]:
    """A name that is not `known` is left out, as SparkForge ignores it in `depends_on`."""
    if isinstance(step, BronzeStep):
        return []
    bronze = [step.source_bronze] if isinstance(step, SilverStep) else []
    return [name for name in (*bronze, *(step.source_silvers or ())) if name in known]


def in_run_order(steps: Sequence[AnyStep]) -> list[AnyStep]:
    """Raises `DiagnosticError` for a cycle."""
    by_name = {step.name: step for step in steps}
    needs = {step.name: declared_inputs(step, by_name) for step in steps}
    return [by_name[name] for name in stable_order(needs)]

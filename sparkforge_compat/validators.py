"""What `validate_pipeline` checks."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from delta_plugin import TableName
from etlantic import DiagnosticError
from sparkforge_compat.config import PipelineConfig
from sparkforge_compat.ordering import in_run_order
from sparkforge_compat.results import ExecutionContext
from sparkforge_compat.steps import AnyStep, BronzeStep, GoldStep, SilverStep


class StepValidator:
    """The shape of what `add_validator` takes."""

    def validate(self, step: Any, context: ExecutionContext) -> list[str]:
        """One message for each problem with `step`."""
        return []


def problems(config: PipelineConfig, steps: Sequence[AnyStep]) -> Iterator[str]:
    yield from _name_problems("The schema name", config.schema)
    repeated = [name for name, uses in Counter(step.name for step in steps).items() if uses > 1]
    yield from (f"Duplicate step name found: {name}" for name in repeated)
    bronzes = {step.name for step in steps if isinstance(step, BronzeStep)}
    silvers = {step.name for step in steps if isinstance(step, SilverStep)}
    for step in steps:
        title = f"{step.step_type.value.capitalize()} step '{step.name}'"
        if not step.rules:
            yield f"{title} missing validation rules"
        if not isinstance(step, BronzeStep):
            yield from _name_problems(f"{title}: its table name", step.table_name)
        if isinstance(step, SilverStep) and step.transform and step.source_bronze not in bronzes:
            yield f"{title} depends on non-existent bronze step '{step.source_bronze}'"
        if isinstance(step, GoldStep):
            unknown = (name for name in step.source_silvers or () if name not in silvers)
            yield from (f"{title} depends on non-existent silver step '{name}'" for name in unknown)
    if not repeated:
        try:
            in_run_order(steps)
        except DiagnosticError as cycle:
            yield str(cycle)


def custom_problems(
    validators: Sequence[Any], steps: Sequence[AnyStep], context: ExecutionContext
) -> Iterator[str]:
    for validator in validators:
        check = getattr(validator, "validate", validator)
        for step in steps:
            found = check(step, context) or ()
            yield from [found] if isinstance(found, str) else map(str, found)


def _name_problems(what: str, name: object) -> Iterator[str]:
    try:
        TableName.parse(name if isinstance(name, str) else f" {name!r}")
    except DiagnosticError as error:
        yield f"{what} is invalid: {error}"

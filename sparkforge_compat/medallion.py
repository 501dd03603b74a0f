"""What the Spark builder and the SQL builder share: the steps, their checks and their order."""

from __future__ import annotations

from datetime import datetime
from typing import Any, ClassVar, Self

from etlantic.sdk import did_you_mean
from sparkforge_compat.config import ExecutionMode, PipelineConfig
from sparkforge_compat.errors import ConfigurationError, ExecutionError, SparkForgeError
from sparkforge_compat.logging import PipelineLogger
from sparkforge_compat.ordering import in_run_order
from sparkforge_compat.results import ExecutionContext
from sparkforge_compat.steps import AnyStep, BronzeStep, GoldStep, SilverStep
from sparkforge_compat.validators import custom_problems, problems


class MedallionBuilder:
    _error: ClassVar[type[SparkForgeError]] = ExecutionError
    """What a step method raises for a name that is taken or unknown."""

    def __init__(self, config: PipelineConfig) -> None:
        if not config.schema:
            raise ConfigurationError("Schema name cannot be empty")
        self.schema = config.schema
        self.config = config
        self.logger = PipelineLogger(verbose=config.verbose)
        self.pipeline_id = f"pipeline_{config.schema}_{datetime.now():%Y%m%d_%H%M%S}"
        self.bronze_steps: dict[str, BronzeStep] = {}
        self.silver_steps: dict[str, SilverStep] = {}
        self.gold_steps: dict[str, GoldStep] = {}
        self.validators: list[Any] = []
        self.execution_order: list[str] | None = None
        self._added: dict[str, int] = {}

    def add_validator(self, validator: Any) -> Self:
        """`validator.validate(step, context)` returns a list of problems with each step."""
        self.validators.append(validator)
        return self

    def validate_pipeline(self) -> list[str]:
        """Every problem found. With none, `execution_order` is set."""
        steps = self._steps()
        context = ExecutionContext(
            ExecutionMode.VALIDATION_ONLY,
            datetime.now(),
            pipeline_id=self.pipeline_id,
            schema=self.schema,
        )
        found = [*problems(self.config, steps), *custom_problems(self.validators, steps, context)]
        self.execution_order = None if found else [step.name for step in in_run_order(steps)]
        for problem in found:
            self.logger.error(problem)
        if self.execution_order:
            self.logger.info(f"Execution order: {' -> '.join(self.execution_order)}")
        return found

    def _check_valid(self, error: type[Exception]) -> None:
        if found := self.validate_pipeline():
            raise error(f"Pipeline validation failed with {len(found)} errors: {', '.join(found)}")

    def _steps(self) -> list[AnyStep]:
        layers = (self.bronze_steps, self.silver_steps, self.gold_steps)
        steps = [step for layer in layers for step in layer.values()]
        return sorted(steps, key=lambda step: self._added.get(step.name, len(self._added)))

    def _layer(self, layer: str) -> dict[str, Any]:
        steps: dict[str, Any] = getattr(self, f"{layer}_steps")
        return steps

    def _add(self, step: AnyStep) -> Self:
        self._layer(step.step_type.value)[step.name] = step
        self._added.setdefault(step.name, len(self._added))
        self.logger.info(f"Added {step.step_type.value.capitalize()} step: {step.name}")
        return self

    def _check_new(self, layer: str, name: str, schema: str | None = None) -> None:
        if not name:
            raise self._error(f"{layer.capitalize()} step name cannot be empty")
        if name in self._layer(layer):
            raise self._error(f"{layer.capitalize()} step '{name}' already exists", step_name=name)

    def _known(self, layer: str, step: str) -> list[str]:
        if not self._layer(layer):
            raise self._error(f"No {layer} steps available to read from", step_name=step)
        return list(self._layer(layer))

    def _check_sources(self, layer: str, step: str, names: list[str]) -> None:
        known = self._layer(layer)
        for name in names:
            if name not in known:
                hint = (
                    did_you_mean(str(name), known) or f"The {layer} steps so far are {list(known)}"
                )
                message = f"{layer.capitalize()} step '{name}' not found"
                raise self._error(message, step_name=step, suggestions=[hint])

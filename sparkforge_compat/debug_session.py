"""SparkForge's `PipelineDebugSession`: the stepwise runs, with their arguments remembered."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from sparkforge_compat.config import PipelineConfig
from sparkforge_compat.extent import Context, unchecked
from sparkforge_compat.logging import PipelineLogger
from sparkforge_compat.report import PipelineMode
from sparkforge_compat.runner import PipelineRunner, Stepped
from sparkforge_compat.steps import AnyStep, ColumnRules, Transform


class PipelineDebugSession:
    def __init__(
        self,
        spark: Any,
        config: PipelineConfig,
        steps: list[AnyStep],
        mode: PipelineMode = PipelineMode.INITIAL,
        bronze_sources: Mapping[str, Any] | None = None,
        logger: PipelineLogger | None = None,
        functions: Any = None,
    ) -> None:
        self.runner = PipelineRunner(spark, config, logger=logger, functions=functions, steps=steps)
        self.steps = steps
        self.mode = mode
        self.context: Context = dict(bronze_sources or {})
        self.step_params: dict[str, dict[str, Any]] = {}

    def run_until(self, step_name: str, write_outputs: bool = True) -> Stepped:
        """Start again from the bronze frames."""
        sources = {name: unchecked(frame) for name, frame in self.context.items()}
        report, context = self.runner.run_until(
            step_name, self.steps, self.mode, sources, self.step_params, write_outputs
        )
        if report.result is not None:  # A mistyped name must not cost the results so far.
            self.context = context
        return report, self.context

    def run_step(
        self,
        step_name: str,
        bronze_sources: Mapping[str, Any] | None = None,
        write_outputs: bool = True,
        step_transform: Transform | None = None,
        step_rules: ColumnRules | None = None,
    ) -> Stepped:
        return self.runner.run_step(
            step_name,
            bronze_sources=bronze_sources,
            **self._arguments(write_outputs, step_transform, step_rules),
        )

    def rerun_step(
        self,
        step_name: str,
        invalidate_downstream: bool = True,
        write_outputs: bool = True,
        step_transform: Transform | None = None,
        step_rules: ColumnRules | None = None,
    ) -> Stepped:
        return self.runner.rerun_step(
            step_name,
            invalidate_downstream=invalidate_downstream,
            **self._arguments(write_outputs, step_transform, step_rules),
        )

    def set_step_params(self, step_name: str, params: dict[str, Any]) -> None:
        self.step_params[step_name] = params

    def clear_step_params(self, step_name: str | None = None) -> None:
        for name in list(self.step_params) if step_name is None else [step_name]:
            self.step_params.pop(name, None)

    def _arguments(
        self, write_outputs: bool, transform: Transform | None, rules: ColumnRules | None
    ) -> dict[str, Any]:
        remembered = {n: getattr(self, n) for n in ("steps", "mode", "context", "step_params")}
        given = {"write_outputs": write_outputs, "step_transform": transform, "step_rules": rules}
        return remembered | given

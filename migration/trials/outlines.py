"""Describe a pipeline of either library in the same terms."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from delta_plugin import TableName
from etlantic import WriteMode
from migration.trials.model import Outline, StepOutline
from sparkforge_compat.lowering import gate_of, sink_of
from sparkforge_compat.report import PipelineMode

NOTHING = "nothing"


def steps_of(runner: Any) -> dict[str, Any]:
    return {**runner.bronze_steps, **runner.silver_steps, **runner.gold_steps}


def step_of(node: str) -> str:
    return node.removesuffix(gate_of("")).removesuffix(sink_of(""))


def table_of(step: Any, runner: Any) -> str | None:
    if step.step_type.value == "bronze":
        return None
    return str(TableName.parse(f"{step.schema or runner.config.schema}.{step.table_name}"))


def is_written(step: Any) -> bool:
    return step.step_type.value != "bronze" and bool(step.transform or step.sql_source)


def outline_ours(runner: Any) -> Outline:
    """From our plan for each mode."""
    steps = steps_of(runner)
    plans = {mode.value: runner.plan(mode) for mode in PipelineMode}
    plan = plans[PipelineMode.INITIAL.value]
    outlined = (
        _step(
            step,
            runner,
            [name for ref in node.inputs if (name := step_of(ref.node)) in _declared(step, steps)],
            plan[gate_of(node.name)].gate.policy.min_pass_rate * 100,
            {mode: _planned_write(each[sink_of(node.name)]) for mode, each in plans.items()}
            if is_written(step)
            else {},
        )
        for node in plan.nodes
        if (step := steps.get(node.name))
    )
    return Outline(schema=runner.config.schema, steps=tuple(outlined))


def outline_legacy(runner: Any) -> Outline:
    """SparkForge has no plan, so its writes are those that it documents for each mode."""
    steps = steps_of(runner)
    outlined = (
        _step(
            step,
            runner,
            _declared(step, steps),
            getattr(runner.config.thresholds, step.step_type.value),
            {mode.value: _legacy_write(step, mode) for mode in PipelineMode}
            if is_written(step)
            else {},
        )
        for step in map(steps.__getitem__, runner.execution_order or steps)
    )
    return Outline(schema=runner.config.schema, steps=tuple(outlined))


def _declared(step: Any, steps: dict[str, Any]) -> list[str]:
    named = (getattr(step, "source_bronze", None), *(getattr(step, "source_silvers", None) or ()))
    return [name for name in named if name in steps]


def _step(
    step: Any, runner: Any, inputs: Sequence[str], threshold: float, writes: dict[str, str]
) -> StepOutline:
    return StepOutline(
        name=step.name,
        layer=step.step_type.value,
        inputs=tuple(dict.fromkeys(inputs)),
        table=table_of(step, runner),
        rules={column: list(map(_rule_text, listed)) for column, listed in step.rules.items()},
        threshold=round(threshold, 9),
        writes=writes,
        traits=tuple(dict.fromkeys(_traits(step))),
    )


def is_column(rule: object) -> bool:
    return hasattr(type(rule), "isNotNull")


def _rule_text(rule: object) -> str:
    if is_column(rule):
        return str(rule).removeprefix("Column<'").removesuffix("'>")
    return "ignored: " + ("a function" if callable(rule) else repr(rule))


def _traits(step: Any) -> Iterator[str]:
    for rule in (rule for listed in step.rules.values() for rule in listed):
        if not is_column(rule):
            yield "L12" if callable(rule) or isinstance(rule, tuple) else "L11"
    if getattr(step, "optional", False):
        yield "L16"
    names = getattr(getattr(step, "schema_override", None), "names", None)
    if names and list(names) != list(step.rules) and set(names) == set(step.rules):
        yield "L18"


def _planned_write(sink: Any) -> str:
    write = sink.write
    if write is None or write.intent is None:
        return NOTHING
    if write.intent.mode is WriteMode.REPLACE:
        return "replace"
    strategy = write.increment.strategy if write.increment else None
    return _append(strategy and strategy.field, strategy and strategy.target_field)


def _legacy_write(step: Any, mode: PipelineMode) -> str:
    if mode is PipelineMode.VALIDATION_ONLY:
        return NOTHING
    if mode is PipelineMode.INCREMENTAL and step.step_type.value == "silver":
        return _append(step.source_incremental_col, step.watermark_col)
    return "replace"


def _append(field: object, watermark: object) -> str:
    return f"append where {field} > max({watermark})" if field and watermark else "append"

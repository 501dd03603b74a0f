"""A portable transformation in place of a silver or gold transform."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import etlantic
from etlantic.sdk import Code, Engine, did_you_mean, fault, quoted
from sparkforge_compat.steps import SilverStep, TableStep, Transform


def as_transform(step: SilverStep, engine: Engine) -> Transform:
    """A silver step's portable transformation as an ordinary transform, for code that wraps one."""
    declared: Any = step.transform
    definition = declared.__portable__(declared)
    sources = sources_of(step, definition)

    def transform(spark: Any, bronze: Any, prior_silvers: Any) -> Any:
        frames = {
            port: bronze if name == step.source_bronze else prior_silvers[name]
            for port, name in sources.items()
        }
        arguments = {**definition.defaults, **frames}
        (result,) = etlantic.apply_portable(definition, engine, arguments, step.name).values()
        return result

    return transform


def sources_of(step: TableStep, definition: Any) -> dict[str, str]:
    """The step that feeds each input: the one of that name, or else the next declared source."""
    ports = list(definition.inputs)
    if len(definition.outputs) != 1:
        message = (
            f"'{step.name}' writes one table, but has the outputs {quoted(definition.outputs)}."
        )
        raise fault(Code.OUTPUT_MISMATCH, message)
    if unset := [name for name in definition.parameters if name not in definition.defaults]:
        message = f"The parameter {quoted(unset)} of '{step.name}' has no value or default."
        raise fault(Code.UNSET_PARAMETER, message, f"Pass {definition.name}.step({unset[0]}=...).")
    declared: Sequence[str] = step.source_silvers or ()
    if isinstance(step, SilverStep):
        declared = [step.source_bronze, *declared]
    spare = iter([name for name in declared if name not in ports])
    sources = {port: port if port in declared else next(spare, "") for port in ports}
    for port, source in sources.items():
        if not source:
            message = f"Nothing feeds the input '{port}' of '{step.name}'."
            hint = f"Name its step in source_silvers. The sources are {quoted(declared) or 'none'}."
            raise fault(Code.MISSING_INPUT, message, did_you_mean(port, declared) or hint)
    return sources

"""Build a script's pipelines in the sandbox, and write them out."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from delta_plugin.names import quote
from etlantic import Step
from etlantic.sdk import Code, fault
from migration.converting.source import Module
from migration.converting.writer import RULE, PipelineWriter
from migration.trials.bench import OURS, Bench
from migration.trials.model import Evidence
from migration.trials.outlines import is_written, step_of, steps_of, table_of

_DOCSTRING = """Converted from {script}. Import it once Spark has started, then run it:

    {pipeline}.run(profile(spark, {{...}}), RunRequest(intent=RunIntent.INCREMENTAL))

The dict is what `bronze_sources` was. `RunIntent.INITIALIZE` makes an initial load.
"""


@dataclass
class Conversion:
    source: str = ""
    problems: list[str] = field(default_factory=list)
    """What must be finished by hand."""
    notes: list[str] = field(default_factory=list)

    def __repr__(self) -> str:
        return "".join(f"# {line}\n" for line in (*self.problems, *self.notes)) + self.source


def convert(
    script: str | os.PathLike[str],
    spark: Any,
    *,
    params: Mapping[str, str] | None = None,
    args: Sequence[str] = (),
) -> Conversion:
    """No pipeline runs and no table changes, as in `plan`."""
    conversion = Conversion()
    with Bench(script, spark, params, args) as bench:
        trial = bench.trial(
            OURS, runs=False, then=lambda e: _write(e, bench.path, conversion)
        ).trial
    error = None if trial.skipped_runs and conversion.source else trial.error
    if reason := trial.refusal or error or ("" if conversion.source else "It builds no pipeline."):
        raise fault(Code.NOT_CONVERTIBLE, f"{Path(script).name} cannot be converted. {reason}")
    if trial.error:
        conversion.notes.append("The script stopped after a skipped run, and may build more.")
    conversion.notes += [f"Not converted: the script's own write of {w}." for w in trial.own_writes]
    return conversion


def _write(evidence: Evidence, script: Path, conversion: Conversion) -> None:
    module, classes = Module(), []
    module.blocks.append(RULE)
    for number, runner in enumerate(evidence.runners):
        schemas = _schemas(runner, evidence.sources.get(number, {}), conversion.notes)
        writer = PipelineWriter(module, runner, schemas, script)
        classes.append(writer.write(module.names.fresh("profile")))
        conversion.problems += writer.problems
    if classes:
        name = ascii(script.name)[1:-1].replace('"', "'")
        conversion.source = module.text(_DOCSTRING.format(script=name, pipeline=classes[0]))


def _schemas(runner: Any, sources: Mapping[str, Any], notes: list[str]) -> dict[str, Any]:
    """Ask Spark for the columns of each table. The frames are built, and never computed."""
    frames, steps, schemas = dict(sources), steps_of(runner), {}
    for node in runner.graph.nodes:
        if (step := steps.get(node.name)) is None or node.name in frames:
            continue
        try:
            if isinstance(node, Step):
                refs = {**node.inputs, **node.on_demand}
                inputs = {port: frames[step_of(ref.node)] for port, ref in refs.items()}
                frames[node.name] = _as_stored(node.implementations["pyspark"](**inputs), step)
                schemas[node.name] = frames[node.name].schema
            elif table := table_of(step, runner):
                frames[node.name] = runner.spark.table(table)
        except Exception as error:  # noqa: BLE001 - the user's transform; noted for the reader
            if is_written(step):
                cause = (
                    "an input is unknown" if isinstance(error, KeyError) else type(error).__name__
                )
                notes.append(f"The columns of '{node.name}' stay untyped: {cause}.")
    return schemas


def _as_stored(frame: Any, step: Any) -> Any:
    from sparkforge_compat.overrides import apply_override  # Needs PySpark, an extra.

    frame = frame.select(*(quote(name) for name in step.rules if name in frame.columns))
    return frame if step.schema_override is None else apply_override(step.schema_override, frame)

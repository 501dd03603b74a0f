"""Medallion steps as an ETLantic graph, with the assets that it reads and writes.

| Step                                   | Nodes                                  |
|----------------------------------------|----------------------------------------|
| bronze                                 | `name` Source, `name:rules` QualityGate |
| `with_silver_rules`, `with_gold_rules` | the same, reading the table             |
| silver or gold transform               | `name` Step, `name:rules`, `name:table` Sink |
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from etlantic import (
    Graph,
    Increment,
    IncrementalStrategy,
    Node,
    OutputRef,
    QualityAction,
    QualityGate,
    QualityPolicy,
    Sink,
    Source,
    Step,
)
from etlantic.sdk import Given, Settling, Storage
from sparkforge_compat import transforms
from sparkforge_compat.backend import Backend
from sparkforge_compat.config import Options, PipelineConfig
from sparkforge_compat.ordering import declared_inputs, in_run_order
from sparkforge_compat.portable import sources_of
from sparkforge_compat.sources.reading import as_storage
from sparkforge_compat.steps import (
    AnyStep,
    BronzeStep,
    GoldStep,
    SilverStep,
    TableStep,
    is_portable,
)


def gate_of(step: str) -> str:
    return f"{step}:rules"


def sink_of(step: str) -> str:
    return f"{step}:table"


def writes(step: AnyStep) -> bool:
    return not isinstance(step, BronzeStep) and (step.transform or step.sql_source) is not None


def node_names(step: AnyStep) -> list[str]:
    return [step.name, gate_of(step.name), *([sink_of(step.name)] if writes(step) else [])]


def output_of(step: AnyStep) -> OutputRef:
    """What later steps get: a written table whole, else the rows that passed the gate."""
    return OutputRef(node_names(step)[-1])


def table_of(step: AnyStep, config: PipelineConfig) -> str:
    """A bronze step has no table, but its quarantine is named as if it had."""
    name = step.name if isinstance(step, BronzeStep) else step.table_name
    return f"{step.schema or config.schema}.{name}"


def quarantine_of(step: AnyStep, config: PipelineConfig) -> str:
    name = f"{table_of(step, config).removesuffix('`')}_quarantine"
    return name + "`" * (name.count("`") % 2)


def _database(step: AnyStep) -> tuple[Storage, bool]:
    """A step's SQL source, and whether each pass over it would query the database again."""
    if not isinstance(source := step.sql_source, Settling):
        storage = as_storage(source)
        return storage, storage.is_live
    column = step.incremental_col if isinstance(step, BronzeStep) else None
    return (source.up_to_horizon(column) if column else source), False


class Lowering:
    def __init__(
        self,
        backend: Backend,
        config: PipelineConfig,
        options: Options,
        steps: Sequence[AnyStep],
        sources: Mapping[str, Any],
    ) -> None:
        self.backend = backend
        self._config = config
        self._options = options
        self._sources = sources
        self.steps = in_run_order(steps)
        self._by_name = {step.name: step for step in steps}
        self._position = {step.name: index for index, step in enumerate(self.steps)}
        self.written = [table_of(step, config) for step in self.steps if writes(step)]
        self.assets: dict[str, Storage] = {}
        for step in self.steps:
            if not isinstance(step, BronzeStep) and writes(step):
                self._table(table_of(step, config), step)
        self._circular = {
            name
            for name, frame in sources.items()
            if name in self._by_name and backend.reads_any(frame, self.assets.values())
        }
        nodes = [node for step in self.steps for node in self._nodes(step)]
        self.graph = Graph(config.schema, nodes, sequential=not options.parallel, partial=True)

    def _nodes(self, step: AnyStep) -> Iterator[Node]:
        common: dict[str, Any] = {
            "description": step.extras.description,
            "location": step.location,
            "tags": frozenset({step.step_type.value, *step.extras.tags}),
            "retry": step.extras.retry,
        }
        if step.sql_source and not (isinstance(step, BronzeStep) and step.name in self._sources):
            asset = f"sql_source[{step.name}]"
            self.assets[asset], is_live = _database(step)
            yield Source(name=step.name, asset=asset, snapshot=is_live, **common)
        elif isinstance(step, BronzeStep):
            hint = f"Pass bronze_sources={{'{step.name}': ...}}; given: {sorted(self._sources)}."
            asset = f"bronze_sources[{step.name}]"
            self.assets[asset] = Given(asset, self._sources.get(step.name), hint)
            circular = step.name in self._circular
            yield Source(
                name=step.name, asset=asset, in_order=circular, snapshot=circular, **common
            )
        elif step.transform is None:
            stand_in = dict.fromkeys(step.rules, "string") if step.optional else None
            asset = self._table(table_of(step, self._config), step)
            yield Source(name=step.name, asset=asset, if_absent=stand_in, in_order=True, **common)
        elif is_portable(step.transform):
            yield self._portable(step, common)
        else:
            implementation = self.backend.implementation(step, step.transform)
            inputs, on_demand = self._inputs(step)
            yield Step(
                name=step.name,
                implementations={self.backend.engine: implementation},
                inputs=inputs,
                on_demand=on_demand,
                **common,
            )
        common |= {"part_of": step.name, "description": None}
        yield self._gate(step, common)
        if not isinstance(step, BronzeStep) and writes(step):
            yield self._sink(step, common)

    def _portable(self, step: TableStep, common: Mapping[str, Any]) -> Step:
        declared: Any = step.transform
        definition = declared.__portable__(declared)
        sources = sources_of(step, definition)
        inputs = {port: self._output(name) for port, name in sources.items()}
        parameters = definition.defaults
        return Step(
            name=step.name, portable=definition, inputs=inputs, parameters=parameters, **common
        )

    def _gate(self, step: AnyStep, common: Mapping[str, Any]) -> QualityGate:
        layer = step.step_type.value
        on_invalid = step.on_invalid or self._options.on_invalid
        if on_invalid == "keep" and writes(step) and step.on_invalid is None:
            on_invalid = "drop"
        quarantine = quarantine_of(step, self._config)
        return QualityGate(
            name=gate_of(step.name),
            input=OutputRef(step.name),
            rules=self.backend.rules(step),
            policy=QualityPolicy(
                layer,
                self._config.thresholds.get_threshold(step.step_type) / 100,
                hint=f"Fix the data or the rules, or lower min_{layer}_rate.",
            ),
            on_failure=QualityAction.fail(keep_invalid=on_invalid == "keep"),
            invalid_output=self._table(quarantine) if on_invalid == "quarantine" else None,
            columns=tuple(step.rules) if self.backend.rules_name_columns else (),
            only_columns=writes(step) and self.backend.rules_name_columns and bool(step.rules),
            skip_absent=True,
            **common,
        )

    def _sink(self, step: TableStep, common: Mapping[str, Any]) -> Sink:
        newer = step.watermark_col if isinstance(step, SilverStep) else None
        return Sink(
            name=sink_of(step.name),
            input=OutputRef(gate_of(step.name)),
            asset=self._table(table_of(step, self._config), step),
            increment=self._increment(step) if isinstance(step, SilverStep) else None,
            write=step.extras.write(
                appends=isinstance(step, SilverStep), newer=newer if newer in step.rules else None
            ),
            prepare=self.backend.prepare(step),
            **common,
        )

    def _increment(self, step: SilverStep) -> Increment:
        strategy = IncrementalStrategy.batch()
        if step.sql_source:
            return Increment(OutputRef(step.name), strategy)
        if step.source_incremental_col and step.watermark_col:
            field, target_field = step.source_incremental_col, step.watermark_col
            strategy = IncrementalStrategy.watermark(
                field, target_field=target_field, overlap=step.extras.overlap
            )
        return Increment(self._output(step.source_bronze), strategy)

    def _inputs(self, step: TableStep) -> tuple[dict[str, OutputRef], dict[str, OutputRef]]:
        """Those that the step declares, and those that SparkForge hands it besides."""
        inputs: dict[str, OutputRef] = {}
        on_demand: dict[str, OutputRef] = {}
        declared = step.source_silvers or []
        if isinstance(step, SilverStep):
            inputs[transforms.BRONZE] = self._output(step.source_bronze)
            declared = declared_inputs(step, self._by_name)[1:]
        inputs |= {transforms.SILVER + name: self._output(name) for name in declared}
        earlier = self.steps[: self._position[step.name]]
        if isinstance(step, SilverStep) and not step.source_silvers:
            later = (each for each in self.steps[len(earlier) :] if each.name not in self._circular)
            bronzes = [each for each in (*earlier, *later) if isinstance(each, BronzeStep)]
            silvers = [each for each in earlier if isinstance(each, SilverStep)]
            names = (each.name for each in (*bronzes, *silvers) if each.name != step.source_bronze)
            on_demand |= {transforms.SILVER + name: self._output(name) for name in names}
        if step.transform and transforms.wants_prior_golds(step.transform):
            names = (each.name for each in earlier if isinstance(each, GoldStep))
            on_demand |= {transforms.GOLD + name: self._output(name) for name in names}
        return inputs, on_demand

    def _output(self, name: str) -> OutputRef:
        step = self._by_name.get(name)
        return output_of(step) if step else OutputRef(name)  # The planner reports an unknown name.

    def _table(self, name: str, step: TableStep | None = None) -> str:
        self.assets[name] = self.backend.table(name, step)
        return name

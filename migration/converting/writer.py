"""Translate one facade pipeline into declarations, by way of its graph."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

from etlantic import (
    Data,
    IncrementalStrategy,
    OutputRef,
    Pipeline,
    QualityGate,
    Sink,
    Source,
    Step,
    Transformation,
)
from migration.converting.expressions import Unwritable, column_source, hint_for, quoted
from migration.converting.imports import home_of
from migration.converting.source import Module, Names, call, indented
from migration.trials.outlines import step_of, steps_of
from sparkforge_compat import transforms
from sparkforge_compat.lowering import gate_of, sink_of

RULE = """\
def rule(column: str, check: Column) -> Rule:
    return Rule(f"{column}: {check}", expr.native(check), column)"""


class PipelineWriter:
    """`schemas` holds the columns of each table that is known, by its step's name."""

    def __init__(
        self, module: Module, runner: Any, schemas: Mapping[str, Any], script: Path
    ) -> None:
        self.problems: list[str] = []
        self._module = module
        self._runner = runner
        self._graph = runner.graph
        self._steps = steps_of(runner)
        self._schemas = schemas
        self._script = script
        self._members = Names([*dir(Pipeline), "rule", "F", "datetime"])
        self._lines: list[str] = []
        self._outputs: dict[tuple[str, IncrementalStrategy | None], str] = {}
        self._rows: dict[str, str] = {}
        self._assets: dict[str, str] = {}

    def write(self, profile: str) -> str:
        """Give the name of the pipeline's class."""
        for node in self._graph.nodes:
            if isinstance(node, Step):
                self._step(node)
            elif isinstance(node, Source) and sink_of(node.name) in self._graph.by_name:
                self.problems.append(f"Step '{node.name}' writes a table; add its Load by hand.")
        for node in self._graph.nodes:
            if isinstance(node, Source) and all(name != node.name for name, _ in self._outputs):
                self._source(node, None)
        name = self._module.class_name(f"{self._runner.config.schema} pipeline")
        self._module.blocks += [
            f"class {name}(Pipeline):\n{indented(chr(10).join(self._lines))}",
            self._profile(profile),
        ]
        return name

    def _step(self, node: Step) -> None:
        sink = self._graph[sink_of(node.name)]
        extras = self._steps[node.name].extras
        if given := [f.name for f in fields(extras) if getattr(extras, f.name)]:
            self.problems.append(f"Step '{node.name}' sets {', '.join(given)}; carry that over.")
        assert isinstance(sink, Sink)
        function = getattr(self._steps[node.name].transform, "__name__", "")
        ports = Names([*dir(Transformation), "result", function])
        refs = {**node.inputs, **node.on_demand}
        inputs = {key: ports.fresh(step_of(ref.node)) for key, ref in refs.items()}
        strategy = sink.increment.strategy if sink.increment else None
        wired = [
            f"{port}={self._output(refs[key], strategy if key == transforms.BRONZE else None)}"
            for key, port in inputs.items()
        ]
        types = {
            port: self._rows.get(step_of(refs[key].node), "Any") for key, port in inputs.items()
        }
        kind = self._transformation(node.name, types, self._call(node.name, inputs))
        result = f"{self._member(node.name, f'{kind}.step', wired)}.result"
        row = self._row_class(node.name)
        overrides = self._steps[node.name].schema_override is not None
        result = self._gate(node.name, result, None if overrides else row)
        if overrides:
            result = self._override(node.name, result)
        arguments = [f"input={result}", f"asset={self._table(sink.asset)}"]
        load = self._member(f"{node.name}_table", f"Load[{row}]" if row else "Load", arguments)
        self._outputs[node.name, None] = f"{load}.result"

    def _output(self, ref: OutputRef, strategy: IncrementalStrategy | None) -> str:
        """A source is declared once for each way in which it is read."""
        name = step_of(ref.node)
        if (name, strategy) not in self._outputs:
            self._source(self._graph[name], strategy)
        return self._outputs[name, strategy]

    def _source(self, node: Source, strategy: IncrementalStrategy | None) -> None:
        if self._steps[node.name].sql_source:
            self.problems.append(
                f"Step '{node.name}' reads a SQL source; pass its rows in `sources`."
            )
        if self._steps[node.name].step_type.value == "bronze" or self._steps[node.name].sql_source:
            asset = quoted(node.name)
            self._assets[asset] = f"Given({asset}, sources[{asset}])"
        else:
            asset = self._table(node.asset)
        if node.if_absent is not None:
            self.problems.append(
                f"Step '{node.name}' was optional, and its source is now required."
            )
        arguments = [f"asset={asset}"]
        if strategy and strategy.field and strategy.target_field:
            columns = f"{quoted(strategy.field)}, target_field={quoted(strategy.target_field)}"
            arguments.append(f"incremental=IncrementalStrategy.watermark({columns})")
        elif strategy:
            arguments.append("incremental=IncrementalStrategy.batch()")
        member = self._member(node.name, "Extract", arguments)
        self._outputs[node.name, strategy] = self._gate(node.name, f"{member}.result", None)

    def _gate(self, name: str, source: str, row: str | None) -> str:
        gate: QualityGate = self._graph[gate_of(name)]
        assert not isinstance(gate.policy, str)
        rules = [
            self._rule(name, column, each)
            for column, listed in self._steps[name].rules.items()
            for each in listed
        ]
        arguments = [f"input={source}", *([f"contract={row}"] if row else [])]
        if rules:
            arguments.append(call("rules=", rules, 8) if rules[1:] else f"rules=({rules[0]},)")
        arguments.append(
            f'policy=QualityPolicy("{gate.policy.name}", {gate.policy.min_pass_rate!r})'
        )
        if gate.on_failure.keeps_invalid:
            arguments.append("on_failure=QualityAction.fail(keep_invalid=True)")
        if gate.invalid_output:
            arguments.append(f"invalid_output={self._table(gate.invalid_output)}")
        if gate.only_columns and not row:
            arguments += [f"columns={gate.columns!r}", "only_columns=True"]
        arguments.append("skip_absent=True")
        return f"{self._member(f'{name}_checked', 'QualityGate', arguments)}.valid"

    def _rule(self, step: str, column: str, check: Any) -> str:
        try:
            source = column_source(check)
        except Unwritable:
            self.problems.append(f"A rule for '{column}' in step '{step}' cannot be written out.")
            source = 'F.raise_error("Write this rule by hand.").isNull()'
        return f"rule({quoted(column)}, {source})"

    def _call(self, name: str, inputs: Mapping[str, str]) -> str:
        transform = self._steps[name].transform
        try:
            function = self._module.imported(home_of(transform, self._script), transform.__name__)
        except LookupError as why:
            label = getattr(transform, "__qualname__", type(transform).__name__)
            problem = f"The transform {label} of step '{name}' cannot be imported: {why}."
            self.problems.append(problem)
            return call("raise NotImplementedError", [quoted(problem)], 4)

        def frames(prefix: str) -> str:
            named = (key for key in inputs if key.startswith(prefix))
            return call(
                "", [f"{quoted(k.removeprefix(prefix))}: {inputs[k]}" for k in named], 8, "{}"
            )

        arguments = [f"{next(iter(inputs.values()))}.sparkSession"]
        arguments += [inputs[transforms.BRONZE]] if transforms.BRONZE in inputs else []
        arguments += [frames(transforms.SILVER)]
        arguments += [frames(transforms.GOLD)] * transforms.wants_prior_golds(transform)
        return call(f"return {function}", arguments, 4)

    def _transformation(self, name: str, inputs: Mapping[str, str], body: str) -> str:
        kind, function = self._module.class_name(name), self._module.names.fresh(f"{name}_on_spark")
        ports = "".join(f"    {port}: Input[{row}]\n" for port, row in inputs.items())
        signature = call(f"def {function}", [f"{port}: DataFrame" for port in inputs], 14)
        self._module.blocks += [
            f"class {kind}(Transformation):\n{ports}    result: Output[Any]",
            f'@{kind}.implementation("pyspark")\n{signature} -> DataFrame:\n{indented(body)}',
        ]
        return kind

    def _override(self, name: str, source: str) -> str:
        step = self._steps[name]
        wanted = step.schema_override
        if isinstance(wanted, str):
            wanted = self._runner.spark.createDataFrame([], wanted).schema
        olds = wanted.names if set(wanted.names) == set(step.rules) else list(step.rules)
        columns = [
            f"rows[{quoted(old)}].cast({quoted(new.dataType.simpleString())}).alias({quoted(new.name)})"
            for old, new in zip(olds, wanted, strict=False)
        ]
        kind = self._transformation(
            f"{name}_shaped", {"rows": "Any"}, call("return rows.select", columns, 4)
        )
        return f"{self._member(f'{name}_shaped', f'{kind}.step', [f'rows={source}'])}.result"

    def _row_class(self, name: str) -> str | None:
        if name not in self._schemas:
            return None
        names, lines = Names([*dir(Data), "datetime", "int", "str", "float", "bool", "bytes"]), []
        for column in self._schemas[name]:
            field = names.fresh(column.name)
            alias = "" if field == column.name else f" = Field(alias={quoted(column.name)})"
            lines.append(f"    {field}: {hint_for(column.dataType)}{alias}")
        row = self._rows[name] = self._module.class_name(f"{name} row")
        self._module.blocks.append(f"class {row}(Data):\n" + "\n".join(lines))
        return row

    def _member(self, wanted: str, maker: str, arguments: list[str]) -> str:
        name = self._members.fresh(wanted)
        self._lines.append(call(f"{name} = {maker}", arguments, 4))
        return name

    def _table(self, name: str) -> str:
        self._assets[quoted(name)] = f"CatalogTable({quoted(name)})"
        return quoted(name)

    def _profile(self, name: str) -> str:
        assets = [f"{key}: {value}" for key, value in self._assets.items()]
        settings = [
            'engine="pyspark"',
            'engine_options={"session": spark}',
            call("assets=", assets, 8, "{}"),
            f"staging=CatalogStaging({quoted(self._runner.config.schema)})",
        ]
        if not self._runner.options.parallel:
            settings.append(
                "# A transform may read an earlier step's table by name.\nconcurrency=1"
            )
        head = f"def {name}(spark: SparkSession, sources: dict[str, DataFrame]) -> Profile:"
        return f"{head}\n{indented(call('return Profile', settings, 4))}"

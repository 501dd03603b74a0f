"""Read the calls that build a pipeline, and check them against the facade's own signatures."""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from functools import cache
from typing import get_args, get_type_hints

from etlantic import DiagnosticError, stable_order
from etlantic.sdk import Code, did_you_mean
from migration.scanning.model import Finding, Kind, Place, ScannedPipeline, ScannedStep
from migration.scanning.values import Builder, Function, Vague, text_of
from sparkforge_compat import PipelineBuilder

LAYERS = {
    method: layer
    for layer in ("bronze", "silver", "gold")
    for method in (
        f"with_{layer}_rules",
        f"with_{layer}_sql_source",
        f"add_{layer}_step",
        f"add_{layer}_transform",
    )
}
PRESETS = ("for_development", "for_production", "for_testing")


def report(pipeline: ScannedPipeline, kind: Kind, code: str, message: str, place: Place) -> None:
    if (found := Finding(kind, str(code), message, place)) not in pipeline.findings:
        pipeline.findings.append(found)


def unreadable(pipeline: ScannedPipeline, message: str, place: Place) -> None:
    report(pipeline, Kind.UNREADABLE, Code.NOT_STATIC, message, place)


def check_call(builder: Builder, method: str, keywords: dict[str, object], place: Place) -> None:
    if "**" in keywords:
        unreadable(builder.pipeline, "Some arguments are only known when the code runs.", place)
    if builder.sql:
        return
    accepted = _parameters(method)
    called = "PipelineBuilder" if method == "__init__" else method
    if accepted is None:
        problems = [f"PipelineBuilder has no method '{method}'."]
    else:
        problems = [
            f"{called} takes no argument '{name}'. {did_you_mean(name, accepted) or ''}".strip()
            for name in keywords
            if name not in (*accepted, "**")
        ]
    for message in problems:
        report(builder.pipeline, Kind.BLOCKER, Code.UNSUPPORTED_USE, message, place)


@cache
def _parameters(method: str) -> tuple[str, ...] | None:
    found = getattr(PipelineBuilder, "__init__" if method in PRESETS else method, None)
    if not callable(found):
        return None
    names = inspect.signature(found).parameters
    extras = get_args(get_type_hints(found)["extras"]) if "extras" in names else ()
    return (*names, *(name for keywords in extras for name in keywords.__annotations__))


def add_step(builder: Builder, method: str, given: dict[str, object], place: Place) -> None:
    pipeline, layer = builder.pipeline, LAYERS[method]
    name = _known(pipeline, given.get("name"), "A step's name", place)
    table = None
    if layer != "bronze":
        schema = given.get("schema")
        parts = (
            pipeline.schema if schema is None else _known(pipeline, schema, "A schema", place),
            _known(pipeline, given.get("table_name"), f"The table of '{name}'", place),
        )
        table = ".".join(parts).replace("`", "").lower()
    writes = layer != "bronze" and not method.endswith("_rules")
    transforms = writes and not method.endswith("_sql_source")
    inputs = tuple(_inputs(pipeline, layer, name, given, place)) if transforms else ()
    pipeline.steps.append(
        ScannedStep(name=name, layer=layer, inputs=inputs, table=table, writes=writes, place=place)
    )
    if table:
        (pipeline.writes if writes else pipeline.reads).append(table)
    for kind, code, message in _remarks(name, given):
        report(pipeline, kind, code, message, place)


def check_order(pipeline: ScannedPipeline) -> None:
    names = {step.name for step in pipeline.steps}
    try:
        stable_order({s.name: [n for n in s.inputs if n in names] for s in pipeline.steps})
    except DiagnosticError as error:
        report(pipeline, Kind.BLOCKER, "L14", error.diagnostics[0].message, pipeline.place)


def _inputs(
    pipeline: ScannedPipeline, layer: str, name: str, given: dict[str, object], place: Place
) -> Iterator[str]:
    earlier = [s.name for s in pipeline.steps if s.layer == ("silver", "bronze")[layer == "silver"]]
    silvers = given.get("source_silvers") or given.get("depends_on")
    if layer == "silver" and given.get("source_bronze") is None:
        yield from earlier[-1:]
    elif layer == "silver":
        yield _known(pipeline, given["source_bronze"], f"The source of '{name}'", place)
    elif silvers is None:
        yield from earlier
    for source in silvers if isinstance(silvers, list) else filter(None, [silvers]):
        yield _known(pipeline, source, f"A source of '{name}'", place)


def _known(pipeline: ScannedPipeline, value: object, what: str, place: Place) -> str:
    if not isinstance(value, str):
        shown = f" ({value.text})" if isinstance(value, Vague) else ""
        unreadable(pipeline, f"{what}{shown} is only known when the code runs.", place)
    return text_of(value)


def _remarks(name: str, given: dict[str, object]) -> Iterator[tuple[Kind, str, str]]:
    rules = given.get("rules")
    for column, listed in rules.items() if isinstance(rules, dict) else ():
        if isinstance(listed, list) and any(isinstance(rule, Function) for rule in listed):
            message = f"A rule for '{column}' in '{name}' is a function, which SparkForge ignores."
            yield Kind.BLOCKER, "L12", f"{message} Remove it, or write it as a Column."
    if given.get("schema_override") is not None:
        message = f"The schema_override of '{name}' will match by name if the names are the same."
        yield Kind.NOTE, "L18", message

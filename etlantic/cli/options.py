"""The flags that the commands share, and the pipeline, profile and request that they describe."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, datetime
from pathlib import Path
from typing import Any, TypeVar

import click

from etlantic.api import Pipeline
from etlantic.config import find_config, load_profile
from etlantic.diagnostics import Code, did_you_mean, fault, quoted
from etlantic.graph import Graph, QualityGate, Step
from etlantic.plan import MaterializationPolicy, RunIntent, RunRequest, RunSelection
from etlantic.sdk import Profile
from etlantic.targets import find_target, is_document, load_target

Command = TypeVar("Command", bound=Callable[..., None])

_SELECTIONS: Mapping[str, tuple[Callable[..., RunSelection], str]] = {
    "only": (RunSelection.only, "Just this step, with what it needs."),
    "until": (RunSelection.until, "This step and all that leads to it."),
    "from": (RunSelection.from_, "This step and all that follows it."),
    "upstream-of": (RunSelection.upstream_of, "All that leads to this step."),
    "downstream-of": (RunSelection.downstream_of, "All that follows this step."),
    "tag": (lambda *tags: RunSelection.matching(tags=tags), "The steps with this tag."),
}


def pairs(ctx: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    if wrong := [each for each in given if "=" not in each[1:]]:
        raise click.BadParameter(f"'{wrong[0]}' is not {option.metavar}.")
    return dict(each.split("=", 1) for each in given)


def _repeated(flag: str, metavar: str, summary: str, **more: Any) -> Callable[[Command], Command]:
    return click.option(flag, metavar=metavar, multiple=True, help=summary, **more)


json_option = click.option(
    "--json", "as_json", is_flag=True, help="Print JSON; all other output goes to standard error."
)
profile_option = click.option(
    "--profile",
    "-p",
    metavar="NAME",
    envvar="ETLANTIC_PROFILE",
    help="A profile of etlantic.toml, a built-in one, or file.py:name.  [default: local]",
)
_ENVIRONMENT = [
    click.argument("target"),
    profile_option,
    click.option("--engine", metavar="NAME", help="Use this engine, not the profile's."),
    _repeated("--asset", "NAME=PLACE", "Bind an asset to a path or URL.", callback=pairs),
]
_REQUEST = [
    *(_repeated(f"--{flag}", "NAME", summary) for flag, (_, summary) in _SELECTIONS.items()),
    click.option("--between", nargs=2, metavar="FIRST LAST", help="The paths between two steps."),
    click.option(
        "--intent",
        type=click.Choice([intent.value for intent in RunIntent], case_sensitive=False),
        default="standard",
        help="Why the pipeline runs.",
    ),
    click.option("--backfill", nargs=2, metavar="FROM TO", help="Load this range again."),
    click.option("--replay", metavar="RUN_ID", help="Repeat a recorded run."),
    _repeated("--param", "STEP.NAME=VALUE", "Override a parameter.", callback=pairs),
    click.option("--no-write", is_flag=True, help="Compute and check, but store nothing."),
    click.option("--timeout", type=float, metavar="SECONDS", help="Cancel the run after this."),
    json_option,
]


def _applying(options: list[Any]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


environment_options = _applying(_ENVIRONMENT)
run_options = _applying([*_ENVIRONMENT, *_REQUEST])


@dataclass(frozen=True)
class Job:
    pipeline: Pipeline
    profile: Profile
    request: RunRequest


def pipeline_at(target: str) -> Any:
    if not is_document(target):
        return load_target(target, Pipeline)
    from etlantic.documents import load_pipeline

    return load_pipeline(target)


def described_by(target: str) -> Any:
    """A pipeline, or any other front end's object that has a graph."""
    return load_target(target) if ":" in target and not is_document(target) else pipeline_at(target)


def front_end_graph(target: str) -> Graph | None:
    """None for a `Pipeline`, and for anything that is no pipeline of any kind."""
    found = None if is_document(target) else find_target(target)
    graph = None if isinstance(found, type | Pipeline) else getattr(found, "graph", None)
    return graph if isinstance(graph, Graph) else None


def job_of(flags: Mapping[str, Any]) -> Job:
    pipeline = pipeline_at(flags["target"])
    if flags["asset"]:
        _check_assets(pipeline.graph, flags["asset"])
    request = RunRequest(
        intent=RunIntent(flags["intent"]),
        selection=_selection(flags),
        materialization=MaterializationPolicy(writes=not flags["no_write"]),
        parameter_overrides=_overrides(pipeline.graph, flags["param"]) if flags["param"] else {},
        backfill=flags["backfill"] and tuple(map(_bound, flags["backfill"])),
        replay=flags["replay"],
        timeout=flags["timeout"],
    )
    return Job(pipeline, profile_of(flags), request)


def profile_of(flags: Mapping[str, Any]) -> Profile:
    """With a history in the project's folder, unless it has one of its own."""
    from etlantic.history import JsonLinesHistory

    name = flags["profile"] or "local"
    profile: Profile = load_target(name, Profile) if ":" in name else load_profile(name)
    if (engine := flags.get("engine")) not in (None, profile.engine):
        options = profile.other_engines.get(engine, {})
        profile = replace(profile, engine=engine, engine_options=options)
    project = config.parent if (config := find_config()) else Path.cwd()
    roots = [Path(root).resolve() for root in profile.io_policy.approved_roots]
    if roots and not any(project.resolve().is_relative_to(root) for root in roots):
        project = roots[0]
    history = profile.history or JsonLinesHistory(project / ".etlantic" / "history.jsonl")
    return replace(profile, assets={**profile.assets, **flags.get("asset", {})}, history=history)


def _check_assets(graph: Graph, given: Mapping[str, str]) -> None:
    """A misspelt name would leave the profile's own binding to be read, or overwritten."""
    used = (
        node.invalid_output if isinstance(node, QualityGate) else node.asset
        for node in graph.nodes
        if not isinstance(node, Step)
    )
    known = sorted({asset for asset in used if asset})
    for name in given:
        if name not in known:
            message = f"--asset names '{name}', but '{graph.name}' has no such asset."
            hint = did_you_mean(name, known) or f"It has {quoted(known)}."
            raise fault(Code.INVALID_ARGUMENT, message, hint)


def _selection(flags: Mapping[str, Any]) -> RunSelection:
    makers = {flag: make for flag, (make, _) in _SELECTIONS.items()}
    makers["between"] = RunSelection.between
    given = {flag: names for flag in makers if (names := flags[flag.replace("-", "_")])}
    if len(given) > 1:
        listed = " and ".join(f"--{flag}" for flag in given)
        raise fault(Code.INVALID_ARGUMENT, f"{listed} cannot be combined.", "Give one selection.")
    return next((makers[flag](*names) for flag, names in given.items()), RunSelection.all())


def _overrides(graph: Graph, given: Mapping[str, str]) -> dict[str, dict[str, object]]:
    overrides: dict[str, dict[str, object]] = {}
    for key, text in given.items():
        step, _, name = key.rpartition(".")
        if not step:
            raise fault(Code.INVALID_ARGUMENT, f"--param takes STEP.NAME=VALUE, not '{key}=...'.")
        overrides.setdefault(step, {})[name] = _value(graph.by_name.get(step), name, text)
    return overrides


def _value(step: object, name: str, text: str) -> object:
    """The text as the parameter's annotation reads it, or else as JSON. The planner judges it."""
    if isinstance(step, Step) and step.check_parameter:
        with suppress(ValueError):
            return step.check_parameter(name, text)
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    return text


def _bound(text: str) -> object:
    for parse in (int, float, date.fromisoformat, datetime.fromisoformat):
        with suppress(ValueError):
            return parse(text)
    return text

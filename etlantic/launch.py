"""Plan a run and set it up. Every way of running a graph comes through here."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from etlantic.diagnostics import Code, DiagnosticError, fault
from etlantic.graph import Graph, OutputRef, Persistence, Source
from etlantic.plan import RunRequest
from etlantic.planner import AtHand, Compiled, compile_graph
from etlantic.runtime import ArtifactStore, Once, Run, Workspace, cache_key
from etlantic.sdk import Profile, Version

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop


def launch(
    graph: Graph, profile: Profile, request: RunRequest, loop: AbstractEventLoop | None = None
) -> Run:
    """Raises `DiagnosticError`, with nothing written, for a run that cannot start."""
    compiled, workspace = compile_graph(graph, profile, request), Workspace(profile)
    if request.replay:
        _check_pins(compiled, profile, workspace, request.replay)
    elif profile.artifacts and (proven := set(_reusable(compiled, profile, workspace))):
        compiled = compile_graph(graph, profile, request, AtHand(proven=proven))
    return Run(compiled.plan, compiled.graph, profile, request, workspace, loop=loop)


def _check_pins(compiled: Compiled, profile: Profile, workspace: Workspace, run_id: str) -> None:
    for planned in compiled.plan.nodes:
        source = compiled.graph[planned.name]
        if isinstance(source, Source) and planned.pinned_to is not None:
            storage, engine = profile.storage(source.asset), workspace.engine(planned.engine)
            if not storage.keeps_versions and storage.version(engine) != planned.pinned_to:
                raise _changed(run_id, f"{storage.binding} has changed, and keeps no old versions")


def _changed(run_id: str, why: str) -> DiagnosticError:
    return fault(Code.CANNOT_REPLAY, f"Run {run_id} cannot be replayed: {why}.")


def _reusable(compiled: Compiled, profile: Profile, workspace: Workspace) -> Iterator[str]:
    """The nodes whose needed outputs are all stored under today's keys. Offers those outputs."""
    graph, plan, store = compiled.graph, compiled.plan, ArtifactStore(profile)
    read = {ref for node in plan.nodes if node.runs for ref in node.inputs}

    def version_of(source: Source) -> Version | None:
        return profile.storage(source.asset).version(workspace.engine(plan[source.name].engine))

    for node in plan.nodes:
        durable = {
            OutputRef(node.name, port)
            for port, mode in node.persisted
            if mode is Persistence.DURABLE
        }
        if not durable or any(ref.node == node.name for ref in read - durable):
            continue
        engine = workspace.engine(node.engine)
        keys = {ref: cache_key(ref, graph, plan, version_of) for ref in durable}
        found = {
            ref: kept for ref, key in keys.items() if key and (kept := store.find(key, engine))
        }
        if len(found) == len(durable):
            workspace.outputs |= {
                ref: Once(partial(kept.read, engine)) for ref, kept in found.items()
            }
            yield node.name

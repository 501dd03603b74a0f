"""Which nodes must share a process for the run to mean what it means in one."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

from etlantic.analysis import lane, stable_order
from etlantic.analysis.ordering import Cycle
from etlantic.graph import Graph, Sink, Step, references
from etlantic.plan import PipelinePlan, UnitKind
from etlantic.sdk import Profile

Groups = dict[tuple[str, ...], set[str]]
"""The nodes of each task, in plan order, and the nodes of other tasks that it waits for."""


def why_whole(graph: Graph, plan: PipelinePlan, profile: Profile) -> str | None:
    """What keeps the whole run in one task, if anything does."""
    if graph.sequential:
        return "its steps run in order, and may share a session's state"
    if not plan.writes:
        return "it may store no rows, so none can cross to another task"
    if profile.lifespan or profile.run_middleware or profile.callbacks:
        return "the profile's lifespan, run middleware or callbacks span the run"
    return None


def barrier_of(plan: PipelinePlan) -> tuple[str, ...]:
    """The sources and checks that must all pass before anything is written."""
    return next((unit.nodes for unit in plan.units if unit.kind is UnitKind.BARRIER), ())


def writers_of(plan: PipelinePlan) -> list[str]:
    return [node.name for node in plan.nodes if node.write and node.write.intent]


def group(graph: Graph, plan: PipelinePlan, profile: Profile) -> Groups:
    """In an order that the groups can run in."""
    needs = {
        node.name: {ref.node for ref in references(graph[node.name]) if plan[ref.node].runs}
        for node in plan.nodes
        if node.runs
    }
    for name in writers_of(plan):
        needs[name].update(barrier_of(plan))
    partition = _Partition(needs)
    for names in [needs] if why_whole(graph, plan, profile) else _inseparable(graph, plan):
        partition.join(names)
    for names in list(_sole_readers(graph, plan, partition)):
        partition.join(names)
    return partition.ordered()


def _inseparable(graph: Graph, plan: PipelinePlan) -> Iterator[Iterable[str]]:
    yield from (unit.nodes for unit in plan.units if unit.kind is UnitKind.COMPUTE)
    first_writer: dict[object, str] = {}
    for planned in (each for each in plan.nodes if each.runs):
        name, node = planned.name, graph[planned.name]
        if planned.part_of:
            yield name, planned.part_of
        if isinstance(node, Step):  # Copying what a step may never ask for would be waste.
            optional = (ref.node for ref in node.on_demand.values())
            yield name, *(each for each in optional if plan[each].kind != "sink")
        if isinstance(node, Sink) and planned.write:
            yield name, first_writer.setdefault(planned.binding, name)
            # The state is committed for exactly the rows that were read, and judged, for it.
            if increment := node.increment:
                yield increment.of.node, *lane(graph, node)


def _sole_readers(graph: Graph, plan: PipelinePlan, partition: _Partition) -> Iterator[list[str]]:
    """A source goes with its only reader, and so is not copied.

    Not if the run overwrites it, which a second try would see, or if other writes wait for it.
    """
    writers, held = writers_of(plan), barrier_of(plan)
    written = {plan[name].binding for name in writers}
    writing = {partition.leader[name] for name in writers}
    for leader, names in partition.members.items():
        if any(plan[n].kind in ("step", "sink") or plan[n].binding in written for n in names):
            continue
        read_by = (reader for name in names for reader in graph.consumers[name])
        readers = {partition.leader[name] for name in read_by if plan[name].runs} - {leader}
        if len(readers) == 1 and not (leader in held and writing - readers):
            yield [leader, *readers]


class _Partition:
    def __init__(self, needs: Mapping[str, set[str]]) -> None:
        self._needs = needs
        self._position = {name: index for index, name in enumerate(needs)}
        self.leader = {name: name for name in needs}
        self.members = {name: [name] for name in needs}

    def join(self, names: Iterable[str]) -> None:
        leaders = {self.leader[name] for name in names if name in self.leader}
        first, *others = sorted(leaders, key=self._position.__getitem__)
        for other in others:
            moved = self.members.pop(other)
            self.members[first] += moved
            self.leader |= dict.fromkeys(moved, first)

    def ordered(self) -> Groups:
        """Groups that wait for each other become one."""
        while True:
            waits = {
                leader: {need for name in names for need in self._needs[name]}.difference(names)
                for leader, names in self.members.items()
            }
            try:
                order = stable_order({k: {self.leader[n] for n in v} for k, v in waits.items()})
            except Cycle as cycle:
                self.join(cycle.path)
                continue
            place = self._position.__getitem__
            return {tuple(sorted(self.members[each], key=place)): waits[each] for each in order}

"""Order and reachability, without recursion, so that depth has no limit."""

from __future__ import annotations

import heapq
from collections.abc import Callable, Collection, Iterable, Mapping
from graphlib import CycleError, TopologicalSorter

from etlantic.diagnostics import Code, Diagnostic, DiagnosticError


class Cycle(DiagnosticError):
    def __init__(self, path: list[str]) -> None:
        message = f"Circular dependency detected: {' -> '.join(path)}."
        hint = "Remove one of these dependencies."
        super().__init__(Diagnostic(Code.CYCLE, message, node=path[0], hint=hint))
        self.path = path


def stable_order(needs: Mapping[str, Collection[str]]) -> list[str]:
    """Of the names whose needs are met, always the one declared first. Raises `Cycle`."""
    position = {name: index for index, name in enumerate(needs)}
    if all(position[need] < at for name, at in position.items() for need in needs[name]):
        return list(needs)
    sorter = TopologicalSorter(needs)
    try:
        sorter.prepare()
    except CycleError as error:
        raise Cycle(error.args[1]) from None
    ready: list[tuple[int, str]] = []
    order = []
    while sorter.is_active():
        for name in sorter.get_ready():
            heapq.heappush(ready, (position[name], name))
        _, name = heapq.heappop(ready)
        order.append(name)
        sorter.done(name)
    return order


def reachable(start: Iterable[str], neighbours: Callable[[str], Iterable[str]]) -> set[str]:
    """`start`, and everything that following `neighbours` leads to."""
    found = set(start)
    pending = list(found)
    while pending:
        for name in neighbours(pending.pop()):
            if name not in found:
                found.add(name)
                pending.append(name)
    return found

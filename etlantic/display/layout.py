"""Place a graph in columns, so that every edge runs from left to right."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from graphlib import TopologicalSorter
from itertools import pairwise
from typing import TypeAlias

Slot: TypeAlias = tuple[str, int]
"""A node in its own column or, in a later one, the lane that its edges pass through."""

_LONGEST_ROUTED = 12
"""An edge over more columns than this gets no lane, which keeps the work linear."""


@dataclass(frozen=True)
class Layout:
    column: Mapping[str, int]
    middle: Mapping[Slot, float]
    """How far down each slot's centre is."""
    routes: Sequence[Sequence[Slot]]
    height: float


def lay_out(inputs: Mapping[str, Sequence[str]], node_height: float, lane_height: float) -> Layout:
    column = _columns(inputs)
    routes = [_route(source, name, column) for name in inputs for source in inputs[name]]
    before: dict[Slot, list[Slot]] = {(name, column[name]): [] for name in inputs}
    after: dict[Slot, list[Slot]] = defaultdict(list)
    for left, right in dict.fromkeys(pair for route in routes for pair in pairwise(route)):
        before.setdefault(right, []).append(left)
        after[left].append(right)
    size = {slot: node_height if column[slot[0]] == slot[1] else lane_height for slot in before}
    stacks: list[list[Slot]] = [[] for _ in range(max(column.values(), default=-1) + 1)]
    middle: dict[Slot, float] = {}
    for slot in before:
        middle[slot] = len(stacks[slot[1]]) * node_height
        stacks[slot[1]].append(slot)
    for neighbours, direction in ((before, 1), (after, -1), (before, 1)):
        for stack in stacks[::direction]:
            middle |= _settle(stack, neighbours, middle, size)
    top = min((middle[slot] - size[slot] / 2 for slot in middle), default=0)
    bottom = max((middle[slot] + size[slot] / 2 for slot in middle), default=0)
    return Layout(column, {slot: y - top for slot, y in middle.items()}, routes, bottom - top)


def _columns(inputs: Mapping[str, Sequence[str]]) -> dict[str, int]:
    """Each node just after its last input; one without inputs just before its first reader."""
    column: dict[str, int] = {}
    first_read: dict[str, int] = {}
    for name in TopologicalSorter(inputs).static_order():
        column[name] = 1 + max((column[source] for source in inputs[name]), default=-1)
        for source in inputs[name]:
            first_read[source] = min(first_read.get(source, column[name]), column[name])
    return column | {name: at - 1 for name, at in first_read.items() if not inputs[name]}


def _route(source: str, target: str, column: Mapping[str, int]) -> list[Slot]:
    start, end = column[source], column[target]
    passed = range(start, end) if end - start <= _LONGEST_ROUTED else [start]
    return [*((source, at) for at in passed), (target, end)]


def _settle(
    stack: list[Slot],
    neighbours: Mapping[Slot, Sequence[Slot]],
    middle: Mapping[Slot, float],
    size: Mapping[Slot, float],
) -> dict[Slot, float]:
    """Move one column's slots towards their neighbours, without overlap."""
    wanted = {}
    for slot in stack:
        near = neighbours.get(slot) or [slot]
        wanted[slot] = sum(middle[other] for other in near) / len(near)
    placed, floor = {}, float("-inf")
    for slot in sorted(stack, key=wanted.__getitem__):
        placed[slot] = max(wanted[slot], floor + size[slot] / 2)
        floor = placed[slot] + size[slot] / 2
    drift = sum(placed[slot] - wanted[slot] for slot in stack) / max(len(stack), 1)
    return {slot: y - drift for slot, y in placed.items()}

"""A checked portable plan: what a definition builds, and what is stored and compiled."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from etlantic.schema import Schema
from etlantic.transform import relations as rel
from etlantic.transform.relations import Relation

KERNEL = "dtcs:profile/portable-relational-kernel/1"
RELATIONAL = "dtcs:profile/portable-relational/1"
WINDOW = "dtcs:profile/portable-window/1"
COMPLEX_TYPES = "dtcs:profile/portable-complex-types/1"


@dataclass(frozen=True, eq=False)
class Program:
    name: str
    inputs: Mapping[str, Schema]
    parameters: Mapping[str, str]
    """Their types. A plan never holds their values."""
    outputs: Mapping[str, Relation]
    accepts_nondeterminism: bool = False

    @cached_property
    def relations(self) -> list[Relation]:
        return rel.in_order(self.outputs.values())

    @cached_property
    def operations(self) -> frozenset[str]:
        values = (value for relation in self.relations for value in rel.expressions(relation))
        return frozenset(node.op for node in rel.nodes(values))

    @cached_property
    def profiles(self) -> tuple[str, ...]:
        """The DTCS families that the plan draws on."""
        kinds = {type(relation) for relation in self.relations}
        used = {
            KERNEL: True,
            RELATIONAL: kinds - {rel.Scan, rel.Project, rel.Filter, rel.Windowed},
            WINDOW: rel.Windowed in kinds,
            COMPLEX_TYPES: self.operations & {"field", "index", "element_at"},
        }
        return tuple(profile for profile, needed in used.items() if needed)

    @cached_property
    def ordered(self) -> frozenset[Relation]:
        """The relations whose rows have an order."""
        found: set[Relation] = set()
        for relation in self.relations:
            keeps = isinstance(relation, rel.KEEP_ORDER) and relation.input in found
            if keeps or isinstance(relation, rel.Sort):
                found.add(relation)
        return frozenset(found)

    @cached_property
    def nondeterminism(self) -> tuple[str, ...]:
        """Why the same input can give other rows on another run or engine."""
        clock = ["the current time is the start of the run"] if "now" in self.operations else []
        return (*self.free_choices, *clock)

    @cached_property
    def free_choices(self) -> tuple[str, ...]:
        """Where the engine picks which rows to keep."""
        return tuple(dict.fromkeys(self._free_choices()))

    def _free_choices(self) -> Iterator[str]:
        for relation in self.relations:
            if relation in self.ordered:
                continue
            if isinstance(relation, rel.Limit):
                yield "limit() without orderBy() keeps any rows"
            if isinstance(relation, rel.Deduplicate) and not relation.whole_rows:
                yield "dropDuplicates() without orderBy() keeps any row of a key"

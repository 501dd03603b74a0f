"""What an engine implements to run portable plans."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, Generic, TypeVar

from etlantic.serialization import fingerprint
from etlantic.transform import relations as rel
from etlantic.transform.expr import Expr
from etlantic.transform.relations import Relation

T = TypeVar("T")

UNFRAMED = frozenset({"row_number", "rank", "dense_rank", "lag", "lead"})
"""The window functions that ignore the frame."""
WINDOW_FUNCTIONS = UNFRAMED | {"first_value", "last_value"}


@dataclass(frozen=True, slots=True)
class Capabilities:
    """What the planner knows of a compiler, without starting its engine."""

    name: str
    operations: frozenset[str]
    """The keys of the engine's table of operations. A plan that needs another is refused."""
    joins_on_conditions: bool = True
    """If not, lowering leaves only joins on equal keys and cross joins."""
    full_join_needs_key: bool = False
    lazy: bool = True
    """Whether adjacent steps become one query."""

    @property
    def fingerprint(self) -> str:
        """Changes whenever what the compiler claims does."""
        return fingerprint(asdict(self) | {"operations": sorted(self.operations)})


class Compiler(ABC, Generic[T]):
    """Turns lowered relations into an engine's own work, of type `T`.

    Names and types are resolved, every key and every argument of an aggregate is a plain column,
    and each expression is made of supported operations, on which engines agree.
    """

    capabilities: Capabilities

    def run(self, outputs: Mapping[str, Relation], frames: Mapping[str, Any]) -> dict[str, Any]:
        """The engine's frame for each output, lazy if the engine's frames are."""
        order = rel.in_order(outputs.values())
        last_reader = {source: relation for relation in order for source in relation.inputs}
        done: dict[Relation, T] = {}
        for relation in order:
            if isinstance(relation, rel.Scan):
                done[relation] = self.scan(relation, frames[relation.port])
                continue
            method = getattr(self, type(relation).__name__.lower())
            done[relation] = method(relation, *(done[source] for source in relation.inputs))
            for source in set(relation.inputs) - set(outputs.values()):
                if last_reader[source] is relation:
                    del done[source]  # An eager engine gets the memory back.
        return {port: self.finish(done[relation]) for port, relation in outputs.items()}

    @abstractmethod
    def scan(self, node: rel.Scan, frame: Any) -> T:
        """The columns of `node.schema`, from a frame that may have more."""

    @abstractmethod
    def project(self, node: rel.Project, source: T) -> T: ...

    @abstractmethod
    def filter(self, node: rel.Filter, source: T) -> T: ...

    @abstractmethod
    def sort(self, node: rel.Sort, source: T) -> T:
        """Comes last, but for one projection that must keep the order."""

    @abstractmethod
    def limit(self, node: rel.Limit, source: T) -> T:
        """Sorts by `node.order` first."""

    @abstractmethod
    def aggregate(self, node: rel.Aggregate, source: T) -> T: ...

    @abstractmethod
    def windowed(self, node: rel.Windowed, source: T) -> T: ...

    @abstractmethod
    def join(self, node: rel.Join, left: T, right: T) -> T:
        """Null keys match nothing. The keys of both sides are kept. It is never a right join."""

    @abstractmethod
    def union(self, node: rel.Union, left: T, right: T) -> T: ...

    def deduplicate(self, node: rel.Deduplicate, source: T) -> T:
        numbered, number = rel.numbered(node.input, node.keys, node.order)
        one = Expr("lit", value=1, type="bigint")
        first = rel.Filter(numbered, Expr("eq", (number, one), type="boolean"))
        kept = rel.Project(first, {name: rel.column(first, name) for name in node.schema})
        if not node.order:  # Some engines will not number rows without an order.
            numbered = replace(numbered, order=(rel.SortKey(node.keys[0]),))
        return self.project(kept, self.filter(first, self.windowed(numbered, source)))

    def finish(self, result: T) -> Any:
        return result

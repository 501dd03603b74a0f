"""Which part of a graph to run."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from enum import StrEnum


class SelectionKind(StrEnum):
    ALL = "all"
    ONLY = "only"
    UNTIL = "until"
    FROM = "from"
    BETWEEN = "between"
    UPSTREAM_OF = "upstream_of"
    DOWNSTREAM_OF = "downstream_of"
    MATCHING = "matching"


@dataclass(frozen=True, slots=True)
class RunSelection:
    """The nodes asked for. What they need is reused if it is at hand, and otherwise run too;
    but a sink that was not asked for never writes: its consumers read what is stored."""

    kind: SelectionKind = SelectionKind.ALL
    names: tuple[str, ...] = ()
    """Node names or, for `matching`, tags."""

    @classmethod
    def all(cls) -> RunSelection:
        return cls()

    @classmethod
    def only(cls, name: str, *more: str) -> RunSelection:
        return cls(SelectionKind.ONLY, (name, *more))

    @classmethod
    def until(cls, name: str, *more: str) -> RunSelection:
        """These nodes and all that leads to them."""
        return cls(SelectionKind.UNTIL, (name, *more))

    @classmethod
    def from_(cls, name: str, *more: str) -> RunSelection:
        """These nodes and all that follows from them."""
        return cls(SelectionKind.FROM, (name, *more))

    @classmethod
    def between(cls, first: str, last: str) -> RunSelection:
        """Every node on a path from `first` to `last`, both included."""
        return cls(SelectionKind.BETWEEN, (first, last))

    @classmethod
    def upstream_of(cls, name: str, *more: str) -> RunSelection:
        """All that leads to these nodes, without them."""
        return cls(SelectionKind.UPSTREAM_OF, (name, *more))

    @classmethod
    def downstream_of(cls, name: str, *more: str) -> RunSelection:
        """All that follows from these nodes, without them."""
        return cls(SelectionKind.DOWNSTREAM_OF, (name, *more))

    @classmethod
    def matching(cls, *, tags: Collection[str]) -> RunSelection:
        """The nodes that have any of these tags."""
        return cls(
            SelectionKind.MATCHING, (tags,) if isinstance(tags, str) else tuple(sorted(tags))
        )

    def __str__(self) -> str:
        return f"{self.kind.replace('_', ' ')} {', '.join(self.names)}".strip()

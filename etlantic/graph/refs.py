"""The edge of the graph."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class OutputRef:
    """One output of one node. It names a result of the run, never a table or a frame."""

    node: str
    port: str = "result"

    def __str__(self) -> str:
        return f"{self.node}.{self.port}"

"""How a sink changes its target."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum


class WriteMode(StrEnum):
    APPEND = "append"
    REPLACE = "replace"


@dataclass(frozen=True, slots=True)
class WriteIntent:
    mode: WriteMode
    evolve: bool = False
    """Whether an append may bring new columns, or lack stored ones."""

    @classmethod
    def append(cls, *, evolve: bool = False) -> WriteIntent:
        return cls(WriteMode.APPEND, evolve)

    @classmethod
    def replace(cls) -> WriteIntent:
        return cls(WriteMode.REPLACE)

    def __str__(self) -> str:
        return self.mode.value

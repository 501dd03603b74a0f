"""How a sink changes its target."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from etlantic.diagnostics import Code, fault


class WriteMode(StrEnum):
    APPEND = "append"
    REPLACE = "replace"
    MERGE = "merge"
    SKIP_IF_EXISTS = "skip_if_exists"
    """Resolved by the runtime to a replace, or to nothing. A store never sees it."""


@dataclass(frozen=True, slots=True)
class WriteIntent:
    mode: WriteMode
    evolve: bool = False
    """Whether an append or merge may bring new columns, or lack stored ones."""
    keys: tuple[str, ...] = ()
    order_by: str | None = None
    delete_when: str | None = None

    def __post_init__(self) -> None:
        if self.mode is WriteMode.MERGE and not self.keys:
            raise fault(Code.INVALID_ARGUMENT, "A merge needs at least one key column.")

    @classmethod
    def append(cls, *, evolve: bool = False) -> WriteIntent:
        return cls(WriteMode.APPEND, evolve)

    @classmethod
    def replace(cls) -> WriteIntent:
        return cls(WriteMode.REPLACE)

    @classmethod
    def merge(
        cls,
        keys: Sequence[str],
        *,
        order_by: str | None = None,
        delete_when: str | None = None,
        evolve: bool = False,
    ) -> WriteIntent:
        """Update the rows whose keys match, null matching null, and insert the others.

        Of two rows with one key, in the batch or the target, the higher `order_by` wins; a tie
        with the target goes to the batch. It defaults to the sink's watermark column. A row whose
        boolean column `delete_when` is true deletes its key; that column is not stored.
        """
        names = (keys,) if isinstance(keys, str) else tuple(keys)
        return cls(WriteMode.MERGE, evolve, names, order_by, delete_when)

    @classmethod
    def skip_if_exists(cls) -> WriteIntent:
        return cls(WriteMode.SKIP_IF_EXISTS)

    def __str__(self) -> str:
        return f"merge by {', '.join(self.keys)} into" if self.keys else self.mode.value

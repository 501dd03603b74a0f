"""How a table is laid out when it is made or replaced. Appends and merges follow the table."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from etlantic.sdk import Code, Schema, did_you_mean, fault


@dataclass(frozen=True, slots=True)
class Layout:
    partition_by: tuple[str, ...] | None = None
    """None keeps the table's own."""
    cluster_by: tuple[str, ...] = ()
    properties: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        partition_by: Sequence[str] | None,
        cluster_by: Sequence[str],
        properties: Mapping[str, object] | None,
    ) -> Layout:
        if partition_by and cluster_by:
            raise fault(Code.INVALID_ARGUMENT, "A table is partitioned or clustered, never both.")
        spelled = {
            key: str(value).lower() if isinstance(value, bool) else str(value)
            for key, value in (properties or {}).items()
        }
        return cls(
            None if partition_by is None else names(partition_by), names(cluster_by), spelled
        )

    def check(self, label: str, columns: Schema) -> None:
        for name in (*(self.partition_by or ()), *self.cluster_by):
            if name not in columns:
                message = f"{label} is laid out by '{name}', and the rows have no such column."
                raise fault(Code.MISSING_COLUMN, message, did_you_mean(name, columns))
        if self.partition_by and set(self.partition_by) == set(columns):
            message = f"{label} cannot be partitioned by all of its columns."
            raise fault(Code.INVALID_ARGUMENT, message, "Leave one out of partition_by.")

    def unset(self, stored: Mapping[str, str]) -> dict[str, str]:
        """The properties that a table with the `stored` ones still lacks."""
        return {key: value for key, value in self.properties.items() if stored.get(key) != value}


def names(columns: Sequence[str]) -> tuple[str, ...]:
    return (columns,) if isinstance(columns, str) else tuple(columns)

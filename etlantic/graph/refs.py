"""The edge of the graph."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Generic, Self

from etlantic.diagnostics import Code, fault
from etlantic.serialization import NOT_SERIALIZED

if TYPE_CHECKING:
    from typing_extensions import TypeVar

    from etlantic.graph.contracts import Contract
    from etlantic.graph.policies import PersistencePolicy

    Row = TypeVar("Row", covariant=True, default=Any)
else:
    from typing import TypeVar

    Row = TypeVar("Row", covariant=True)


@dataclass(frozen=True, slots=True)
class OutputRef(Generic[Row]):
    """One output of one node. It names a result of the run, never a table or a frame."""

    node: str
    port: str = "result"
    producer: Any = field(default=None, compare=False, repr=False, metadata=NOT_SERIALIZED)
    """The declaration that this was taken from, which may not have its name yet."""

    @property
    def contract(self) -> Contract | None:
        contract: Contract | None = self.producer and self.producer.contract_at(self.port)
        return contract

    def persist(self, policy: PersistencePolicy) -> Self:
        """Ask that this result be kept, and return it. Only a `Load` publishes."""
        if self.producer is None:
            message = f"'{self}' is only a name, so it cannot carry a persistence policy."
            raise fault(Code.INVALID_ARGUMENT, message, "Call persist() on the step's own output.")
        self.producer.persisted[self.port] = policy
        return self

    def __str__(self) -> str:
        return f"{self.node}.{self.port}"


UNCONNECTED: OutputRef = OutputRef("")

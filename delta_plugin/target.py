"""The part of a Delta write that does not depend on the driver."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace

from delta_plugin.ledger import Entry, Ledger
from etlantic.sdk import (
    Code,
    FailureKind,
    Frame,
    Receipt,
    Record,
    Target,
    WriteIntent,
    WriteMode,
    fault,
)


class DeltaTarget(Target):
    def __init__(self, label: str) -> None:
        self.label = label
        self.other_format: str | None = None
        """The format of the existing table, if it is not Delta."""
        self._refresh()

    def write(self, frame: Frame, intent: WriteIntent, record: Record) -> None:
        replaces = intent.mode is WriteMode.REPLACE
        if self._exists() != (self.schema is not None):
            if not replaces:
                raise fault(
                    Code.CONCURRENT_RUN,
                    f"{self.label} was created or dropped by someone else during this run.",
                    "Run again.",
                    FailureKind.TRANSIENT,
                )
            self._refresh()
        if self.other_format and not replaces:
            raise fault(
                Code.UNSUITABLE_TARGET,
                f"{self.label} is a {self.other_format} table, and only Delta can be appended to.",
                "A full refresh replaces it with a Delta table.",
            )
        position = self._ledger.next_position()
        self._commit(frame, intent, replace(record, position=position))

    def confirm(self, record: Record) -> Receipt | None:
        return self._ledger.find(record, self._history) if self._is_delta() else None

    def _refresh(self) -> None:
        self._ledger = Ledger.read(self._history) if self._load() else Ledger()
        self.records = self._ledger.records
        self.retained = self._ledger.retained
        self.undisturbed = self._ledger.undisturbed

    @abstractmethod
    def _load(self) -> bool:
        """Set `schema` and `other_format`, and say whether there is a Delta table."""

    @abstractmethod
    def _exists(self) -> bool: ...

    @abstractmethod
    def _is_delta(self) -> bool:
        """After a write: whether there is a Delta table now."""

    @abstractmethod
    def _history(self, limit: int | None) -> Sequence[Entry]: ...

    @abstractmethod
    def _commit(self, frame: Frame, intent: WriteIntent, record: Record) -> None: ...

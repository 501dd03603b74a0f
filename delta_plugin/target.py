"""The part of a Delta write that does not depend on the driver."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace

from delta_plugin import spare
from delta_plugin.layout import Layout
from delta_plugin.ledger import Entry, Ledger
from delta_plugin.logbook import Logbook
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
    layout = Layout()

    def __init__(self, label: str) -> None:
        self.label = label
        self.other_format: str | None = None
        """The format of the existing table, if it is not Delta."""
        self._refresh()

    @property
    def records(self) -> Sequence[Record]:  # type: ignore[override]
        return self._ledger.records

    @property
    def retained(self) -> int:  # type: ignore[override]
        return self._ledger.retained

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
        # The run that made the table may have been killed before it finished the layout.
        is_new = self.schema is None or (self._ledger.version == 0 and bool(self.records))
        position = self._ledger.next_position(replaces)
        record = replace(record, position=position, replaced_format=self.other_format)
        self._commit(frame, intent, record)
        lays_out = (is_new or replaces) and (self.layout.properties or self.layout.cluster_by)
        if (lays_out or spare.is_needed(record)) and (receipt := self.confirm(record)):
            if spare.is_needed(record):
                spare.save(*self._spare(), receipt.version or 0, record)
            if lays_out:
                self._finish_layout()

    def confirm(self, record: Record) -> Receipt | None:
        return self._ledger.find(record, self._history) if self._is_delta() else None

    def _beaten(self, cause: object) -> Exception:
        message = f"Another writer committed to {self.label} first: {cause}"
        return fault(Code.CONCURRENT_RUN, message, "Run again.", FailureKind.TRANSIENT)

    def _refresh(self) -> None:
        self._ledger = (
            Ledger.read(self._history, lambda: spare.load(*self._spare()), self._claimed)
            if self._load()
            else Ledger()
        )
        self.undisturbed = self._ledger.undisturbed

    @abstractmethod
    def _load(self) -> bool:
        """Set `schema` and `other_format`, and say whether there is a Delta table."""

    @abstractmethod
    def _spare(self) -> tuple[Logbook, str]:
        """Where copies of this table's records are kept, and the table's id."""

    @abstractmethod
    def _finish_layout(self) -> None:
        """Set what the write itself could not."""

    @abstractmethod
    def _exists(self) -> bool: ...

    @abstractmethod
    def _is_delta(self) -> bool:
        """After a write: whether there is a Delta table now."""

    @abstractmethod
    def _history(self, limit: int) -> Sequence[Entry]: ...

    @abstractmethod
    def _claimed(self) -> int | None:
        """Our transaction version. None if there is none, or only the history can tell."""

    @abstractmethod
    def _commit(self, frame: Frame, intent: WriteIntent, record: Record) -> None: ...

"""What a table's history says about our state. Both drivers read it through here."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain, count
from typing import Any

from etlantic.sdk import Position, Receipt, Record

APP = "etlantic"
WINDOW = 20
"""Commits to read at first. More are read only as far back as our last one."""

_MERGED = ("inserted", "updated", "deleted")
_LEAVES_ROWS_ALONE = (
    "ADD COLUMNS",
    "ADD CONSTRAINT",
    "ADD FEATURE",
    "CHANGE COLUMN",
    "CLUSTER BY",
    "COMPUTE STATS",
    "DROP CONSTRAINT",
    "OPTIMIZE",
    "REORG",
    "SET TBLPROPERTIES",
    "UNSET TBLPROPERTIES",
    "UPDATE FIELD METADATA",
    "UPDATE TABLE METADATA",
    "UPGRADE PROTOCOL",
    "VACUUM",
)


@dataclass(frozen=True, slots=True)
class Entry:
    """One commit."""

    version: int
    operation: str
    appends: bool
    record: Record | None
    rows: int | None = None
    restores: int | None = None
    """The version that a RESTORE asked for by number."""

    @classmethod
    def of(cls, info: Mapping[str, Any]) -> Entry:
        """From a row of DESCRIBE HISTORY, or the commit info that delta-rs gives."""
        parameters = info.get("operationParameters") or {}
        metrics = info.get("operationMetrics") or {}
        operation = info.get("operation") or ""
        mode = parameters.get("mode") or parameters.get("outputMode")
        rows = metrics.get(
            "numOutputRows", metrics.get("num_added_rows", info.get("numOutputRows"))
        )
        if operation == "MERGE":  # Its output rows include those that it only copied.
            named = {name.replace("_", "").lower(): value for name, value in metrics.items()}
            rows = sum(int(named.get(f"numtargetrows{fate}", 0)) for fate in _MERGED)
        restores = parameters.get("version") if operation == "RESTORE" else None
        return cls(
            version=info["version"],
            operation=operation,
            appends=mode == "Append" or operation == "COPY INTO",
            record=Record.parse(info.get("userMetadata")),
            rows=None if rows is None else int(rows),
            restores=None if restores is None else int(restores),
        )

    @property
    def changes_rows(self) -> bool:
        return not self.operation.startswith(_LEAVES_ROWS_ALONE)


ReadHistory = Callable[[int], Sequence[Entry]]
"""The newest commits, newest first, up to a limit."""
ReadSpare = Callable[[], Entry | None]
"""The copy of our newest commit, in case the log has lost it."""


def in_effect(entries: Sequence[Entry]) -> Iterator[Entry]:
    """Leave out the commits that a RESTORE undid. One by timestamp counts as an overwrite, since
    the log says neither which version came back nor in which zone the time was given."""
    limit = None
    for entry in entries:
        if limit is None or entry.version <= limit:
            if entry.restores is None:
                yield entry
            else:
                limit = entry.restores


class Ledger:
    is_from_copy = False

    def __init__(self, entries: Sequence[Entry] = ()) -> None:
        self._entries = list(in_effect(entries))
        self._newest = next((entry.record for entry in entries if entry.record), None)
        self.version = entries[0].version if entries else None

    @classmethod
    def read(
        cls, history: ReadHistory, spare: ReadSpare, claimed: Callable[[], int | None]
    ) -> Ledger:
        """`claimed` gives the table's own note of our last sequence number, if it can."""
        entries = history(WINDOW)
        if not _is_buried(entries):
            return _read_back(entries, history, spare)
        # In this order, a rival's commit is either among the entries or leaves the number stale.
        sequence, entries = claimed(), history(WINDOW)
        whole = partial(_read_back, entries, history, spare)
        return _Buried(entries, sequence, whole) if _is_buried(entries) else whole()

    @property
    def records(self) -> list[Record]:
        return [entry.record for entry in self._entries if entry.record]

    @property
    def retained(self) -> int:
        found = 0
        for entry in self._entries:
            found += entry.record is not None
            if entry.changes_rows and not entry.appends and entry.operation != "MERGE":
                break
        return found

    @property
    def undisturbed(self) -> bool:
        """Also false if someone wrote between the reading of our state and its commit."""
        ours = next(iter(self.records), None)
        if ours is None or (position := ours.position) is None:
            return False
        since = -1 if position.read_version is None else position.read_version
        return not any(
            entry.version > since and entry.changes_rows and entry.record is not ours
            for entry in self._entries
        )

    def next_position(self, replaces: bool = False) -> Position:
        """Rivals that read the same state claim the same number, and the table lets one win."""
        if (
            self._newest
            and (last := self._newest.position)
            and not (replaces and self.is_from_copy)
        ):
            return Position(last.app, last.sequence + 1, self.version)
        # With no record left, the version is past any number that was ever claimed.
        return Position(APP, 0 if self.version is None else self.version + 1, self.version)

    def find(self, record: Record, history: ReadHistory) -> Receipt | None:
        """The commit of `record`, which can only be later than this ledger."""
        since = -1 if self.version is None else self.version
        for limit in chain([1, WINDOW], _wider_windows()):
            entries = history(limit)
            for entry in entries:
                if entry.record and entry.record.attempt == record.attempt:
                    return Receipt(entry.version, entry.rows or 0)
            if len(entries) < limit or entries[-1].version <= since + 1:
                break
        return None


class _Buried(Ledger):
    """Others have changed the rows since our newest record, and committed often. A watermark
    then comes from the table, so that record is looked for only if something asks for it."""

    def __init__(
        self, entries: Sequence[Entry], claimed: int | None, whole: Callable[[], Ledger]
    ) -> None:
        super().__init__(entries)
        self._claimed = claimed
        self._read_whole = whole

    @cached_property
    def _whole(self) -> Ledger:
        self._claimed = None  # A write that starts from a record must count on from that record.
        return self._read_whole()

    @property
    def records(self) -> list[Record]:
        return self._whole.records

    @property
    def retained(self) -> int:
        return self._whole.retained

    @property
    def undisturbed(self) -> bool:
        return False

    def next_position(self, replaces: bool = False) -> Position:
        if self._claimed is None:
            return self._whole.next_position(replaces)
        return Position(APP, self._claimed + 1, self.version)


def _is_buried(entries: Sequence[Entry]) -> bool:
    return (
        len(entries) == WINDOW
        and not any(entry.record for entry in entries)
        and any(entry.changes_rows for entry in in_effect(entries))
    )


def _read_back(newest: Sequence[Entry], history: ReadHistory, spare: ReadSpare) -> Ledger:
    """From `newest` back to a little before our last record. Later commits are left out."""
    entries, limits, is_all = newest, _wider_windows(), len(newest) < WINDOW
    while not is_all and not any(each.record for each in in_effect(entries[: -WINDOW // 2])):
        found = history(limit := next(limits))
        entries = [*entries, *(each for each in found if each.version < entries[-1].version)]
        is_all = len(found) < limit
    expired = entries and entries[-1].version > 0 and not any(each.record for each in entries)
    if expired and (copy := spare()) and copy.record:
        # The copy may be stale, so a refresh must not count on from it.
        ledger = Ledger([*entries, copy])
        ledger.is_from_copy = True
        return ledger
    return Ledger(entries)


def _wider_windows() -> Iterator[int]:
    return (WINDOW * 4**power for power in count(1))

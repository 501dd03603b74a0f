"""What a table's history says about our state. Both drivers read it through here."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from etlantic.sdk import Position, Receipt, Record

APP = "etlantic"
WINDOW = 20
"""Commits to read at first. More are read only if none of these is ours."""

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


ReadHistory = Callable[[int | None], Sequence[Entry]]
"""The newest commits, newest first, up to a limit."""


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
        self.records = [entry.record for entry in self._entries if entry.record]

    @classmethod
    def read(cls, history: ReadHistory, spare: Callable[[], Entry | None]) -> Ledger:
        """`spare` gives the copy of our newest commit, in case the log has lost it."""
        entries = history(WINDOW)
        if len(entries) == WINDOW and not cls(entries).records:
            entries = history(None)
        expired = entries and entries[-1].version > 0 and not any(each.record for each in entries)
        if expired and (copy := spare()) and copy.record:
            # The copy may be stale, so a refresh must not count on from it.
            ledger = cls([*entries, copy])
            ledger.is_from_copy = True
            return ledger
        return cls(entries)

    @property
    def retained(self) -> int:
        count = 0
        for entry in self._entries:
            count += entry.record is not None
            if entry.changes_rows and not entry.appends and entry.operation != "MERGE":
                break
        return count

    @property
    def undisturbed(self) -> bool:
        """Also false if someone wrote between the reading of our state and its commit."""
        if not self.records or (position := self.records[0].position) is None:
            return False
        since = -1 if position.read_version is None else position.read_version
        return not any(
            entry.version > since and entry.changes_rows and entry.record is not self.records[0]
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
        for limit in (1, WINDOW, None):
            entries = history(limit)
            for entry in entries:
                if entry.record and entry.record.attempt == record.attempt:
                    return Receipt(entry.version, entry.rows or 0)
            if not entries or entries[-1].version <= since + 1:
                break
        return None

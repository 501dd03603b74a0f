"""A write that this process sees through to its end, so its outcome is never in doubt."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

from etlantic.sdk import Frame, Receipt, Record, Schema, Target, WriteIntent

Commit: TypeAlias = Callable[[Frame, WriteIntent, Record], Receipt | None]
"""Gives None if a rival wrote first."""


class LocalTarget(Target):
    def __init__(self, commit: Commit, schema: Schema | None = None, typed: bool = True) -> None:
        self.schema = schema
        self.typed = typed
        self._commit = commit
        self._receipts: dict[str, Receipt | None] = {}

    def write(self, frame: Frame, intent: WriteIntent, record: Record) -> None:
        self._receipts[record.attempt] = self._commit(frame, intent, record)

    def confirm(self, record: Record) -> Receipt | None:
        return self._receipts.get(record.attempt)

"""What a scan finds."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from etlantic.sdk import serialization

FORMAT = "sparkforge.scan/1"


class Kind(StrEnum):
    BLOCKER = "blocker"
    """It must change before the switch."""
    UNREADABLE = "unreadable"
    """Only running the code would tell."""
    NOTE = "note"


@dataclass(frozen=True, slots=True)
class Place:
    file: str
    cell: int | None
    """Counted from 1; None in a plain script."""
    line: int
    """In the file; for `.ipynb` and `.dbc`, in the cell."""

    def __str__(self) -> str:
        cell = f", cell {self.cell}" if self.cell else ""
        return f"{self.file}{cell}, line {self.line}"


@dataclass(frozen=True, slots=True)
class Finding:
    kind: Kind
    code: str
    message: str
    place: Place


@dataclass(frozen=True, kw_only=True)
class ScannedStep:
    name: str
    layer: str
    inputs: tuple[str, ...]
    table: str | None
    writes: bool
    place: Place


@dataclass(kw_only=True)
class ScannedPipeline:
    id: str = ""
    file: str
    place: Place
    schema: str
    status: str = "ready"
    """`ready`, `blocked` or `unreadable`."""
    steps: list[ScannedStep] = field(default_factory=list)
    reads: list[str] = field(default_factory=list)
    writes: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)


@dataclass(kw_only=True)
class ScannedFile:
    file: str
    status: str
    """That of its worst pipeline; else `runs a pipeline`, `library copy` or `no pipeline`."""
    writes: list[str] = field(default_factory=list)
    """Tables and paths that it writes by itself."""
    findings: list[Finding] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Feed:
    writer: str
    reader: str
    table: str


@dataclass(kw_only=True)
class Inventory:
    format: str = FORMAT
    files: list[ScannedFile]
    pipelines: list[ScannedPipeline]
    feeds: list[Feed]
    shared_tables: dict[str, list[str]]
    """Tables with more than one writer."""
    order: list[list[str]]
    """Feeders first. A group goes together: its pipelines share a table or feed each other."""

    @property
    def findings(self) -> list[Finding]:
        owners: list[ScannedFile | ScannedPipeline] = [*self.files, *self.pipelines]
        return list(dict.fromkeys(found for owner in owners for found in owner.findings))

    @property
    def passed(self) -> bool:
        return all(found.kind is Kind.NOTE for found in self.findings)

    def to_dict(self) -> dict[str, Any]:
        return serialization.to_data(self) | {"passed": self.passed}

    def __repr__(self) -> str:
        from migration.reports.terminal import as_text, show_inventory

        return as_text(show_inventory, self)


def status_of(findings: list[Finding]) -> str:
    kinds = {found.kind for found in findings}
    if Kind.BLOCKER in kinds:
        return "blocked"
    return "unreadable" if Kind.UNREADABLE in kinds else "ready"

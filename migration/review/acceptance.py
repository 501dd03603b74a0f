"""The reviewed file of accepted differences."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from etlantic.sdk import Code, fault, limits
from migration.review.causes import CAUSES
from migration.review.model import Difference, Review

_EXAMPLE = 'Each entry is [[accept]], with code = "L3", table = "schema.table" and a reason.'


class Acceptance(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, str_strip_whitespace=True)

    code: str
    reason: str = Field(min_length=1)
    table: str | None = None
    step: str | None = None
    script: str | None = None
    rows: int | None = Field(default=None, ge=0)
    """The most rows that may differ."""

    def covers(self, script: str, found: Difference) -> bool:
        return (
            self.code.lower() == found.code.lower()
            and self.script in (None, script)
            and self.step in (None, found.step)
            and (self.table is None or self.table.lower() == found.table)
            and (self.rows is None or found.rows <= self.rows)
        )

    def __str__(self) -> str:
        return f"{self.code} for {self.table or self.step or self.script}"


class _File(BaseModel):
    model_config = ConfigDict(extra="forbid")

    version: Literal[1] = 1
    accept: list[Acceptance] = []


def read_acceptances(path: Path) -> list[Acceptance]:
    try:
        document = limits.parse_toml(limits.read(path, limits.SETTINGS_BYTES), path)
        entries = _File.model_validate(document).accept
        problems = [problem for entry in entries if (problem := _problem(entry))]
    except ValidationError as error:
        problems = [f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors()]
    except (OSError, ValueError) as error:
        problems = [str(error)]
    if problems:
        raise fault(Code.UNREADABLE_DOCUMENT, f"{path}: {'; '.join(problems)}.", _EXAMPLE)
    return entries


def _problem(entry: Acceptance) -> str | None:
    if entry.code.lower() not in map(str.lower, CAUSES):
        return f"'{entry.code}' is not the code of a difference"
    if not (entry.table or entry.step or entry.script):
        return f"an entry for {entry.code} names no table, step or script"
    return None


def accept(reviews: Sequence[Review], entries: Sequence[Acceptance]) -> list[str]:
    """Mark the differences that are accepted, and give the entries that matched none."""
    unused = dict.fromkeys(entries)
    for review in reviews:
        for found in review.differences:
            for entry in entries:
                if entry.covers(review.script, found):
                    found.accepted = entry.reason
                    unused.pop(entry, None)
    return list(map(str, unused))

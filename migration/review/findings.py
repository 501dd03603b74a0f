"""Gather what differs into one entry for each cause and table."""

from __future__ import annotations

from migration.review.causes import CAUSES
from migration.review.model import Difference
from migration.trials.model import StepOutline


class Findings:
    def __init__(self) -> None:
        self._found: dict[tuple[str, str | None], Difference] = {}

    def add(
        self, code: str, step: StepOutline | None, detail: str, table: str | None = None
    ) -> Difference:
        name, table = (step.name, table or step.table) if step else (None, table)
        blank = Difference(code=code, table=table, step=name, cause=CAUSES[code])
        found = self._found.setdefault((code, table or name), blank)
        if detail not in found.details:
            found.details.append(detail)
        return found

    def all(self) -> list[Difference]:
        return list(self._found.values())

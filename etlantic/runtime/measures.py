"""Let several parties share one pass over a frame."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from etlantic.sdk import Engine, Frame
from etlantic.transform.expr import Expr


def measure(
    engine: Engine, frame: Frame, groups: Sequence[Mapping[str, Expr]]
) -> list[dict[str, Any]]:
    """The values of each group of aggregates, under the names that the group used."""
    wanted = [aggregate for group in groups for aggregate in group.values()]
    named = {f"m{index}": aggregate for index, aggregate in enumerate(wanted)}
    found = engine.aggregate(frame, named) if named else {}
    values = (found[name] for name in named)
    return [{name: next(values) for name in group} for group in groups]

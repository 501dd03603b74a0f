"""A watermark value in a plan or a state record."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from typing import Any

from etlantic.diagnostics import Code, fault

_PARSERS: dict[type, Callable[[str], object]] = {
    datetime: datetime.fromisoformat,
    date: date.fromisoformat,
    Decimal: Decimal,
    float: float,
    bool: lambda text: text == "True",
    int: int,
    str: str,
}


@dataclass(frozen=True, slots=True)
class Bound:
    """A watermark value that keeps its type and every digit."""

    type: str
    text: str

    @classmethod
    def of(cls, value: object) -> Bound | None:
        if value is None:
            return None
        for kind in _PARSERS:
            if isinstance(value, kind):
                return cls(kind.__name__, str(value))
        raise fault(
            Code.WATERMARK_UNUSABLE,
            f"A {type(value).__name__} value cannot be a watermark.",
            "Use a number, date, timestamp or string column.",
        )

    @property
    def value(self) -> Any:
        return next(parse for kind, parse in _PARSERS.items() if kind.__name__ == self.type)(
            self.text
        )

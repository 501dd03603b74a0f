"""How rows cross from one engine to another."""

from __future__ import annotations

from dataclasses import dataclass, replace

from etlantic import serialization
from etlantic.schema import Schema

FORMAT = "etlantic.interchange/1"
ARROW = "arrow_stream"


@dataclass(frozen=True, slots=True, kw_only=True)
class Interchange:
    format: str = FORMAT
    from_engine: str
    to_engine: str
    mechanism: str = ARROW
    columns: tuple[tuple[str, str], ...] | None = None
    """Names and types that the rows must have, if a contract fixes them."""
    fingerprint: str = ""

    @classmethod
    def between(cls, from_engine: str, to_engine: str, schema: Schema | None = None) -> Interchange:
        columns = None if schema is None else tuple(schema.items())
        draft = cls(from_engine=from_engine, to_engine=to_engine, columns=columns)
        return replace(draft, fingerprint=draft.expected_fingerprint())

    def expected_fingerprint(self) -> str:
        return serialization.fingerprint(
            [self.format, self.from_engine, self.to_engine, self.mechanism, self.columns]
        )

    def __str__(self) -> str:
        return f"{self.from_engine} to {self.to_engine} through Arrow ({self.fingerprint[:12]})"

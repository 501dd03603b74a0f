"""SparkForge's descriptions of a SQL source. Their `repr` shows no credentials."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any, TypeAlias

from etlantic.sdk import redact
from sparkforge_compat.errors import ValidationError


@dataclass(repr=False)
class JdbcSource:
    """`query` goes where a table would, as in `(SELECT ...) AS q`; a bare SELECT works too."""

    url: str
    properties: dict[str, str]
    table: str | None = None
    query: str | None = None
    driver: str | None = None

    def __post_init__(self) -> None:
        if not (isinstance(self.url, str) and self.url):
            raise ValidationError("JdbcSource requires a non-empty 'url'.")
        if not isinstance(self.properties, dict):
            raise ValidationError("JdbcSource 'properties' must be a dict.")
        _exactly_one(self, "table", "query")

    @property
    def address(self) -> str:
        """The URL without its options, or a user and password."""
        return _bare(self.url)

    def __repr__(self) -> str:
        return _describe(self)


@dataclass(repr=False)
class SqlAlchemySource:
    url: str | None = None
    engine: Any = None
    table: str | None = None
    query: str | None = None
    schema: str | None = None

    def __post_init__(self) -> None:
        _exactly_one(self, "url", "engine")
        _exactly_one(self, "table", "query")

    @property
    def address(self) -> str:
        """The URL without its options, or a user and password."""
        engine = getattr(self.engine, "engine", None)
        return _bare(str(self.url or getattr(engine, "url", type(self.engine).__name__)))

    def __repr__(self) -> str:
        return _describe(self)


SqlSource: TypeAlias = JdbcSource | SqlAlchemySource


def is_given(value: object) -> bool:
    return bool(value.strip()) if isinstance(value, str) else value is not None


def _exactly_one(source: SqlSource, first: str, second: str) -> None:
    given = sum(is_given(getattr(source, name)) for name in (first, second))
    if given != 1:
        raise ValidationError(
            f"{type(source).__name__} requires exactly one of '{first}' or '{second}'; "
            f"got {'both' if given else 'neither'}."
        )


def _bare(url: str) -> str:
    # The last @ ends the credentials, unless it is in an option's value.
    without_login = re.sub(r"^((?:[\w+]+:)+//|(?:[\w+]+:)+)(?![^@]*[?;][\w.]+=).*@", r"\1", url)
    return redact(re.split(r"[?;]", without_login)[0])


def _describe(source: SqlSource) -> str:
    what = f"table={source.table!r}" if is_given(source.table) else "query=..."
    return f"{type(source).__name__}({source.address!r}, {what})"

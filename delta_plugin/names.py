"""Catalog names. Each part is quoted alone, so a name is never read as SQL."""

from __future__ import annotations

import re
from dataclasses import dataclass
from urllib.parse import unquote, urlparse

from etlantic.sdk import Code, fault

_PART = re.compile(r"`((?:[^`]|``)+)`|([^.`]+)")
_NAME = re.compile(rf"(?:{_PART.pattern})(?:\.(?:{_PART.pattern}))*")
_FORBIDDEN = re.compile(r"[./\\\s\x00-\x1f]|\$\{")


def quote(part: str) -> str:
    return "`" + part.replace("`", "``") + "`"


def sql_string(text: str) -> str:
    # Escaping the brace keeps Spark from substituting ${...}.
    return "'" + re.sub(r"(['\\{])", r"\\\1", text) + "'"


@dataclass(frozen=True, slots=True)
class TableName:
    """`table`, `schema.table` or `catalog.schema.table`; also serves for a schema's name."""

    parts: tuple[str, ...]

    @classmethod
    def parse(cls, text: str) -> TableName:
        """Names match without regard to case, and catalogs store them in lower case."""
        parts = [(ticked.replace("``", "`") or plain) for ticked, plain in _PART.findall(text)]
        usable = all(len(part) <= 255 and not _FORBIDDEN.search(part) for part in parts)
        if not (_NAME.fullmatch(text) and usable and len(parts) <= 3):
            raise fault(
                Code.INVALID_ARGUMENT,
                f"{text!r} is not a usable catalog name.",
                "Give up to three parts joined by dots, each of at most 255 characters with no "
                "space, slash or control character.",
            )
        return cls(tuple(part.lower() for part in parts))

    @property
    def sql(self) -> str:
        return ".".join(map(quote, self.parts))

    @property
    def parent(self) -> TableName:
        return TableName(self.parts[:-1])

    @property
    def last(self) -> str:
        return self.parts[-1]

    def child(self, name: str) -> TableName:
        return TableName((*self.parts, name))

    def __str__(self) -> str:
        return ".".join(self.parts)


def local_path(location: str) -> str | None:
    """None for the URL of another store."""
    if location.startswith("file:"):
        return unquote(urlparse(location).path)
    return None if "://" in location else location

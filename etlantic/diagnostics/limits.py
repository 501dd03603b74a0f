"""How large and how deep an input may be, and readers that refuse the rest before they build it."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from etlantic.diagnostics.codes import Code
from etlantic.diagnostics.errors import Diagnostic, DiagnosticError
from etlantic.diagnostics.location import SourceLocation

_MIB = 2**20
_TOML_NAME = re.compile(r"""[\w-]++|"(?:[^"\\\n]+|\\.)*"?|'[^'\n]*+'?""")
_TOML_KEY = re.compile(rf"(?:{_TOML_NAME.pattern})(?:[ \t]*+\.[ \t]*+(?:{_TOML_NAME.pattern}))*")


@dataclass(frozen=True, slots=True)
class Limit:
    most: int
    excess: str
    """What is said of a thing that is past the limit, with `{}` for the limit."""
    hint: str | None = None
    code: Code = Code.OVER_LIMIT

    def __str__(self) -> str:
        return f"{self.most // _MIB} MiB" if self.most % _MIB == 0 else f"{self.most:,}"

    def finding(self, subject: object, location: SourceLocation | None = None) -> Diagnostic:
        message = f"{subject} {self.excess.format(self)}."
        return Diagnostic(self.code, message, location=location, hint=self.hint)

    def check(self, amount: int, subject: object, location: SourceLocation | None = None) -> None:
        if amount > self.most:
            raise DiagnosticError(self.finding(subject, location))


_LARGER, _DEEPER = "is larger than {}", "nests deeper than {} levels"
_IN_PARTS = "Give parts of it their own columns."

SETTINGS_BYTES = Limit(_MIB, _LARGER)
CONTRACT_BYTES = Limit(4 * _MIB, _LARGER)
RECORD_BYTES = Limit(64 * _MIB, _LARGER)
DEPTH = Limit(300, _DEEPER)
YAML_VALUES = Limit(500_000, "has more than {} values")
ALIASED_VALUES = Limit(100_000, "has aliases for over {} values")
PROPERTY_DEPTH = Limit(16, "nests properties deeper than {} levels")

PORTABLE_BYTES = Limit(8 * _MIB, _LARGER, code=Code.OVER_BUDGET)
PORTABLE_DEPTH = Limit(256, _DEEPER, code=Code.OVER_BUDGET)
PORTABLE_ACTIONS = Limit(10_000, "is longer than {} actions", code=Code.OVER_BUDGET)
EXPRESSION_DEPTH = Limit(100, "is nested more than {} levels deep", _IN_PARTS, Code.OVER_BUDGET)
EXPRESSION_SIZE = Limit(50_000, "has more than {} operations", _IN_PARTS, Code.OVER_BUDGET)

GRAPH_NODES = Limit(20_000, "has more than {} nodes", "Split it into several pipelines.")
RULE_LENGTH = Limit(250_000, "is longer than {} characters", "Join to a table of the values.")
RULE_DEPTH = Limit(250, _DEEPER, "Split it into several rules, or write a run of ORs as IN (...).")

ROW_BYTES = Limit(64 * _MIB, "has a row that is larger than {}")
VALUE_DEPTH = Limit(32, "has a value that nests deeper than {} levels")
COLUMNS = Limit(20_000, "has more than {} columns")

NOTEBOOK_BYTES = Limit(100 * _MIB, _LARGER, "Save it without its results.")
CODE_BYTES = Limit(4 * _MIB, "has more than {} of code")
CELLS = Limit(10_000, "has more than {} cells")
RUN_DEPTH = Limit(50, "nests %run deeper than {} levels")
ARCHIVE_BYTES = Limit(2048 * _MIB, "unpacks to more than {}", "Export it in parts.")


def read(path: str | os.PathLike[str], size: Limit) -> bytes:
    with open(path, "rb") as file:
        size.check(os.fstat(file.fileno()).st_size, path)
        content = file.read(size.most + 1)  # A pipe states no size.
    size.check(len(content), path)
    return content


def check_depth(value: object, subject: object, depth: Limit = DEPTH, around: int = 0) -> None:
    """`value` is made of dicts and lists, of which the outer `around` levels do not count."""
    level, levels = [value], -around
    while parents := [each for each in level if isinstance(each, dict | list)]:
        depth.check(levels := levels + 1, subject)
        level = [one for each in parents for one in (each.values() if type(each) is dict else each)]


@contextmanager
def recursing(subject: object, depth: Limit = DEPTH) -> Iterator[None]:
    """For a parser that runs out of stack before its result can be measured."""
    try:
        yield
    except RecursionError:
        raise DiagnosticError(depth.finding(subject)) from None


def parse_json(
    text: str | bytes, subject: object, size: Limit = RECORD_BYTES, depth: Limit = DEPTH
) -> Any:
    """Raises `ValueError` if it is not JSON."""
    content = text.encode() if isinstance(text, str) else text
    size.check(len(content), subject)
    with recursing(subject, depth):
        value = json.loads(content)
    if content.count(b"[") + content.count(b"{") > depth.most:
        check_depth(value, subject, depth)
    return value


def parse_toml(content: bytes, subject: object) -> dict[str, Any]:
    """Raises `ValueError` if it is not TOML."""
    import tomllib

    text = content.decode("utf-8-sig")
    for key in _TOML_KEY.findall(text):  # tomllib takes memory quadratic in a dotted key's parts.
        if key.count(".") > DEPTH.most:
            DEPTH.check(len(_TOML_NAME.findall(key)), subject)
    with recursing(subject):
        document = tomllib.loads(text)
    check_depth(document, subject)
    return document

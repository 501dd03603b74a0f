"""YAML and JSON as plain values, within limits, with the line of any part on request."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from etlantic.diagnostics import (
    Code,
    Diagnostic,
    DiagnosticError,
    SourceLocation,
    did_you_mean,
    needs_extra,
)

with needs_extra("contracts"):
    import yaml

T = TypeVar("T")

MAX_BYTES = 4 * 2**20
MAX_DEPTH = 300
MAX_ALIASED = 100_000
"""How many values a document's aliases may stand for, in all."""
_TOO_DEEP = f"nests deeper than {MAX_DEPTH} levels"
_KINDS: dict[type, str] = {dict: "a mapping", list: "a list", str: "text", bool: "true or false"}


class _Loader(yaml.CSafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key.value, str) and key.value in seen:
                raise yaml.MarkedYAMLError(None, None, f"'{key.value}' repeats", key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


# The standards are defined over JSON, where a date is text.
_Loader.yaml_constructors = {
    **_Loader.yaml_constructors,
    "tag:yaml.org,2002:timestamp": _Loader.construct_yaml_str,
}


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


def dump(document: object) -> str:
    options: dict[str, Any] = {"sort_keys": False, "allow_unicode": True, "width": 100}
    return str(yaml.dump(document, Dumper=_Dumper, default_flow_style=None, **options))


@dataclass
class _File:
    name: str
    content: bytes = b""

    @cached_property
    def tree(self) -> yaml.Node | None:
        return yaml.compose(self.content, Loader=_Loader)


@dataclass(frozen=True)
class Part:
    """A value in a document, which knows where it is. An absent one has the value None."""

    value: Any
    file: _File
    path: tuple[str | int, ...] = ()

    @classmethod
    def of(cls, value: object, name: str) -> Part:
        return cls(value, _File(name))

    def __getitem__(self, key: str) -> Part:
        return Part(self.optional(dict, {}).get(key), self.file, (*self.path, key))

    def __iter__(self) -> Iterator[Part]:
        items = enumerate(self.optional(list, []))
        return (Part(item, self.file, (*self.path, at)) for at, item in items)

    def __bool__(self) -> bool:
        return self.value is not None

    def items(self) -> Iterator[tuple[str, Part]]:
        return ((key, self[key]) for key in self.optional(dict, {}))

    def required(self, kind: type[T]) -> T:
        if not isinstance(self.value, kind):
            raise self.error("is missing" if self.value is None else f"must be {_KINDS[kind]}")
        return self.value

    def optional(self, kind: type[T], default: Any = None) -> Any:
        return default if self.value is None else self.required(kind)

    @property
    def text(self) -> str:
        return self.required(str)

    def only(self, known: Collection[str]) -> Part:
        """Refuse a key that is neither known nor another tool's extension."""
        for key in map(str, self.optional(dict, {})):
            foreign = key.startswith("x-") or (":" in key and not key.startswith("etlantic:"))
            if key not in known and not foreign:
                raise self[key].error("is not a known key", did_you_mean(key, known))
        return self

    @property
    def location(self) -> SourceLocation:
        node, line = self.file.tree, 0
        for step in self.path:
            if isinstance(node, yaml.MappingNode):
                key, node = next((p for p in node.value if p[0].value == step), (node, None))
                line = key.start_mark.line
            elif isinstance(node, yaml.SequenceNode) and isinstance(step, int):
                line = (node := node.value[step]).start_mark.line
        return SourceLocation(self.file.name, line + 1)

    def finding(self, code: Code, what: str, hint: str | None = None) -> Diagnostic:
        place = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in self.path)
        subject = f"'{place.lstrip('.')}'" if place else "The document"
        return Diagnostic(code, f"{subject} {what}.", location=self.location, hint=hint)

    def error(self, what: str, hint: str | None = None) -> DiagnosticError:
        return DiagnosticError(self.finding(Code.BAD_DOCUMENT, what, hint))


def read(path: str | os.PathLike[str]) -> Part:
    name = os.fspath(path)
    try:
        with Path(path).open("rb") as stream:
            content = stream.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise _refusal(Code.OVER_LIMIT, name, f"is larger than {MAX_BYTES // 2**20} MiB")
        _check_limits(content, name)
        document = Part(yaml.load(content, Loader=_Loader), _File(name, content))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line if error.problem_mark else 0
        if "nesting depth" in str(error.problem):  # The scanner reads ahead, with its own limit.
            raise _refusal(Code.OVER_LIMIT, name, _TOO_DEEP, line) from error
        what = f"is not valid YAML or JSON: {error.problem}"
        raise _refusal(Code.BAD_DOCUMENT, name, what, line) from error
    except (OSError, ValueError, yaml.YAMLError) as error:
        raise _refusal(Code.BAD_DOCUMENT, name, f"cannot be read: {error}") from error
    if not document:
        raise document.error("is empty")
    document.required(dict)
    return document


def _check_limits(content: bytes, name: str) -> None:
    """From the stream of events, before anything is built."""
    sizes: dict[str | None, int] = {}
    opened: list[tuple[str | None, int]] = []
    count = aliased = 0
    for event in yaml.parse(content, Loader=_Loader):
        if isinstance(event, yaml.AliasEvent):
            size = sizes.get(event.anchor, 0)
            size += MAX_ALIASED * 2 * any(anchor == event.anchor for anchor, _ in opened)
            count, aliased = count + size, aliased + size
        elif isinstance(event, yaml.ScalarEvent):
            count, sizes[event.anchor] = count + 1, 1
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, count))
            count += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = count - before
        if aliased > MAX_ALIASED or len(opened) > MAX_DEPTH:
            what = (
                f"has aliases for over {MAX_ALIASED:,} values"
                if aliased > MAX_ALIASED
                else _TOO_DEEP
            )
            raise _refusal(
                Code.OVER_LIMIT, name, what, event.start_mark.line if event.start_mark else 0
            )


def _refusal(code: Code, name: str, what: str, line: int = 0) -> DiagnosticError:
    location = SourceLocation(name, line + 1)
    return DiagnosticError(Diagnostic(code, f"{name} {what}.", location=location))

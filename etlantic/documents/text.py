"""YAML and JSON as plain values, within limits, with the line of any part on request."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property
from typing import Any, TypeVar

from etlantic.diagnostics import (
    Code,
    Diagnostic,
    DiagnosticError,
    SourceLocation,
    did_you_mean,
    limits,
    needs_extra,
)

with needs_extra("contracts"):
    import yaml

T = TypeVar("T")

_INTEGER, _FLOAT = "tag:yaml.org,2002:int", "tag:yaml.org,2002:float"
_CHARACTERS_A_VALUE = 100
_KINDS: dict[type, str] = {dict: "a mapping", list: "a list", str: "text", bool: "true or false"}


class _Loader(yaml.CSafeLoader):
    """The standards are defined over JSON, which has no dates, and no octal or base 60."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value if isinstance(node, yaml.MappingNode) else ():
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(None, None, f"'{key.value}' repeats", key.start_mark)
                seen.add(key.value)
                if not key.tag.endswith(":merge"):
                    key.tag = "tag:yaml.org,2002:str"
        return super().construct_mapping(node, deep)

    def construct_number(self, node: yaml.ScalarNode) -> object:
        text = str(self.construct_scalar(node))
        if ":" in text:
            return text
        if node.tag == _FLOAT:
            return self.construct_yaml_float(node)
        return int(text) if text.lstrip("+-").isdigit() else self.construct_yaml_int(node)


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


_Loader.yaml_constructors = {
    **{
        tag: construct
        for tag, construct in _Loader.yaml_constructors.items()
        if not str(tag).endswith((":binary", ":omap", ":pairs", ":set"))
    },
    **dict.fromkeys((_INTEGER, _FLOAT), _Loader.construct_number),
    "tag:yaml.org,2002:timestamp": _Loader.construct_yaml_str,
}
for _side in (_Loader, _Dumper):  # Numbers that YAML 1.1 takes for text.
    for _tag, _digits in ((_INTEGER, r"[0-9]+"), (_FLOAT, r"[0-9]+(\.[0-9]*)?[eE][-+]?[0-9]+")):
        _side.add_implicit_resolver(_tag, re.compile(rf"[-+]?{_digits}$"), "+-0123456789")


def dump(document: object) -> str:
    options: dict[str, Any] = {"sort_keys": False, "allow_unicode": True, "width": 100}
    return str(yaml.dump(document, Dumper=_Dumper, default_flow_style=None, **options))


@dataclass
class _File:
    name: str
    content: bytes = b""

    @cached_property
    def tree(self) -> yaml.Node | None:
        # YAML has no escapes for halves of a character, which JSON writes for an emoji.
        content = re.sub(rb"\\u[dD][89a-fA-F]", rb"\\uE0", self.content)
        try:
            return yaml.compose(content, Loader=_Loader)
        except yaml.YAMLError:
            return None  # Rare JSON that is not YAML. Its faults are named without a line.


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
            if key not in known and not _is_foreign(key):
                raise self[key].error("is not a known key", did_you_mean(key, known))
        return self

    @property
    def as_typed(self) -> Any:
        """Where text is expected: `007` and `NO`, which YAML reads as 7 and false."""
        if not isinstance(self.value, int | float):
            return self.value
        node, _ = self._source()
        return node.value if isinstance(node, yaml.ScalarNode) else self.value

    @property
    def location(self) -> SourceLocation:
        return SourceLocation(self.file.name, self._source()[1] + 1)

    def _source(self) -> tuple[yaml.Node | None, int]:
        """Its node, and its line or that of the nearest part around it."""
        node, line = self.file.tree, 0
        for step in self.path:
            if isinstance(node, yaml.MappingNode):
                key, node = next((p for p in node.value if p[0].value == step), (node, None))
                line = key.start_mark.line
            elif isinstance(node, yaml.SequenceNode) and isinstance(step, int):
                line = (node := node.value[step]).start_mark.line
        return node, line

    def finding(self, code: Code, what: str, hint: str | None = None) -> Diagnostic:
        place = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in self.path)
        subject = f"'{place.lstrip('.')}'" if place else "The document"
        return Diagnostic(code, f"{subject} {what}.", location=self.location, hint=hint)

    def error(self, what: str, hint: str | None = None) -> DiagnosticError:
        return DiagnosticError(self.finding(Code.BAD_DOCUMENT, what, hint))


def _is_foreign(key: str) -> bool:
    """A slip in our own prefix does not make it another tool's."""
    vendor, colon, _ = key.partition(":")
    ours = SequenceMatcher(a=vendor.lower(), b="etlantic").ratio() > 0.8
    return key.startswith("x-") or bool(colon and not ours)


def read(path: str | os.PathLike[str]) -> Part:
    name = os.fspath(path)
    parse = limits.parse_json if name.lower().endswith(".json") else _parse_yaml
    try:
        content = limits.read(path, limits.CONTRACT_BYTES)
        document = Part(parse(content, name), _File(name, content))
    except json.JSONDecodeError as error:
        raise _refusal(name, f"is not valid JSON: {error.msg}", error.lineno) from error
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        if "nesting depth" in str(error.problem):  # The scanner reads ahead, with its own limit.
            raise DiagnosticError(limits.DEPTH.finding(name, SourceLocation(name, line))) from error
        problem = ", ".join(filter(None, (error.context, error.problem)))
        raise _refusal(name, f"is not valid YAML: {problem}", line) from error
    except (OSError, ValueError, LookupError, yaml.YAMLError) as error:
        raise _refusal(name, f"cannot be read: {error}") from error
    if not document:
        raise document.error("is empty")
    document.required(dict)
    return document


def _parse_yaml(content: bytes, name: str) -> object:
    aliased = _check_limits(content, name)
    with limits.recursing(name):
        value = yaml.load(content, Loader=_Loader)
    if aliased:
        limits.check_depth(value, name)
    return value


def _check_limits(content: bytes, name: str) -> int:
    """From the stream of events, before anything is built. Gives the values behind aliases."""
    most = limits.ALIASED_VALUES.most
    sizes: dict[str | None, int] = {}
    opened: list[tuple[str | None, int]] = []
    count = aliased = 0
    for event in yaml.parse(content, Loader=_Loader):
        if isinstance(event, yaml.AliasEvent):
            size = sizes.get(event.anchor, 0)
            count, aliased = count + size, aliased + size
        elif isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor] = size = 1 + len(event.value) // _CHARACTERS_A_VALUE
            count += size
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, count))
            count, sizes[event.anchor] = count + 1, most + 1  # An alias within it has no end.
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = count - before
        for limit, amount in (
            (limits.ALIASED_VALUES, aliased),
            (limits.DEPTH, len(opened)),
            (limits.YAML_VALUES, count),
        ):
            if amount > limit.most:
                line = event.start_mark.line + 1 if event.start_mark else 1
                raise DiagnosticError(limit.finding(name, SourceLocation(name, line)))
    return aliased


def _refusal(name: str, what: str, line: int = 1) -> DiagnosticError:
    location = SourceLocation(name, line)
    return DiagnosticError(Diagnostic(Code.BAD_DOCUMENT, f"{name} {what}.", location=location))

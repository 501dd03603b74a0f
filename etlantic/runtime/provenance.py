"""Cache keys. Two outputs have one key only if the same code made them from the same inputs."""

from __future__ import annotations

import inspect
import uuid
from collections.abc import Callable, Iterator, Mapping
from dataclasses import astuple
from types import CodeType, FunctionType, ModuleType
from typing import Any

from etlantic import serialization
from etlantic.analysis import reachable
from etlantic.diagnostics import is_library
from etlantic.graph import Graph, OutputRef, QualityGate, Source, Step
from etlantic.plan import PipelinePlan
from etlantic.sdk import Version

VersionOf = Callable[[Source], Version | None]


def cache_key(
    ref: OutputRef, graph: Graph, plan: PipelinePlan, version_of: VersionOf
) -> str | None:
    """None if the output depends on something that cannot be identified."""
    provenance: dict[str, Any] = {}
    for name in reachable([ref.node], lambda name: (each.node for each in graph[name].upstream)):
        node, planned = graph[name], plan[name]
        facts: object = None
        match node:
            case Source() if (version := version_of(node)) is not None:
                facts = [str(planned.binding), version, repr(node.schema)]
            case Step() if portable := planned.portable:
                if portable.fingerprint and not portable.nondeterminism:
                    values = [*_identity(node.parameters, set())]
                    facts = [portable.fingerprint, repr(node.inputs), values]
            case Step() if not (node.resources or node.on_demand):
                code = list(_identity(node.implementations.get(planned.engine), set()))
                facts = [code, repr(node.inputs), [*_identity(node.parameters, set())]]
            case QualityGate():
                facts = repr(
                    (node.input, node.rules, node.columns, node.only_columns, planned.gate)
                )
        if facts is None or planned.narrowed_for:
            return None
        provenance[name] = [planned.engine, facts]
    owner = [astuple(plan.scope), plan.pipeline, plan.profile]
    return serialization.fingerprint([*owner, str(ref), provenance])


def _identity(value: Any, seen: set[int]) -> Iterator[str]:
    """Text that changes when a function's code, or a value or helper that it names, does.

    The default `repr` of an object holds its address, so what we cannot see into never matches.
    """
    if isinstance(value, ModuleType):
        yield f"{value.__name__} {getattr(value, '__version__', '')}"
    elif id(value) in seen:
        yield "again"
    elif isinstance(value, FunctionType | type) and _is_library(value):
        yield serialization.name_of(value)
        yield from _cells(value, seen | {id(value)})
    elif isinstance(value, FunctionType):
        seen = seen | {id(value)}
        for code in _nested(value.__code__):
            constants = (each for each in code.co_consts if not isinstance(each, CodeType))
            yield f"{code.co_code.hex()} {code.co_names} {[*map(_text, constants)]}"
            for name in code.co_names:
                for scope in (value.__globals__, *_own_modules(value, code)):
                    yield from _identity(scope[name], seen) if name in scope else ()
        yield from _identity([value.__defaults__, value.__kwdefaults__], seen)
        yield from _cells(value, seen)
    elif isinstance(value, type):
        methods = [each for each in vars(value).values() if inspect.isroutine(each)]
        yield serialization.name_of(value)
        yield from _identity(
            [getattr(each, "__func__", each) for each in methods], seen | {id(value)}
        )
    elif isinstance(value, Mapping | list | tuple):
        for each in value.items() if isinstance(value, Mapping) else value:
            yield from _identity(each, seen | {id(value)})
    else:
        yield _text(value)


def _text(value: object) -> str:
    if isinstance(value, set | frozenset):
        return repr(sorted(value, key=repr))
    # A frame or array prints only some of its values.
    return f"object at {id(value)} {uuid.uuid4()}" if hasattr(type(value), "shape") else repr(value)


def _cells(function: object, seen: set[int]) -> Iterator[str]:
    for cell in getattr(function, "__closure__", None) or ():
        yield from _identity(cell.cell_contents, seen)


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        yield from _nested(constant) if isinstance(constant, CodeType) else ()


def _own_modules(function: FunctionType, code: CodeType) -> list[dict[str, Any]]:
    named = (function.__globals__.get(name) for name in code.co_names)
    return [vars(each) for each in named if isinstance(each, ModuleType) and not _is_library(each)]


def _is_library(value: Any) -> bool:
    module = value if isinstance(value, ModuleType) else inspect.getmodule(value)
    if module is None or module.__name__ == "__main__":
        return False
    return is_library(module.__name__, getattr(module, "__file__", None) or "<frozen>")

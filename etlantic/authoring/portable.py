"""Give a portable definition the ports that its transformation declares."""

from __future__ import annotations

from collections.abc import Callable
from datetime import datetime
from decimal import Decimal
from enum import Enum
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from etlantic.authoring.interface import REQUIRED, Interface
from etlantic.diagnostics import SourceLocation
from etlantic.graph import Contract
from etlantic.transform import types
from etlantic.transform.definition import Portable, Shape, plain

_BY_CLASS = {Decimal: "decimal(38,9)", datetime: "timestamp_ntz"}


def define(
    interface: Interface,
    function: Callable[..., Any],
    location: SourceLocation | None,
    accepts_nondeterminism: bool,
) -> Portable:
    declared = interface.parameters
    return Portable(
        function,
        interface.name,
        inputs={port: _shape(contract) for port, contract in interface.inputs.items()},
        parameters={name: _type(parameter.hint) for name, parameter in declared.items()},
        outputs={port: _shape(c) for port, c in (interface.outputs or {"result": None}).items()},
        defaults={
            n: found.default for n, found in declared.items() if found.default is not REQUIRED
        },
        location=location,
        accepts_nondeterminism=accepts_nondeterminism,
    )


def _shape(contract: Contract | None) -> Shape | None:
    if contract is None:
        return None
    any_zone = frozenset(column.name for column in contract.columns if column.any_zone)
    return Shape(
        {column.name: column.type for column in contract.columns}, contract.extra, any_zone
    )


def _type(hint: Any) -> str | None:
    origin, arguments = get_origin(hint), [a for a in get_args(hint) if a is not NoneType]
    if origin is Annotated or (origin in (Union, UnionType) and len(arguments) == 1):
        return _type(arguments[0])
    if origin is Literal or (isinstance(hint, type) and issubclass(hint, Enum)):
        return types.common(types.of_value(plain(one)) or "?" for one in arguments or list(hint))
    if origin is not None:
        element = (
            _type(arguments[0]) if origin in (list, tuple, set, frozenset) and arguments else None
        )
        return element and f"array<{element}>"
    return _BY_CLASS.get(hint) or types.parse(hint)

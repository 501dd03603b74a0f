"""Read a pydantic model as a contract. What no column expression can check becomes a fault."""

from __future__ import annotations

import dataclasses
import inspect
import re
from collections.abc import Iterable, Iterator
from datetime import date, datetime
from decimal import Decimal
from enum import Enum
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin
from uuid import UUID

from annotated_types import BaseMetadata, GroupedMetadata
from pydantic import AwareDatetime, BaseModel, NaiveDatetime
from pydantic.fields import FieldInfo

from etlantic.authoring.markers import Identity
from etlantic.diagnostics import Code, Diagnostic, Severity, SourceLocation, did_you_mean, quoted
from etlantic.graph import CONSTRAINTS, Column, Contract

_SCALARS: dict[object, str] = {
    bool: "boolean",
    int: "bigint",
    float: "double",
    str: "string",
    bytes: "binary",
    date: "date",
    datetime: "timestamp",
    AwareDatetime: "timestamp",
    NaiveDatetime: "timestamp_ntz",
    UUID: "string",
}
_UUID = "^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$"
_MOST_DIGITS, _USUAL_PLACES = 38, 18

_ABOUT_PARSING = {"strict", "fail_fast", "union_mode", "coerce_numbers_to_str"}
"""Settings for turning Python values into a model, which promise nothing about the data."""
_DESCRIPTIVE = {"title", "description", "example", "examples", "deprecated", "$comment", "tags"}
_RULE_NAMES = [identity.value for identity in Identity]
_TEXT_SETTINGS = ("str_strip_whitespace", "str_to_lower", "str_to_upper")
_VALIDATORS = ("field_validators", "model_validators", "validators", "root_validators")
_USE_A_GATE = "Do it in a step, or give a QualityGate a Rule for it."


def describe(model: type[BaseModel], location: SourceLocation | None) -> Contract:
    faults = list(_model_faults(model))
    columns = []
    for name, info in model.model_fields.items():
        reader = _Field(f"{model.__name__}.{name}", (model,))
        columns.append(reader.column(info.alias or name, info))
        faults += reader.faults
    return Contract(
        name=model.__name__,
        columns=tuple(columns),
        extra=model.model_config.get("extra") or "ignore",
        description=inspect.cleandoc(model.__doc__) if model.__doc__ else None,
        faults=tuple(dataclasses.replace(found, location=location) for found in faults),
        location=location,
    )


def _model_faults(model: type[BaseModel]) -> Iterator[Diagnostic]:
    if not model.model_rebuild(raise_errors=False) and not model.__pydantic_complete__:
        message = f"An annotation of {model.__name__} names something that is not defined."
        yield Diagnostic(Code.BAD_DECLARATION, message)
    if not model.model_fields:
        yield Diagnostic(Code.BAD_DECLARATION, f"{model.__name__} declares no field.")
    in_python = [
        *(f"validator '{name}'" for kind in _VALIDATORS for name in _decorated(model, kind)),
        *(f"computed field '{name}'" for name in _decorated(model, "computed_fields")),
        *(f"setting '{name}'" for name in _TEXT_SETTINGS if model.model_config.get(name)),
    ]
    for what in in_python:
        message = f"The {what} of {model.__name__} works on one Python row, not on a column."
        yield Diagnostic(Code.UNCHECKABLE, message, hint=_USE_A_GATE)


def _decorated(model: type[BaseModel], kind: str) -> Iterable[str]:
    return list(getattr(model.__pydantic_decorators__, kind))


class _Field:
    """Gathers what one annotation says, through its layers of `Annotated` and `| None`."""

    def __init__(self, label: str, within: tuple[type[BaseModel], ...]) -> None:
        self.label = label
        self.within = within
        self.faults: list[Diagnostic] = []
        self.settings: dict[str, Any] = {}
        self.nullable = False
        self.any_zone = False

    def column(self, name: str, info: FieldInfo) -> Column:
        type_ = self._type(Annotated[info.annotation, info])
        unique, key = (bool(self.settings.pop(kind, False)) for kind in _RULE_NAMES)
        return Column(
            name=name,
            type=type_,
            any_zone=self.any_zone,
            nullable=self.nullable,
            unique=unique,
            key=key,
            constraints=dict(sorted(self._constraints())),
            description=info.description,
        )

    def _type(self, hint: Any) -> str | None:
        origin, arguments = get_origin(hint), get_args(hint)
        if origin is Annotated:
            self._gather(arguments[1:])
            return self._type(arguments[0])
        if origin in (Union, UnionType) and len(arguments) == 2 and NoneType in arguments:
            self.nullable = True
            return self._type(next(one for one in arguments if one is not NoneType))
        if origin is Literal:
            return self._choice(arguments)
        if origin is list and arguments:
            return f"array<{self._inner(arguments[0])}>"
        if origin is dict and arguments:
            return f"map<{self._inner(arguments[0], is_key=True)},{self._inner(arguments[1])}>"
        if hint is Any:
            self.nullable = True
            return None
        return self._class_type(hint)

    def _class_type(self, hint: Any) -> str | None:
        if hint is Decimal:
            places = self.settings.pop("decimal_places", None)
            digits = self.settings.pop("max_digits", _MOST_DIGITS)
            return f"decimal({digits},{min(digits, _USUAL_PLACES) if places is None else places})"
        if get_origin(hint) or not isinstance(hint, type):
            return self._unsupported(hint)
        if issubclass(hint, Enum):
            return self._choice(tuple(hint))
        if issubclass(hint, BaseModel) and hint not in self.within:
            return self._struct(hint)
        if hint not in _SCALARS:
            return self._unsupported(hint.__name__)
        self._scalar_settings(hint)
        return _SCALARS[hint]

    def _scalar_settings(self, hint: type) -> None:
        config: Any = self.within[-1].model_config
        self.any_zone = hint is datetime
        if hint is UUID:
            self.settings["pattern"] = _UUID
        for kind in ("min_length", "max_length") if hint is str else ():
            if config.get(f"str_{kind}") is not None:
                self.settings.setdefault(kind, config[f"str_{kind}"])
        if hint is float and config.get("allow_inf_nan") is False:
            self.settings.setdefault("allow_inf_nan", False)

    def _choice(self, options: tuple[Any, ...]) -> str | None:
        values = [one.value if isinstance(one, Enum) else one for one in options]
        self.nullable |= None in values
        self.settings["one_of"] = present = tuple(one for one in values if one is not None)
        kinds = {type(one) for one in present}
        if len(kinds) != 1 or not kinds <= _SCALARS.keys():
            return self._unsupported(f"a choice of {present!r}")
        return _SCALARS[kinds.pop()]

    def _struct(self, model: type[BaseModel]) -> str:
        self.faults += _model_faults(model)
        self.within += (model,)
        members = [
            f"{info.alias or name}:{self._inner(Annotated[info.annotation, info])}"
            for name, info in model.model_fields.items()
        ]
        return f"struct<{','.join(members)}>"

    def _inner(self, hint: Any, is_key: bool = False) -> str:
        inner = _Field(self.label, self.within)
        type_ = inner._type(hint) or (None if inner.faults else inner._unsupported("Any"))
        self.any_zone |= inner.any_zone
        self.faults += inner.faults
        if asked := inner.settings.keys() - _ABOUT_PARSING:
            self._refuse(f"has {quoted(sorted(asked))} inside a nested value")
        elif type_ and not inner.nullable and not is_key:
            message = f"Nulls inside the values of {self.label} are not looked for."
            hint = "Add '| None' to the inner types to say that they may occur."
            self.faults.append(Diagnostic(Code.NESTED_NULLS, message, Severity.WARNING, hint=hint))
        return type_ or "void"

    def _gather(self, metadata: Iterable[object]) -> None:
        for item in metadata:
            if isinstance(item, FieldInfo):
                self._gather(item.metadata)
                self._gather_extra(item.json_schema_extra)
            elif isinstance(item, Identity):
                self.settings[item.value] = True
            elif isinstance(item, GroupedMetadata):
                self._gather(item)
            elif isinstance(item, BaseMetadata) or hasattr(item, "__get_pydantic_core_schema__"):
                self._gather_settings(item)

    def _gather_settings(self, item: Any) -> None:
        names = [one.name for one in dataclasses.fields(item)] if _is_record(item) else vars(item)
        if "func" in names or not names:
            self._refuse(f"has a {type(item).__name__}")
            return
        settings = {name: getattr(item, name) for name in names}
        self.settings |= {name: value for name, value in settings.items() if value is not None}

    def _gather_extra(self, extra: object) -> None:
        """pydantic files each keyword of `Field` that it does not know here."""
        for name, value in extra.items() if isinstance(extra, dict) else ():
            if name in _RULE_NAMES:
                self.settings[name] = value
            elif name not in _DESCRIPTIVE and not name.startswith("x-"):
                message = f"{self.label} names the unknown rule '{name}'."
                hint = did_you_mean(name, _RULE_NAMES) or "Start a mere note's name with 'x-'."
                self.faults.append(Diagnostic(Code.UNKNOWN_RULE, message, hint=hint))

    def _constraints(self) -> Iterator[tuple[str, Any]]:
        for kind, limit in self.settings.items():
            if kind in _ABOUT_PARSING or (kind, limit) == ("allow_inf_nan", True):
                continue
            if kind == "allow_inf_nan":
                yield "finite", True
            elif isinstance(limit, re.Pattern) and limit.flags == re.UNICODE:
                yield kind, limit.pattern
            elif kind in CONSTRAINTS and not isinstance(limit, re.Pattern):
                yield kind, limit
            elif limit is not False:
                self._refuse(f"has {kind}={limit!r}")

    def _refuse(self, what: str) -> None:
        message = f"{self.label} {what}, which cannot be checked as a column expression."
        self.faults.append(Diagnostic(Code.UNCHECKABLE, message, hint=_USE_A_GATE))

    def _unsupported(self, what: object) -> str | None:
        message = f"{self.label} is declared as {what}, which is not a column type."
        hint = "Use str, int, float, bool, Decimal, date, datetime, a Literal, a list or a model."
        self.faults.append(Diagnostic(Code.UNSUPPORTED_TYPE, message, hint=hint))
        return None


def _is_record(item: object) -> bool:
    return dataclasses.is_dataclass(item) and bool(dataclasses.fields(item))

"""`input_schema` and `output_schema`: converted once, then compared with each batch."""

from __future__ import annotations

import dataclasses
import typing
from typing import Any

import pyarrow as pa

from etlantic.sdk import Code, Column, arrow, contract_of, did_you_mean, fault


class Pin:
    """The named columns must be there, with a type that fits and no null where none is allowed."""

    def __init__(self, argument: str, model: Any) -> None:
        self._argument = argument
        self.columns = _columns(argument, model)

    def check(self, batch: pa.RecordBatch | pa.Table) -> None:
        found = arrow.from_schema(batch.schema)
        for column in self.columns:
            name, hint = column.name, None
            if name not in found:
                problem, hint = "is missing", did_you_mean(name, found)
            elif found[name] != "void" and not column.takes(found[name]):
                problem = f"is {found[name]}, not {column.type}"
            elif not column.nullable and (nulls := batch[name].null_count):
                problem = f"has {nulls:,} nulls"
            else:
                continue
            raise fault(Code.WRONG_TYPE, f"{self._argument}: the column '{name}' {problem}.", hint)


def _columns(argument: str, model: Any) -> tuple[Column, ...]:
    if isinstance(model, pa.Schema):
        return tuple(
            Column(name=f.name, type=arrow.from_type(f.type), nullable=f.nullable) for f in model
        )
    from pydantic import BaseModel, create_model

    from etlantic import Data

    fields: dict[str, Any]
    if isinstance(model, type) and issubclass(model, BaseModel):
        fields = {name: (each.annotation, each) for name, each in model.model_fields.items()}
    elif isinstance(model, type) and dataclasses.is_dataclass(model):
        hints = typing.get_type_hints(model, include_extras=True)
        fields = {each.name: (hints[each.name], ...) for each in dataclasses.fields(model)}
    else:
        message = f"{argument} must be a pydantic model, a dataclass or a pyarrow.Schema."
        raise fault(Code.INVALID_ARGUMENT, message)
    contract = contract_of(create_model(model.__name__, __base__=Data, **fields))
    assert contract is not None
    return tuple(contract.columns)

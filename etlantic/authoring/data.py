"""The base class of data contracts."""

from __future__ import annotations

from typing import Any, ClassVar

from pydantic import BaseModel

from etlantic.authoring.fields import describe
from etlantic.diagnostics import SourceLocation, caller_location
from etlantic.graph import Contract


class Data(BaseModel):
    """One row of a dataset. Each field is a column, and each constraint becomes a gate's rule."""

    __location__: ClassVar[SourceLocation | None] = None
    __described__: ClassVar[Contract | None] = None

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls.__location__, cls.__described__ = caller_location(), None

    @classmethod
    def __contract__(cls) -> Contract:
        if cls.__described__ is None:
            cls.__described__ = describe(cls, cls.__location__)
        return cls.__described__

"""The backend for a Sparkless session, which users' unit tests pass as `spark`."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from etlantic.sdk import Code, Frame, Storage, fault, quoted
from sparkforge_compat.backend import SparkBackend
from sparkforge_compat.engine_config import functions_for
from sparkforge_compat.spark import catalog_for, is_sparkless, name_in
from sparkforge_compat.steps import TableStep


class MockBackend(SparkBackend):
    engine = "sparkless"

    def settings(self, schema: str) -> Mapping[str, Any]:
        return {"engine_options": {"session": self.spark}, "concurrency": 1}

    def holds_frames(self) -> bool:
        return False

    def table(self, name: str, step: TableStep | None = None) -> Storage:
        table: Storage = catalog_for(self.spark).table(name_in(self.spark, name))
        return table

    def prepare(self, step: TableStep) -> Callable[[Frame], Frame] | None:
        if step.schema_override is None:
            return None
        return partial(self._override, step.schema_override.fields)

    def _override(self, fields: Any, frame: Frame) -> Frame:
        names = [field.name for field in fields]
        if len(names) != len(frame.columns):
            kept = f"but the step's rules keep {quoted(frame.columns)}"
            raise fault(Code.SCHEMA_CHANGED, f"schema_override lists {quoted(names)}, {kept}.")
        sources = names if set(names) == set(frame.columns) else frame.columns
        pairs = zip(map(self.functions.col, sources), fields, strict=True)
        return frame.select([column.cast(to.dataType).alias(to.name) for column, to in pairs])


def backend_for(spark: Any, functions: Any = None) -> SparkBackend:
    kind = MockBackend if is_sparkless(spark) else SparkBackend
    return kind(spark, functions or functions_for(spark))

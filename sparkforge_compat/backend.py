"""All that differs between the Spark builder and the SQL builder: the engine and the storage."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import Any, ClassVar

from delta_plugin import CatalogStaging, CatalogTable
from etlantic import Profile, Rule
from etlantic.sdk import Frame, Storage
from sparkforge_compat import transforms
from sparkforge_compat.extras import Extras
from sparkforge_compat.rules import to_engine_rules
from sparkforge_compat.spark import can_checkpoint, catalog_for, name_in, reads_any
from sparkforge_compat.steps import AnyStep, TableStep, Transform


class Backend(ABC):
    engine: ClassVar[str]
    rules_name_columns: ClassVar[bool]
    """Whether a rule's key is a column, and a step writes only the columns that have one."""

    @abstractmethod
    def settings(self, schema: str) -> Mapping[str, Any]:
        """Keywords for the run's `Profile`."""

    @abstractmethod
    def is_frame(self, value: object) -> bool: ...

    @abstractmethod
    def reads_any(self, frame: Frame, tables: Iterable[Storage]) -> bool:
        """Whether the query behind `frame` names one of these tables."""

    @abstractmethod
    def table(self, name: str, step: TableStep | None = None) -> Storage:
        """The table of `step`, or with no step a quarantine."""

    @abstractmethod
    def rules(self, step: AnyStep) -> tuple[Rule, ...]: ...

    @abstractmethod
    def implementation(self, step: TableStep, transform: Transform) -> Callable[..., Frame]: ...

    @abstractmethod
    def prepare(self, step: TableStep) -> Callable[[Frame], Frame] | None:
        """What fits a step's rows to its table, if anything must."""

    @abstractmethod
    def running(self, written: Sequence[str]) -> AbstractContextManager[object]:
        """Surrounds a run that writes these tables."""

    def holds_frames(self) -> bool:
        """Whether the engine can fix rows, with no table, for as long as their frame lives."""
        return False

    def profile(self, schema: str, **more: Any) -> Profile:
        return Profile(name="sparkforge", engine=self.engine, **self.settings(schema), **more)


class SparkBackend(Backend):
    engine = "pyspark"
    rules_name_columns = True

    def __init__(self, spark: Any, functions: Any) -> None:
        self.spark = spark
        self.functions = functions

    def settings(self, schema: str) -> Mapping[str, Any]:
        return {"engine_options": {"session": self.spark}, "staging": CatalogStaging(schema)}

    def is_frame(self, value: object) -> bool:
        return hasattr(type(value), "withColumn")

    def reads_any(self, frame: Frame, tables: Iterable[Storage]) -> bool:
        return reads_any(frame, (table.binding.location for table in tables))

    def table(self, name: str, step: TableStep | None = None) -> Storage:
        extras = step.extras if step else Extras()
        return CatalogTable(
            name,
            partition_by=extras.partition_by or None,
            cluster_by=extras.cluster_by,
            table_properties=extras.table_properties,
        )

    def rules(self, step: AnyStep) -> tuple[Rule, ...]:
        return to_engine_rules(step.rules, self.functions)

    def implementation(self, step: TableStep, transform: Transform) -> Callable[..., Frame]:
        return transforms.as_implementation(transform, self.spark)

    def prepare(self, step: TableStep) -> Callable[[Frame], Frame] | None:
        if step.schema_override is None:
            return None
        from sparkforge_compat.overrides import apply_override  # Needs PySpark, an extra.

        return partial(apply_override, step.schema_override)

    def holds_frames(self) -> bool:
        return can_checkpoint(self.spark)

    @contextmanager
    def running(self, written: Sequence[str]) -> Iterator[None]:
        # As in SparkForge, a transform can count on the schemas being there.
        for schema in {name_in(self.spark, table).parent for table in written}:
            catalog_for(self.spark).create_schema(schema)
        yield

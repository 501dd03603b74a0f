"""Quarantined rows as the source of an ordinary incremental run."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from inspect import signature
from typing import Any

from delta_plugin import TableName
from etlantic.sdk import Engine, Frame, did_you_mean, expr
from sparkforge_compat.config import PipelineConfig
from sparkforge_compat.errors import ValidationError
from sparkforge_compat.extras import Extras
from sparkforge_compat.lowering import quarantine_of, table_of, writes
from sparkforge_compat.mock_backend import backend_for
from sparkforge_compat.portable import as_transform
from sparkforge_compat.spark import catalog_for, name_in
from sparkforge_compat.steps import AnyStep, BronzeStep, SilverStep, is_portable

Fix = Callable[[Any], Any]

_STAMPS = ("_failed_rules", "_run_id")


class Requeue:
    """Keys decide what a table already has, so doing this twice, or after a refresh has taken
    the same rows, repeats nothing. The quarantine is left as it is."""

    def __init__(
        self, spark: Any, config: PipelineConfig, steps: Sequence[AnyStep], keys: Sequence[str]
    ) -> None:
        self._catalog = catalog_for(spark)
        self._spark = spark
        self._engine = backend_for(spark, None).profile(config.schema).start_engine()
        self._config = config
        self._steps = {step.name: step for step in steps}
        self._keys = tuple(keys)

    def prepare(
        self, name: str, fix: Fix | None, sources: Mapping[str, Any]
    ) -> tuple[list[AnyStep], dict[str, Any]]:
        """The steps to run, and their sources."""
        step = self._step(name)
        quarantine = name_in(self._spark, quarantine_of(step, self._config))
        if not self._catalog.exists(quarantine):
            raise ValidationError(f"Step '{name}' has no quarantined rows: no table {quarantine}")
        rows = self._catalog.read(quarantine)
        rows = (fix(rows) if fix else rows).drop(*_STAMPS)
        if isinstance(step, BronzeStep):
            steps = self._from_bronze(step, quarantine, sources)
            return steps, {**sources, name: rows}
        source = BronzeStep(f"{name}_quarantine", {column: [] for column in rows.columns})
        judged = replace(
            step,
            source_bronze=source.name,
            transform=lambda spark, rows, silvers: rows,
            source_silvers=None,
            sql_source=None,
            on_invalid="drop",
        )
        return [source, self._adding(judged, quarantine)], {source.name: rows}

    def _step(self, name: str) -> BronzeStep | SilverStep:
        step = self._steps.get(name)
        if step is None:
            hint = did_you_mean(name, self._steps) or f"The steps are {list(self._steps)}"
            raise ValidationError(f"Step '{name}' not found", suggestions=[hint])
        if isinstance(step, BronzeStep) or (isinstance(step, SilverStep) and writes(step)):
            return step
        raise ValidationError(f"Step '{name}' judges all its rows afresh in each run; just run it")

    def _from_bronze(
        self, bronze: BronzeStep, quarantine: TableName, sources: Mapping[str, Any]
    ) -> list[AnyStep]:
        """Its silvers run. The other silvers are there to be read, as they are stored."""
        steps: list[AnyStep] = []
        for step in self._steps.values():
            if step is bronze or (isinstance(step, BronzeStep) and step.name in sources):
                steps.append(replace(step, on_invalid="drop"))
            elif isinstance(step, SilverStep) and step.source_bronze == bronze.name:
                steps.append(self._adding(step, quarantine))
            elif isinstance(step, SilverStep):
                stored: dict[str, Any] = {"transform": None, "existing": True, "optional": True}
                unlinked: dict[str, Any] = {
                    "source_bronze": "",
                    "source_silvers": None,
                    "sql_source": None,
                }
                steps.append(
                    replace(step, **stored, **unlinked, on_invalid="keep", extras=Extras())
                )
        return steps

    def _adding(self, step: SilverStep, quarantine: TableName) -> SilverStep:
        """`step` without its watermark bound, taking only what its table lacks."""
        table = name_in(self._spark, table_of(step, self._config))
        keys, transform = step.extras.merge_keys or self._keys, step.transform
        if not keys:
            raise ValidationError(
                f"Nothing says which rows {table} already has",
                suggestions=[f"Pass keys=, or give step '{step.name}' merge_keys="],
            )
        self._check_caught_up(step, table, quarantine)
        # A merge that is ordered by the watermark keeps the newer of two rows by itself.
        ordered = step.extras.merge_keys and step.watermark_col in step.rules

        if is_portable(transform):
            transform = as_transform(step, self._engine)

        def adding(*arguments: Any) -> Any:
            assert transform is not None
            rows, stored = transform(*arguments), self._catalog.read(table)
            rows = rows if ordered else self._engine.anti_join(rows, stored, keys)
            rejected = self._catalog.read(quarantine)
            _check_not_ahead(self._engine, step, rows, stored, rejected)
            return rows

        vars(adding)["__signature__"] = signature(transform or adding)
        extras = replace(step.extras, overlap=None)
        return replace(step, transform=adding, source_incremental_col=None, extras=extras)

    def _check_caught_up(self, step: SilverStep, table: TableName, quarantine: TableName) -> None:
        """A failed run's rejects would raise the watermark past its good rows, still unloaded."""
        rejected, target = self._catalog.open(quarantine).records, self._catalog.open(table)
        behind = target.schema is None
        if rejected and step.watermark_col and step.source_incremental_col:
            newest = rejected[0].run_started_at
            behind = not any(record.run_started_at >= newest for record in target.records)
        if behind:
            raise ValidationError(
                f"The last run that quarantined rows in {quarantine} did not write {table}",
                suggestions=["Run the pipeline successfully first"],
            )


def _check_not_ahead(
    engine: Engine, step: SilverStep, rows: Frame, stored: Frame, rejected: Frame
) -> None:
    """A value later than any run has seen would make the next run skip the rows up to it."""
    column, source_column = step.watermark_col, step.source_incremental_col
    if not (source_column and column and column in rows.columns and column in stored.columns):
        return
    tops = (
        engine.aggregate(seen, {"top": expr.maximum(expr.col(name))})["top"]
        for seen, name in ((stored, column), (rejected, source_column))
        if name in seen.columns
    )
    value = expr.col(column)
    ahead = expr.all_of([~value.is_null(), *(value > top for top in tops if top is not None)])
    if late := engine.aggregate(rows, {"late": expr.count_if(ahead)})["late"]:
        raise ValidationError(
            f"{late:,} replayed rows have a later '{column}' than any run has seen, so the next "
            "run would skip the source rows before them",
            suggestions=[f"Give them their own '{column}' or a null, or run a full refresh"],
        )

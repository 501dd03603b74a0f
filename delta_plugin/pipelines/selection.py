"""A Delta source with its rows and columns chosen at the scan."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence

import pyarrow as pa

from delta_plugin.pipelines.filters import Dnf
from delta_plugin.rs import schemas
from delta_plugin.storage import DeltaTable
from etlantic.sdk import (
    CHANGE_TYPE,
    COMMIT_VERSION,
    Batches,
    Code,
    Engine,
    Frame,
    Schema,
    Version,
    arrow,
    did_you_mean,
    fault,
    quoted,
)


class DeltaSelection(DeltaTable):
    """For the `arrow` engine. A row that an update takes out of the filter counts as deleted."""

    def __init__(
        self,
        location: str | os.PathLike[str],
        storage_options: Mapping[str, str] | None,
        columns: Sequence[str] | None,
        filters: Dnf | None,
    ) -> None:
        super().__init__(location, storage_options=storage_options)
        self._columns = columns
        self._filters = filters

    def identity(self, engine: Engine) -> str:
        chosen = f"{super().identity(engine)} {self._filters and self._filters.alternatives}"
        return hashlib.sha256(chosen.encode()).hexdigest()[:16]

    def read(
        self, engine: Engine, version: Version | None = None, *, schema: Schema | None = None
    ) -> Frame:
        table = self._driver().table(None if version is None else int(version))
        types = schemas.of(table)
        chosen, filters = self._chosen(types), self._typed(types)
        scanned = {name: types[name] for name in (*chosen, *(filters.columns if filters else ()))}

        def batches() -> Iterator[pa.RecordBatch]:
            scan = table.scan(list(scanned), filters.pushdown() if filters else None)
            return _kept(arrow.stream(scan, scanned), chosen, filters)

        return Batches(arrow.to_schema(chosen), batches)

    def appended(self, engine: Engine, after: int, upto: int) -> Frame | None:
        if (files := self._appended_files(after, upto)) is None:
            return None
        types = schemas.of(self._driver().table(upto))
        chosen, filters = self._chosen(types), self._typed(types)
        condition = filters.expression if filters else None
        return Batches(arrow.to_schema(chosen), lambda: files.read(chosen, condition))

    def changes(self, engine: Engine, after: int, upto: int) -> Frame:
        feed = super().changes(engine, after, upto)
        types = engine.schema(feed)
        chosen = {
            **self._chosen(types),
            **{name: types[name] for name in (CHANGE_TYPE, COMMIT_VERSION)},
        }
        filters = self._typed(types)
        return Batches(arrow.to_schema(chosen), lambda: _kept(feed, chosen, filters))

    def _chosen(self, types: Schema) -> Schema:
        for name in (*(self._columns or ()), *(self._filters.columns if self._filters else ())):
            if name not in types:
                message = f"{self.binding} has no column '{name}'. It has {quoted(types)}."
                raise fault(Code.MISSING_COLUMN, message, did_you_mean(name, types))
        return {name: types[name] for name in self._columns or types}

    def _typed(self, types: Schema) -> Dnf | None:
        return self._filters.typed(types) if self._filters else None


def _kept(
    batches: Iterable[pa.RecordBatch], chosen: Schema, filters: Dnf | None
) -> Iterator[pa.RecordBatch]:
    keep = filters.expression() if filters else None
    for batch in batches:
        rows = pa.table(batch) if keep is None else pa.table(batch).filter(keep)
        yield from rows.select(list(chosen)).to_batches()

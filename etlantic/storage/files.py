"""One local file. A write builds a draft beside it, and a rename puts that in its place."""

from __future__ import annotations

import errno
import os
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import ClassVar

import pyarrow as pa
from filelock import FileLock

from etlantic.io_policy import DRAFT, drafting
from etlantic.schema import differences
from etlantic.sdk import (
    Code,
    DatasetBinding,
    Engine,
    Frame,
    Receipt,
    Record,
    Schema,
    Storage,
    Target,
    Version,
    WriteIntent,
    WriteMode,
    arrow,
    did_you_mean,
    fault,
    redact,
)
from etlantic.storage import changes
from etlantic.storage.target import LocalTarget


class File(Storage):
    write_modes = frozenset(WriteMode)
    kind: ClassVar[str]

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._given = os.fspath(path)
        if "://" in self._given:
            message = f"{type(self).__name__} takes a local path, not '{redact(self._given)}'."
            raise fault(Code.INVALID_ARGUMENT, message)
        self.path = Path(path).expanduser().absolute()

    @property
    def binding(self) -> DatasetBinding:
        return DatasetBinding(self.kind, self._given)

    def exists(self, engine: Engine) -> bool:
        return self.path.exists()

    def version(self, engine: Engine) -> str | None:
        if not self.path.is_file():
            return None
        facts = self.path.stat()
        return f"{facts.st_size}-{facts.st_mtime_ns}-{facts.st_ino}"

    def read(
        self, engine: Engine, version: Version | None = None, *, schema: Schema | None = None
    ) -> Frame:
        if not self.path.exists():
            beside = os.listdir(self.path.parent) if self.path.parent.is_dir() else ()
            message = f"There is no file {self.path}."
            raise fault(Code.MISSING_SOURCE, message, did_you_mean(self.path.name, beside))
        with self._reading():
            frame = self._frame(engine, schema)
        if version not in (None, self.version(engine)):
            message = f"{self.path} has changed, and a file keeps no earlier content."
            raise fault(Code.VERSION_GONE, message)
        return frame

    def open(self, engine: Engine) -> Target:
        if self.path.is_dir():
            raise fault(Code.UNSUITABLE_TARGET, f"{self.path} is a folder, not a file.")
        # Only an append or a merge reads the file, so a damaged one can still be replaced.
        schema: Schema | None = {} if self.path.exists() else None
        return LocalTarget(partial(self._commit, engine), schema, typed=False)

    @abstractmethod
    def _load(self, schema: Schema | None) -> pa.Table: ...

    @abstractmethod
    def _dump(self, rows: pa.RecordBatchReader, draft: Path, extends: bool) -> int:
        """Write the rows and count them. `extends` says that they include the file's own."""

    def _frame(self, engine: Engine, schema: Schema | None) -> Frame:
        return engine.from_arrow(self._load(schema))

    def _replace(self, engine: Engine, frame: Frame, draft: Path) -> int:
        return self._dump(engine.to_arrow(frame), draft, False)

    def _stored(self, expected: Schema) -> pa.Table:
        """The rows that an append or a merge starts from."""
        return self._load(expected)

    def _commit(self, engine: Engine, frame: Frame, intent: WriteIntent, _: Record) -> Receipt:
        with self._drafting() as draft:
            creates = intent.mode is WriteMode.APPEND and not self.path.exists()
            if creates or intent.mode is WriteMode.REPLACE:
                return Receipt(None, self._replace(engine, frame, draft))
            new = engine.to_arrow(frame).read_all()
            stored = self._checked(new, intent) if self.path.exists() else None
            outcome = changes.apply(stored, new, intent)
            self._dump(outcome.table.to_reader(), draft, stored is not None)
            return Receipt(None, outcome.rows)

    def _checked(self, new: pa.Table, intent: WriteIntent) -> pa.Table:
        expected = {
            n: t for n, t in arrow.from_schema(new.schema).items() if n != intent.delete_when
        }
        with self._reading():
            stored = self._stored(expected)
        found = arrow.from_schema(stored.schema)
        if intent.evolve:
            found, expected = {**expected, **found}, {**found, **expected}
        if mismatches := differences(found, expected):
            raise fault(
                Code.SCHEMA_CHANGED,
                f"Schema mismatch: the rows do not fit {self.binding}: {'; '.join(mismatches)}.",
                "Produce the stored columns and types, or run a full refresh to replace them.",
            )
        return stored

    @contextmanager
    def _drafting(self) -> Iterator[Path]:
        """Writers take turns, so none loses another's rows, and a killed one's draft is reused."""
        path = self.path.resolve()
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f".{path.name}{DRAFT}")
        with FileLock(draft.with_suffix(".lock")), drafting(path, draft):
            try:
                yield draft
            except Exception:
                # Some writers lose the cause on a full disk. One more block brings it out.
                with draft.open("ab") as file:
                    file.write(bytes(4096))
                raise

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError, LookupError, RecursionError) as error:
            message = f"{self.path} cannot be read as {self.kind}: {str(error).rstrip('.')}."
            hint = "Save it as UTF-8." if isinstance(error, UnicodeError) else None
            if isinstance(error, OSError) and error.errno == errno.ENOSPC:
                hint = "Its rows are kept in the temporary folder. Free some, or set TMPDIR."
            raise fault(Code.UNREADABLE_FILE, message, hint) from error

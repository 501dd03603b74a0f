"""What the runtime asks of a compute engine."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, TypeAlias

from etlantic.diagnostics import FailureKind, SourceLocation
from etlantic.schema import Schema
from etlantic.transform.expr import Expr

if TYPE_CHECKING:
    import pyarrow as pa

    from etlantic.transform.compiler import Capabilities, Compiler

Frame: TypeAlias = Any
"""An engine's own table-like value. The runtime never looks inside one."""


@dataclass(frozen=True, slots=True)
class Failure:
    """An exception, classified once by the engine that understands it."""

    message: str
    kind: FailureKind = FailureKind.PERMANENT
    location: SourceLocation | None = None
    refuses_value: bool = False
    """An expression is undefined for some row, as a division by zero is in ANSI mode."""


class JobScope:
    """Marks the engine's jobs as one run's, on any thread, so that they can be cancelled."""

    link: str | None = None
    """What finds these jobs in the engine's own interface, such as a Spark job tag."""

    def enter(self) -> AbstractContextManager[object]:
        return nullcontext()

    def cancel(self) -> None:
        """Stop the running jobs. An engine that cannot do so lets them finish."""


class Engine(ABC):
    name: ClassVar[str]
    operations: ClassVar[frozenset[str]]
    """The `Expr.op` values that this engine translates. The planner refuses any other."""
    longest_chain: ClassVar[int | None] = None
    """How many steps may be nested in one query. The planner caches the rows after so many."""

    @abstractmethod
    def is_frame(self, value: object) -> bool: ...

    def accept(self, frame: Frame, schema: Schema | None = None) -> Frame:
        """A frame that user code made, in the one form that this engine gives to user code.

        `schema` supplies the types that the frame cannot show, as an empty list of rows cannot.
        """
        return frame

    def lend(self, frame: Frame) -> Frame:
        """`frame` for one step, which may change it in place without others seeing that."""
        return frame

    @abstractmethod
    def schema(self, frame: Frame) -> Schema:
        """Also raises for a frame that names an unknown column, without computing it."""

    @abstractmethod
    def empty(self, schema: Schema) -> Frame: ...

    @abstractmethod
    def select(self, frame: Frame, columns: Sequence[str]) -> Frame: ...

    @abstractmethod
    def with_columns(self, frame: Frame, columns: Mapping[str, Expr]) -> Frame: ...

    @abstractmethod
    def filter(self, frame: Frame, condition: Expr) -> Frame: ...

    @abstractmethod
    def limit(self, frame: Frame, rows: int) -> Frame: ...

    @abstractmethod
    def union(self, first: Frame, second: Frame) -> Frame:
        """All rows of two frames that have the same columns."""

    @abstractmethod
    def anti_join(self, frame: Frame, other: Frame, on: Sequence[str]) -> Frame:
        """The rows of `frame` with no match in `other`. Null matches null."""

    @abstractmethod
    def aggregate(self, frame: Frame, measures: Mapping[str, Expr]) -> dict[str, Any]:
        """Python values from one pass. A `timestamp` is an aware `datetime`."""

    @abstractmethod
    def is_repeatable(self, frame: Frame) -> bool:
        """Whether a second pass would see the same rows, and run no user code again."""

    @abstractmethod
    def materialize(self, frame: Frame) -> Frame:
        """The same rows, computed once."""

    @abstractmethod
    def to_arrow(self, frame: Frame) -> pa.RecordBatchReader:
        """Compute the rows, in the standard Arrow types of `schema(frame)`."""

    @abstractmethod
    def from_arrow(self, data: pa.Table | pa.RecordBatchReader) -> Frame:
        """A frame that can be computed any number of times, although a reader is read once."""

    def scan(self, read: Callable[[Sequence[str]], pa.RecordBatchReader], schema: Schema) -> Frame:
        """The rows that `read(columns)` streams. A lazy engine asks only for what it needs."""
        return self.from_arrow(read(list(schema)))

    def scan_stored(
        self, read: Callable[[Sequence[str]], pa.RecordBatchReader], schema: Schema
    ) -> Frame:
        """As `scan`, for rows that never change and cost less to read again than to hold."""
        return self.scan(read, schema)

    def scan_parquet(self, path: Path) -> Frame | None:
        """A lazy frame that pushes filters and column choices into the file, if there is one."""
        return None

    def sink_parquet(self, frame: Frame, path: Path) -> bool:
        """Write one new file natively. False leaves that to the storage, through Arrow."""
        return False

    def asserting(
        self, frame: Frame, condition: Expr, column: str
    ) -> tuple[Frame, Callable[[Exception], bool]] | None:
        """A frame whose `column` cannot be computed for a row that breaks `condition`.

        With it comes a test for whether an error may be that refusal. An engine returns None if
        a counting pass costs it no more.
        """
        return None

    @classmethod
    def capabilities(cls, options: Mapping[str, Any]) -> Capabilities | None:
        """What an engine with these options can compile. None if it has no portable compiler."""
        return None

    def compiler(self) -> Compiler[Any]:
        """A compiler for one portable step. Called only if there are `capabilities`."""
        raise NotImplementedError

    def classify(self, error: BaseException) -> Failure:
        transient = isinstance(error, ConnectionError | TimeoutError)
        kind = FailureKind.TRANSIENT if transient else FailureKind.PERMANENT
        return Failure(f"{type(error).__name__}: {error}", kind)

    def jobs(self, run_id: str) -> JobScope:
        """Called once per run, on the caller's thread."""
        return JobScope()

    def close(self) -> None:  # noqa: B027 - most engines hold nothing
        """Give up what the engine itself opened. Called when its run or debug session ends."""

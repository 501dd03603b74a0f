"""What the runtime asks of a store."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TypeAlias

from etlantic.diagnostics import Code, fault
from etlantic.graph import WriteIntent, WriteMode
from etlantic.plan import Cancellation, DatasetBinding
from etlantic.schema import Schema
from etlantic.sdk.engine import Engine, Frame
from etlantic.sdk.record import Record

Version: TypeAlias = int | str
"""A number counts commits. Text only tells one content from another."""

CHANGE_TYPE = "_change_type"
"""In a change feed: `insert`, `delete`, `update_preimage` or `update_postimage`."""
COMMIT_VERSION = "_commit_version"


@dataclass(frozen=True, slots=True)
class Receipt:
    version: int | None
    rows: int
    """For a merge, those inserted, updated or deleted."""


class Target(ABC):
    """A store as it was when opened, and one write on top of that."""

    schema: Schema | None = None
    """None if nothing is stored yet."""
    typed: bool = True
    """False if the store keeps only column names. It then checks an append's columns itself."""
    records: Sequence[Record] = ()
    """Recent records, newest first."""
    retained: int = 0
    """How many of the newest records still have all their rows in the store."""
    undisturbed: bool = False
    """Whether the newest record accounts for the data: nobody else has changed it."""
    cancellation = Cancellation()
    """The run's, during `write`. A long write should end early, with nothing committed."""

    def prefetch(self) -> None:  # noqa: B027 - most stores have nothing to load
        """Load what the next read or overwrite will need. Called while other work goes on."""

    @abstractmethod
    def write(self, frame: Frame, intent: WriteIntent, record: Record) -> None:
        """Commit rows and record together or not at all, and only if no rival has since."""

    @abstractmethod
    def confirm(self, record: Record) -> Receipt | None:
        """Look up the commit of `record`. Called whether `write` returned or raised."""


class Storage(ABC):
    """One asset. Making one does no I/O."""

    write_modes: frozenset[WriteMode] = frozenset()
    keeps_state: bool = False
    """Whether a record is committed atomically with the rows."""
    atomic: bool = True
    """Whether a failed write leaves no trace, so that trying again is safe."""
    keeps_versions: bool = False
    """Whether `read` can still give a version after later writes."""
    has_change_feed: bool = False

    @property
    @abstractmethod
    def binding(self) -> DatasetBinding: ...

    @abstractmethod
    def exists(self, engine: Engine) -> bool: ...

    @abstractmethod
    def read(
        self, engine: Engine, version: Version | None = None, *, schema: Schema | None = None
    ) -> Frame:
        """The rows at `version`, or an error if those are gone. None means the newest.

        A store that keeps no types, such as CSV, reads each column of `schema` as that type.
        """

    def version(self, engine: Engine) -> Version | None:
        """A token for the present content. None if there is no content, or no way to tell."""
        return None

    def changes(self, engine: Engine, after: int, upto: int) -> Frame:
        """The rows that the versions in (after, upto] changed.

        They have two more columns, `CHANGE_TYPE` and `COMMIT_VERSION`.
        """
        raise fault(Code.NO_CHANGE_FEED, f"{self.binding} has no change feed.")

    def appended(self, engine: Engine, after: int, upto: int) -> Frame | None:
        """The rows that those versions added, if the store can tell that they did nothing else."""
        return None

    def identity(self, engine: Engine) -> str | None:
        """Differs for a store that was made anew in the same place, and counts versions anew."""
        return None

    def release(self) -> None:  # noqa: B027 - most stores hold nothing
        """Close idle connections. Called when a run ends; the store may be used again."""

    def open(self, engine: Engine) -> Target:
        raise fault(Code.UNSUPPORTED_WRITE, f"{self.binding} cannot be written.")


class Staging(ABC):
    """A place to fix rows for the length of a run, for an engine that cannot hold them."""

    @abstractmethod
    def hold(self, engine: Engine, frame: Frame) -> AbstractContextManager[Frame]: ...


class Given(Storage):
    """A frame that the caller passes in. `absent` says what to do when there is none."""

    def __init__(self, name: str, frame: Frame | None, absent: str | None = None) -> None:
        self._name = name
        self._frame = frame
        self._absent = absent

    @property
    def binding(self) -> DatasetBinding:
        return DatasetBinding("frame", self._name)

    def exists(self, engine: Engine) -> bool:
        return self._frame is not None

    def read(
        self, engine: Engine, version: Version | None = None, *, schema: Schema | None = None
    ) -> Frame:
        if self._frame is None:
            raise fault(Code.MISSING_SOURCE, f"No data was given for '{self._name}'.", self._absent)
        return self._frame

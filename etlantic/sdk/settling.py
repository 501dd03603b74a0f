"""A source in which a row may appear below the highest watermark seen so far."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass

from etlantic.diagnostics import Diagnostic
from etlantic.graph import IncrementalStrategy
from etlantic.sdk.engine import Engine, Frame
from etlantic.sdk.record import WatermarkState
from etlantic.sdk.storage import Storage


@dataclass(frozen=True)
class Slice:
    frame: Frame
    rows: int
    state: WatermarkState
    """To commit with the rows."""
    notes: tuple[Diagnostic, ...] = ()


class Settling(Storage):
    """Only the source can tell up to which value it has settled, so it cuts the increment."""

    @property
    @abstractmethod
    def origin(self) -> str:
        """Identifies the rows on offer. State holds for one origin only."""

    @abstractmethod
    def up_to_horizon(self, column: str) -> Settling:
        """To read whole, less the rows that a later commit could still put others below."""

    @abstractmethod
    def outline(self, engine: Engine) -> Frame:
        """The columns with no rows, for a run that reads only increments."""

    @abstractmethod
    def type_of(self, column: str) -> str: ...

    @abstractmethod
    def settled(
        self,
        engine: Engine,
        strategy: IncrementalStrategy,
        before: WatermarkState | None,
        merges: bool,
    ) -> Slice:
        """The rows from the bound of `before` up to one that no later commit can fall below.

        With `merges`, giving a row twice does no harm.
        """

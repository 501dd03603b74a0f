"""What the parts of one run share."""

from __future__ import annotations

import threading
import uuid
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from typing import Generic, TypeVar

from etlantic.diagnostics import Code, ETLanticError
from etlantic.graph import Graph, OutputRef
from etlantic.plan import PipelinePlan, RunIntent
from etlantic.results import ArtifactKey, ArtifactRef
from etlantic.runtime.journal import Journal
from etlantic.sdk import Frame, Profile, Record

T = TypeVar("T")


class Unavailable(ETLanticError):
    """A node's output was asked for, and that node did not succeed."""

    def __init__(self, node: str) -> None:
        super().__init__(f"'{node}' did not succeed, so its output is not available.")
        self.node = node


class Once(Generic[T]):
    """A value made on first use, by one thread."""

    def __init__(self, make: Callable[[], T]) -> None:
        self._make = make
        self._made: list[T] = []
        self._lock = threading.Lock()

    def __call__(self) -> T:
        with self._lock:
            if not self._made:
                self._made.append(self._make())
            return self._made[0]


class RunContext:
    def __init__(
        self,
        plan: PipelinePlan,
        graph: Graph,
        profile: Profile,
        wait_for: Callable[[Iterable[str]], None],
    ) -> None:
        self.id = str(uuid.uuid4())
        self.plan = plan
        self.graph = graph
        self.profile = profile
        self.wait_for = wait_for
        self.engine = profile.start_engine()
        self.journal = Journal(plan, graph, self.id, profile.consumers)
        self.left_out: dict[str, tuple[str, ...]] = {}
        """For each gate, the columns that it did not pass on."""
        self.absent_sources: set[str] = set()
        self._outputs: dict[OutputRef, Once[Frame]] = {}
        self._holds: list[AbstractContextManager[Frame]] = []

    def provide(self, ref: OutputRef, make: Callable[[], Frame]) -> ArtifactRef:
        """Offer an output. It is only built if a consumer asks for it."""
        self._outputs[ref] = Once(make)
        key = ArtifactKey(self.plan.pipeline, self.id, ref.node, ref.port)
        return ArtifactRef(key, self.engine.name)

    def output(self, ref: OutputRef) -> Frame:
        if ref.node in self.journal.root_causes or ref not in self._outputs:
            raise Unavailable(ref.node)
        return self._outputs[ref]()

    def stable(self, frame: Frame) -> Frame:
        """`frame`, fixed first if two passes over it could see different rows."""
        if self.plan.intent is RunIntent.VALIDATE and self.profile.staging:
            return frame  # Validation creates nothing, not even for a moment.
        return frame if self.engine.is_repeatable(frame) else self.hold(frame)

    def hold(self, frame: Frame) -> Frame:
        """The rows of `frame`, computed once and kept until the run ends."""
        if self.profile.staging is None:
            return self.engine.materialize(frame)
        hold = self.profile.staging.hold(self.engine, frame)
        held = hold.__enter__()
        self._holds.append(hold)
        return held

    def release(self) -> None:
        while self._holds:
            try:
                self._holds.pop().__exit__(None, None, None)
            except Exception as error:  # noqa: BLE001 - reported in the result
                message = f"Staged rows could not be removed: {self.engine.classify(error).message}"
                self.journal.note_run(Code.CLEANUP_FAILED, message, error)

    def new_record(self, sink: str) -> Record:
        started = self.journal.started_at
        return Record(attempt=uuid.uuid4().hex, run_id=self.id, run_started_at=started, sink=sink)

"""What the parts of one run share."""

from __future__ import annotations

import copy
import uuid
from collections.abc import Callable, Iterable

from etlantic.diagnostics import Code, ETLanticError, fault
from etlantic.graph import Graph, OutputRef, Sink
from etlantic.plan import Cancellation, PipelinePlan
from etlantic.results import ArtifactKey, ArtifactRef
from etlantic.runtime.journal import Journal
from etlantic.runtime.workspace import Once, Workspace
from etlantic.sdk import Engine, Frame, Profile, Record, Version


class Unavailable(ETLanticError):
    """A node's output was asked for, and that node did not succeed."""

    def __init__(self, node: str) -> None:
        super().__init__(f"'{node}' did not succeed, so its output is not available.")
        self.node = node


class RunContext:
    engine: Engine
    """Set on the views that `on` gives."""

    def __init__(
        self,
        plan: PipelinePlan,
        graph: Graph,
        profile: Profile,
        workspace: Workspace,
        wait_for: Callable[[Iterable[str]], None],
    ) -> None:
        share = workspace.share
        self.id = share.run_id if share else str(uuid.uuid4())
        self.plan = plan
        self.graph = graph
        self.profile = profile
        self.workspace = workspace
        self.wait_for = wait_for
        self.cancellation = Cancellation()
        self.journal = Journal(plan, graph, self.id)
        if share:
            self.journal.started_at = share.started_at
            self.journal.root_causes |= share.failures
        self.left_out: dict[str, tuple[str, ...]] = {}
        """For each gate, the columns that it did not pass on."""
        self.absent_sources: set[str] = set()
        self.versions: dict[str, Version | None] = {}
        """Of the sources whose version was noted."""
        self._views: dict[str, RunContext] = {}

    def on(self, node: str) -> RunContext:
        """The same run, with `engine` set to the one that this node runs on."""
        name = self.plan[node].engine
        if name not in self._views:
            view = copy.copy(self)
            view.engine = self.workspace.engine(name)
            self._views[name] = view
        return self._views[name]

    def provide(self, ref: OutputRef, make: Callable[[], Frame]) -> ArtifactRef:
        """Offer an output. It is only built if a consumer asks for it."""
        self.workspace.outputs[ref] = Once(make)
        return self.artifact(ref)

    def artifact(self, ref: OutputRef) -> ArtifactRef:
        key = ArtifactKey(self.plan.pipeline, self.id, ref.node, ref.port, self.plan.scope)
        return ArtifactRef(key, self.plan[ref.node].engine)

    def output(self, ref: OutputRef) -> Frame:
        if ref.node in self.journal.root_causes:
            raise Unavailable(ref.node)
        if ref not in self.workspace.outputs:
            message = f"'{ref.node}' is not part of this run, and no result of it is at hand."
            raise fault(Code.MISSING_INPUT, message, "Select it too.")
        return self.workspace.outputs[ref]()

    def stable(self, frame: Frame) -> Frame:
        """`frame`, fixed first if two passes over it could see different rows."""
        if self.profile.staging and not self.plan.writes:
            return frame  # Such a run creates nothing, not even for a moment.
        return frame if self.engine.is_repeatable(frame) else self.hold(frame)

    def hold(self, frame: Frame) -> Frame:
        """The rows of `frame`, computed once and kept until the run ends."""
        staging = self.profile.staging
        if staging and self.plan.writes and self.engine.name == self.profile.engine:
            return self.workspace.enter(staging.hold(self.engine, frame))
        return self.engine.materialize(frame)

    def new_record(self, sink: str) -> Record:
        started = self.journal.started_at
        assets = dict.fromkeys(node.asset for node in self.graph.nodes if isinstance(node, Sink))
        return Record(
            attempt=uuid.uuid4().hex,
            run_id=self.id,
            run_started_at=started,
            sink=sink,
            assets=tuple(assets),
        )

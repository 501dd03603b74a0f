"""One write, and the look-up that says what became of it."""

from __future__ import annotations

from etlantic.diagnostics import Code, FailureKind, fault, warning
from etlantic.graph import WriteIntent, WriteMode
from etlantic.results import MaterializationResult
from etlantic.runtime.context import RunContext
from etlantic.schema import Schema, differences
from etlantic.sdk import Frame, Record, Storage, Target


class Commit:
    """Neither a return nor an error proves the outcome: a store may silently skip a write that a
    rival has beaten, and an error may follow a good commit. Only the store's history does."""

    def __init__(
        self, run: RunContext, node: str, storage: Storage, target: Target, intent: WriteIntent
    ) -> None:
        self._run = run
        self._node = node
        self._storage = storage
        self._target = target
        self.intent = intent
        self.record: Record | None = None
        self.error: Exception | None = None

    def check(self, schema: Schema) -> None:
        """Refuse an append that the store would pad with nulls or silently convert."""
        stored = self._target.schema
        if stored is None or not self._target.typed or self.intent.mode is WriteMode.REPLACE:
            return
        schema = {name: type_ for name, type_ in schema.items() if name != self.intent.delete_when}
        # An untyped null column holds nothing, so a store may have left it out.
        schema = {n: type_ for n, type_ in schema.items() if type_ != "void" or n in stored}
        if self.intent.evolve:
            stored = {name: type_ for name, type_ in stored.items() if name in schema}
            schema = {name: schema[name] for name in stored}
        if changes := differences(stored, schema):
            raise fault(
                Code.SCHEMA_CHANGED,
                f"Schema mismatch: the rows do not fit {self._storage.binding}: "
                f"{'; '.join(changes)}.",
                "Produce the stored columns and types, or run a full refresh to replace them.",
            )

    def send(self, frame: Frame, record: Record) -> None:
        self.record, self.error = record, None
        self._target.cancellation = self._run.cancellation
        try:
            self._target.write(frame, self.intent, record)
        except Exception as error:  # noqa: BLE001 - confirm() raises it, or reports it
            self.error = error

    def confirm(self, quietly: bool = False) -> MaterializationResult:
        binding, mode = self._storage.binding, self.intent.mode
        if self.record is None:
            return MaterializationResult(binding, mode, 0, None)
        try:
            receipt = self._target.confirm(self.record)
        except Exception as error:
            causes = (
                self._run.engine.classify(each).message for each in (self.error, error) if each
            )
            raise fault(
                Code.OUTCOME_UNKNOWN,
                f"Could not tell whether the write to {binding} landed: {' Then: '.join(causes)}",
                "Run again: the commit either landed whole or not at all.",
                FailureKind.UNKNOWN_OUTCOME,
            ) from error
        if receipt is None:
            raise self.error or fault(
                Code.CONCURRENT_RUN,
                f"Another run wrote to {binding} first, so this run wrote nothing there.",
                "Run again to take whatever that run did not.",
                FailureKind.TRANSIENT,
            )
        if self.error is not None and not quietly:
            cause = self._run.engine.classify(self.error).message
            message = f"The write to {binding} landed, although it raised: {cause}"
            self._run.journal.note(self._node, warning(Code.ERROR_AFTER_COMMIT, message))
        return MaterializationResult(binding, mode, receipt.rows, receipt.version)

"""Steps as queries in the database of a SQLAlchemy session."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import wraps
from typing import Any

from etlantic import Rule
from etlantic.backends.sql import SqlEngine, SqlFrame, SqlStaging, SqlTable
from etlantic.sdk import Frame, Storage, expr
from sparkforge_compat import transforms
from sparkforge_compat.backend import Backend
from sparkforge_compat.steps import (
    AnyStep,
    BronzeStep,
    ColumnRules,
    SilverStep,
    TableStep,
    Transform,
)


class SqlBackend(Backend):
    """Serves one run of `steps` over `sources`."""

    engine = "sql"
    rules_name_columns = False

    def __init__(self, session: Any, steps: Sequence[AnyStep], sources: Mapping[str, Any]) -> None:
        self.session = session
        self.sql = SqlEngine(session)
        self.input_rows: dict[str, int] = {}
        """For each gold step, the rows of the silver tables that it was given."""
        self._steps = {step.name: step for step in steps if not isinstance(step, BronzeStep)}
        self._sources = sources
        self._returned: dict[str, Any] = {}

    def settings(self, schema: str) -> Mapping[str, Any]:
        return {
            "engine_options": {"connection": self.session},
            "staging": SqlStaging(schema),
            "concurrency": 1,  # A session belongs to the thread that made it.
        }

    def is_frame(self, value: object) -> bool:
        return self.sql.is_frame(value)

    def reads_any(self, frame: Frame, tables: Iterable[Storage]) -> bool:
        text = self.sql.text(frame)
        names = (table.binding.location.rpartition(".")[2] for table in tables)
        return any(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text) for name in names)

    def table(self, name: str, step: TableStep | None = None) -> SqlTable:
        """As in SparkForge, rows go to the model's table, whatever `table_name` says."""
        return SqlTable(name if step is None else step.model_class)

    def rules(self, step: AnyStep) -> tuple[Rule, ...]:
        found: dict[str, Rule] = {}
        for key, rule in listed(step.rules):
            label = f"{key}: {self.sql.expression_text(rule)}"
            label += f" #{len(found) + 1}" * (label in found)
            found[label] = Rule(label, expr.native(rule))
        return tuple(found.values())

    def implementation(self, step: TableStep, transform: Transform) -> Callable[..., Frame]:
        @wraps(transform, assigned=("__module__", "__qualname__"), updated=())
        def call(session: Any, *given: Any) -> Frame:
            if isinstance(step, SilverStep):
                arguments: list[object] = [self.sql.native(given[0]), {}]
            else:
                arguments = [self._silvers(step, given[0])]
            with self._undoing_failure():
                self._returned[step.name] = returned = transform(session, *arguments)
            return returned

        return transforms.as_implementation(call, self.session)

    def prepare(self, step: TableStep) -> Callable[[Frame], Frame]:
        return self.table(step.name, step).fit

    @contextmanager
    def running(self, written: Sequence[str]) -> Iterator[None]:
        with self._undoing_failure():
            self.session.commit()  # A step that fails must not take the caller's own work with it.
        yield

    def count(self, frame: Frame) -> int:
        return int(self.sql.aggregate(frame, {"rows": expr.count()})["rows"])

    def _silvers(self, step: TableStep, frames: Mapping[str, SqlFrame]) -> dict[str, Any]:
        """Each in the form that its own transform returned.

        As in SparkForge, a step that names no silvers gets the bronze sources too.
        """
        declared = self._steps[step.name].source_silvers
        given = {} if declared else dict(self._sources)
        self.input_rows[step.name] = sum(map(self.count, frames.values()))
        for name, frame in frames.items():
            returned = self._returned.get(name)
            given[name] = (
                self.sql.native(frame, like=returned)
                if hasattr(type(returned), "to_sqlalchemy")
                else self.session.query(self._steps[name].model_class)
            )
        return given

    @contextmanager
    def _undoing_failure(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self.session.rollback()
            raise


def listed(rules: ColumnRules) -> Iterator[tuple[str, Any]]:
    for key, entries in rules.items():
        yield from ((key, r) for r in (entries if isinstance(entries, list | tuple) else [entries]))

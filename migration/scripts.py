"""Run a script or notebook as Databricks would, and gather the reports of its pipelines."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

from etlantic.sdk import Code, fault
from migration.dbutils import NotebookExit, Widgets, make_dbutils
from migration.hosting import entries, hosted
from migration.loading import Action, Script, find_notebook, load_script
from migration.sql_cells import statements
from migration.summary import display
from migration.tracebacks import user_traceback
from sparkforge_compat import PipelineReport, watch

__all__ = ["Outcome", "Script", "load_script", "run_script"]


@dataclass
class Outcome:
    reports: list[PipelineReport] = field(default_factory=list)
    error: str | None = None
    """Why the script did not reach its end, with the user's part of the traceback."""
    exit_value: str | None = None
    """What it passed to `dbutils.notebook.exit`."""
    unread_params: list[str] = field(default_factory=list)

    @property
    def success(self) -> bool:
        return self.error is None and all(report.success for report in self.reports)


def run_script(
    script: Script,
    spark: Any,
    *,
    params: Mapping[str, str] | None = None,
    args: Sequence[str] = (),
) -> Outcome:
    """Never raises the script's own errors. The caller chooses its `pipeline_builder`."""
    outcome = Outcome()
    notebook = _Notebook(script, spark, params or {})
    with hosted(spark), watch(on_report=outcome.reports.append), _as_program(script, args):
        try:
            outcome.exit_value = notebook.run()
        except SystemExit as stop:
            if stop.code not in (None, 0):
                outcome.error = f"The script exited with {stop.code!r}."
        except KeyboardInterrupt:
            outcome.error = "Interrupted."
        except Exception as error:  # noqa: BLE001 - any error of the script's is its outcome
            outcome.error = user_traceback(error)
    outcome.unread_params = notebook.widgets.unread
    return outcome


@contextmanager
def _as_program(script: Script, args: Sequence[str]) -> Iterator[None]:
    argv, path = [str(script.path), *args], [str(script.path.parent), *sys.path]
    with entries(vars(sys), argv=argv, path=path):
        yield


class _Notebook:
    def __init__(self, script: Script, spark: Any, params: Mapping[str, str]) -> None:
        self.widgets = Widgets(params)
        self._script = script
        self._spark = spark
        self._module = ModuleType("__main__")
        vars(self._module).update(
            __file__=str(script.path),
            spark=spark,
            display=display,
            displayHTML=print,
            dbutils=make_dbutils(self.widgets, self._run_child),
        )

    def run(self) -> str | None:
        # Pickle and dataclasses look a script's classes up in `__main__`.
        with entries(sys.modules, __main__=self._module):
            try:
                for action in self._script.actions:
                    self._perform(action)
            except NotebookExit as stop:
                return str(stop)
        return None

    def _perform(self, action: Action) -> None:
        self.widgets.values.update(action.widgets)
        try:
            if action.code is not None:
                exec(action.code, vars(self._module))
            elif action.cell.kind == "sql":
                self._run_sql(action.cell.source)
        except Exception as error:
            if action.cell.number is not None:
                error.add_note(f"In {action.cell.place}.")
            raise

    def _run_sql(self, source: str) -> None:
        result = None
        for statement in list(statements(source, self.widgets)):
            result = self._spark.sql(statement)
        if result is not None and result.columns:
            vars(self._module)["_sqldf"] = result
            display(result)

    def _run_child(self, name: str, params: Mapping[str, str]) -> str | None:
        if (path := find_notebook(name, self._script.path)) is None:
            raise fault(Code.UNREADABLE_SCRIPT, f"There is no notebook '{name}' to run.")
        script = load_script(path, replace_library=self._script.replace_library)
        return _Notebook(script, self._spark, params).run()

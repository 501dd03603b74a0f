"""Hold what the trials of one script share: the session, the pinned inputs and the kept rows."""

from __future__ import annotations

import hashlib
import io
import os
import platform
import random
import sys
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout, suppress
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import Any

from delta_plugin import TableName, catalog_of
from etlantic import DiagnosticError
from etlantic.sdk import redact
from migration.sandbox import Refusal, Sandbox
from migration.scripts import load_script, run_script
from migration.tracebacks import user_traceback
from migration.trials.libraries import Library, modules_hidden
from migration.trials.model import Evidence, Trial
from migration.trials.observer import Observer

OURS = Library()


class Bench(ExitStack):
    """Rows kept from a trial last until the bench is closed."""

    def __init__(
        self,
        script: str | os.PathLike[str],
        spark: Any,
        params: Mapping[str, str] | None = None,
        args: Sequence[str] = (),
    ) -> None:
        super().__init__()
        self.path = Path(script).absolute()
        self.spark = spark
        self.params = dict(params or {})
        self.args = list(args)
        self.pins: dict[str, int | None] = {}
        self._shelf: TableName | None = None

    @property
    def script_hash(self) -> str:
        return hashlib.sha256(self.path.read_bytes().replace(b"\r\n", b"\n")).hexdigest()

    def trial(
        self,
        library: Library,
        *,
        runs: bool,
        adjust: Callable[[Any], None] | None = None,
        then: Callable[[Evidence], None] | None = None,
    ) -> Evidence:
        """Without `runs`, the script goes on as if each of its runs had done nothing.

        `adjust` gets each pipeline before it runs. `then` is called while the guards are still up.
        """
        box = Sandbox(self.spark, self.pins, *library.packages)
        with library.importable(self.spark), self._afresh(box):
            evidence = Evidence(self._started(library))
            trial = evidence.trial
            observer = Observer(evidence, library, box, self._keep if runs else None, adjust)
            try:
                script = library.prepared(load_script(self.path))
                # The refusal is kept by the sandbox, in case the script or a worker caught it.
                with box.guarding(), observer.observing(), suppress(Refusal):
                    for action in script.actions:
                        box.screen(action.code)
                        box.files_run.add(str(action.cell.path))
                    outcome = run_script(script, self.spark, params=self.params, args=self.args)
                    trial.error = outcome.error and outcome.error.replace(box.shadows.prefix, "")
                    observer.build_the_rest()
                    if then and not box.refusal:
                        then(evidence)
            except SyntaxError as error:
                trial.error = user_traceback(error)
            except (DiagnosticError, ValueError) as error:
                trial.error = trial.error or redact(str(error))
        if trial.error == "Interrupted.":
            raise KeyboardInterrupt
        trial.refusal, trial.own_writes = box.refusal, list(box.own_writes)
        trial.pins, trial.unpinned = dict(self.pins), sorted(map(redact, box.unpinned))
        trial.code_hashes = {self.path.name: trial.script_hash} | {
            os.path.relpath(file, self.path.parent): digest
            for file, digest in box.code_hashes().items()
            if Path(file) != self.path
        }
        return evidence

    def _started(self, library: Library) -> Trial:
        pyspark = import_module("pyspark").__version__
        if library.is_ours:
            name, number = "sparkforge-etlantic", version("sparkforge-etlantic")
        else:
            name, number = "SparkForge", import_module("pipeline_builder").__version__
        state = vars(self.spark)
        kind = "classic" if "_jsparkSession" in state else "connect"
        engine = "embedded" if "delta_catalog" in state else kind
        versions = {name: number, "PySpark": f"{pyspark} ({engine})"}
        return Trial(
            versions=versions | {"Python": platform.python_version()},
            dialect=f"{kind} {pyspark}",
            script_hash=self.script_hash,
        )

    @contextmanager
    def _afresh(self, box: Sandbox) -> Iterator[None]:
        """Each trial imports the user's modules anew, and draws the same random numbers."""
        folder, before = os.path.join(self.path.parent, ""), set(sys.modules)

        def is_users(name: str, file: str) -> bool:
            near = file.startswith(folder) or name not in before
            return bool(file) and near and name != "__main__" and not box.libraries.hold(file)

        state = random.getstate()
        random.seed(0)
        try:
            with modules_hidden(is_users), redirect_stdout(_Discard()), redirect_stderr(_Discard()):
                yield
        finally:
            random.setstate(state)
            if "_jsparkSession" in vars(self.spark):
                self.spark.catalog.clearCache()  # SparkForge leaves its frames cached.

    def _keep(self, frame: Any) -> Any:
        if self._shelf is None:
            self._shelf = TableName((f"parity_{uuid.uuid4().hex[:8]}",))
            drop = f"DROP SCHEMA IF EXISTS {self._shelf.sql} CASCADE"
            self.callback(lambda: self.spark.sql(drop))
        return self.enter_context(catalog_of(self.spark).hold(self._shelf, frame))


class _Discard(io.StringIO):
    """A script's own output would repeat for each trial, and may show rows."""

    def write(self, text: str) -> int:
        return len(text)

"""The guards, put up together around one run of a script."""

from __future__ import annotations

import hashlib
import tempfile
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import CodeType
from typing import Any, NoReturn

from migration.sandbox.files import FileGuard
from migration.sandbox.patching import Libraries, Patches, Refusal, callers
from migration.sandbox.screening import Screen
from migration.sandbox.session import SessionGuard
from migration.sandbox.shadows import Pins, Shadows, temporary_views


class Sandbox:
    """Within `with sandbox.guarding():`, tables are written in shadow schemas and files in a
    scratch folder. Both are gone afterwards."""

    def __init__(self, spark: Any, pins: Pins, *libraries: Path) -> None:
        self.spark = spark
        self.shadows = Shadows(spark, f"parity_{uuid.uuid4().hex[:8]}_", pins)
        self.own_writes: dict[str, None] = {}
        """What the user's code wrote by itself, in order."""
        self.unpinned: set[str] = set()
        self.refusal: str | None = None
        self.libraries = Libraries(*libraries)
        self._screen = Screen()
        self.files_run: set[str] = set()
        self._stack = ExitStack()
        self.patches = Patches(self._stack)

    @contextmanager
    def guarding(self) -> Iterator[None]:
        with ExitStack() as tidy:
            scratch = tidy.enter_context(tempfile.TemporaryDirectory(prefix="sparkforge-"))
            tidy.callback(self.shadows.close)
            tidy.callback(self._drop_views, temporary_views(self.spark))
            self.files = FileGuard(self, Path(scratch))
            with self._stack:
                with self.patches.lifted():
                    SessionGuard(self).install()
                    self.files.install()
                yield

    def on_exit(self, undo: Callable[..., object], *args: object) -> None:
        def lifted() -> None:
            with self.patches.lifted():
                undo(*args)

        self._stack.callback(lifted)

    def screen(self, code: object) -> None:
        if isinstance(code, CodeType) and not self.libraries.hold(code.co_filename):
            self.files_run.add(code.co_filename)
            if found := self._screen.objection(code):
                self.refuse(found[0], _at(code.co_filename, found[1]))

    def refuse(self, action: str, where: str | None = None) -> NoReturn:
        self.refusal = self.refusal or f"It {action}{where or self._users_line(nearest=False)}."
        raise Refusal(self.refusal)

    def note_write(self, what: str, fate: str) -> None:
        """A library's redirected writes are its job. Any other write is worth telling."""
        where = self._users_line(nearest=fate == "redirected")
        if where or fate == "blocked":
            self.own_writes[f"{what}{where}: {fate}"] = None

    def code_hashes(self) -> dict[str, str]:
        """Of the user's files that ran."""
        files = sorted(Path(name) for name in self.files_run if Path(name).is_file())
        return {str(file): hashlib.sha256(file.read_bytes()).hexdigest() for file in files}

    def _users_line(self, nearest: bool) -> str:
        for frame in callers():
            if not self.libraries.hold(frame.f_code.co_filename):
                return _at(frame.f_code.co_filename, frame.f_lineno)
            if nearest and not frame.f_globals.get("__name__", "").startswith(_GO_BETWEENS):
                break
        return ""

    def _drop_views(self, before: set[str]) -> None:
        for name in temporary_views(self.spark) - before:
            self.spark.catalog.dropTempView(name)


_GO_BETWEENS = ("pyspark", "pandas", "migration.notebook", "migration.scripts")


def _at(filename: str, line: int) -> str:
    return f" ({Path(filename).name}, line {line})"

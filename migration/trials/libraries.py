"""Lend SparkForge's import names to one library at a time."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module, invalidate_caches
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from etlantic.sdk import Code, fault
from migration.hosting import entries
from migration.loading import Script
from sparkforge_compat import import_names, notebook
from sparkforge_compat.engine_config import get_engine
from sparkforge_compat.modules import MODULES

_PACKAGES = (*import_names.PACKAGES, "abstracts", "interfaces", "sql_pipeline_builder")
_DEFINE = compile(
    f"__import__('importlib').import_module('{__name__}').define_legacy(globals())",
    "<library>",
    "exec",
)


@dataclass(frozen=True)
class Library:
    """The real SparkForge, in `folder`; or without a folder, ours."""

    folder: Path | None = None

    @classmethod
    def legacy(cls, folder: str | os.PathLike[str] | None = None) -> Library:
        """From SparkForge's `src` folder or its parent; by default, the installed one."""
        if folder is None:
            with _names(preferred=False):
                spec = find_spec("pipeline_builder")
        else:
            root = Path(folder).absolute()
            spec = PathFinder.find_spec("pipeline_builder", [str(root), str(root / "src")])
        if spec is None or not (spec.origin or "").endswith("__init__.py"):
            raise fault(
                Code.NO_LEGACY,
                f"SparkForge is not {f'in {folder}' if folder else 'installed here'}.",
                "Give its src folder with --legacy, or its Python with --legacy-python.",
            )
        return cls(Path(spec.origin or "").parents[1])

    @property
    def is_ours(self) -> bool:
        return self.folder is None

    @property
    def packages(self) -> list[Path]:
        return [self.folder / name for name in _PACKAGES] if self.folder else []

    @contextmanager
    def importable(self, spark: Any) -> Iterator[None]:
        path = [*sys.path] if self.folder is None else [str(self.folder), *sys.path]
        with _names(preferred=self.is_ours), entries(vars(sys), path=path):
            config: Any = import_module("pipeline_builder.engine_config")
            if not self.is_ours and not type(spark).__module__.startswith("pyspark."):
                # SparkForge knows a session by its module's name, so it must be told this one's.
                explicit = partial(config.configure_engine, **vars(get_engine()))
                config.configure_engine = lambda **given: explicit()
            config.configure_engine(spark=spark)
            yield

    def prepared(self, script: Script) -> Script:
        """A `%run` of the pasted library gives this library's names."""
        if self.is_ours:
            return script
        actions = (
            replace(each, code=_DEFINE)
            if each.code and each.code.co_filename == "<library>"
            else each
            for each in script.actions
        )
        return replace(script, actions=tuple(actions))


def define_legacy(namespace: dict[str, Any]) -> None:
    """Add the pasted library's names, with SparkForge's classes and functions in place of ours."""
    names: dict[str, Any] = {}
    with _names(preferred=True):
        notebook.define(names)
    for name, value in names.items():
        if str(getattr(value, "__module__", "")).startswith("sparkforge_compat"):
            homes = (import_module(home) for home in MODULES if name in MODULES[home])
            value = next((getattr(m, name) for m in homes if hasattr(m, name)), value)
        namespace.setdefault(name, value)


@contextmanager
def _names(preferred: bool) -> Iterator[None]:
    with (
        modules_hidden(lambda name, _: name.partition(".")[0] in _PACKAGES),
        entries(vars(import_names._FINDER), preferred=preferred),
    ):
        invalidate_caches()
        yield


@contextmanager
def modules_hidden(chosen: Callable[[str, str], bool]) -> Iterator[None]:
    """Modules that are `chosen` by name and file are imported afresh, for this block only."""

    def take() -> dict[str, Any]:
        files = {
            n: getattr(m, "__dict__", {}).get("__file__") for n, m in list(sys.modules.items())
        }
        return {name: sys.modules.pop(name) for name in files if chosen(name, files[name] or "")}

    hidden = take()
    try:
        yield
    finally:
        take()
        sys.modules.update(hidden)

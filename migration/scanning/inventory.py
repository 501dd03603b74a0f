"""Scan each notebook, then relate the pipelines to each other through their tables."""

from __future__ import annotations

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

from etlantic import DiagnosticError
from etlantic.sdk import Code
from migration.loading import LIBRARY_NAME
from migration.notebooks import Cell
from migration.scanning import builders
from migration.scanning.model import (
    Feed,
    Inventory,
    Kind,
    Place,
    ScannedFile,
    ScannedPipeline,
    status_of,
)
from migration.scanning.reader import Reader
from migration.scanning.sources import Notebook, notebooks_under


def scan(folder: str | os.PathLike[str]) -> Inventory:
    """Read every `.py`, `.ipynb` and `.dbc` file under `folder`, or one such file."""
    scanner = _Scanner(Path(os.path.abspath(folder)))
    files = [scanner.read(notebook) for notebook in scanner.notebooks.values()]
    pipelines = scanner.pipelines()
    writers: dict[str, list[str]] = defaultdict(list)
    for pipeline in pipelines:
        for table in pipeline.writes:
            writers[table].append(pipeline.id)
    feeds = [
        Feed(writer, pipeline.id, table)
        for pipeline in pipelines
        for table in pipeline.reads
        for writer in dict.fromkeys(writers.get(table, ()))
        if writer != pipeline.id and "{" not in table
    ]
    for file in files:
        for table in file.writes:
            writers[table].append(f"{file.file} (by itself)")
    shared = {t: found for t, found in sorted(writers.items()) if len(found) > 1 and "{" not in t}
    _conclude(files, pipelines, shared)
    order = _order([pipeline.id for pipeline in pipelines], feeds, shared)
    return Inventory(
        files=files, pipelines=pipelines, feeds=feeds, shared_tables=shared, order=order
    )


class _Scanner:
    def __init__(self, root: Path) -> None:
        self._base = root.parent if root.is_file() else root
        self.notebooks = {notebook.path: notebook for notebook in notebooks_under(root)}
        self._by_stem = {path.with_suffix(""): found for path, found in self.notebooks.items()}
        self._own: list[ScannedPipeline] = []
        self._included: list[ScannedPipeline] = []
        self._label = cache(lambda path: Path(os.path.relpath(path, self._base)).as_posix())
        self._cells = cache(lambda notebook: notebook.cells())

    def read(self, notebook: Notebook) -> ScannedFile:
        name = self._label(notebook.path)
        reader = Reader(self._label, self._include, notebook.path)
        try:
            reader.read(notebook.cells())
            reader.finish()
        except DiagnosticError as error:
            message = error.diagnostics[0].message.replace(str(notebook.path), name)
            reader.find(Kind.UNREADABLE, error.diagnostics[0].code, message)
        except RecursionError:
            reader.gave_up("it is nested too deeply")
        for pipeline in reader.pipelines:
            places = [pipeline.place, *(each.place for each in pipeline.steps)]
            places += [each.place for each in pipeline.findings]
            if not any(place.file == name for place in places):
                self._included.append(pipeline)
            elif pipeline.steps or (pipeline.findings and not reader.pastes_library):
                pipeline.file = name
                pipeline.findings += [f for f in reader.findings if f.kind is not Kind.NOTE]
                self._own.append(pipeline)
                if reader.pastes_library:
                    message = "The library is pasted into this notebook. Import it, or %run it."
                    builders.report(
                        pipeline, Kind.BLOCKER, Code.UNSUPPORTED_USE, message, pipeline.place
                    )
        status = "runs a pipeline" if reader.runs_a_pipeline else "no pipeline"
        findings = [] if reader.pastes_library else reader.findings
        return ScannedFile(
            file=name,
            status="library copy" if reader.pastes_library else status,
            writes=[] if reader.pastes_library else list(dict.fromkeys(reader.writes)),
            findings=findings,
        )

    def pipelines(self) -> list[ScannedPipeline]:
        """A pipeline that another notebook runs also reads what that notebook hands it."""
        by_place: dict[Place, list[ScannedPipeline]] = defaultdict(list)
        for pipeline in self._own:
            by_place[pipeline.place].append(pipeline)
        for seen in self._included:
            for pipeline in by_place.get(seen.place, ()):
                pipeline.reads += seen.reads
        totals, numbers = Counter(pipeline.file for pipeline in self._own), Counter[str]()
        for pipeline in self._own:
            numbers[pipeline.file] += 1
            suffix = f"#{numbers[pipeline.file]}" if totals[pipeline.file] > 1 else ""
            pipeline.id = pipeline.file + suffix
            pipeline.reads = list(dict.fromkeys(pipeline.reads))
            builders.check_order(pipeline)
        return self._own

    def _include(self, name: str, beside: Path) -> tuple[Path, Sequence[Cell]] | None:
        if LIBRARY_NAME.fullmatch(Path(name).name):
            return None
        path = Path(os.path.normpath(beside.parent / name))
        found = self.notebooks.get(path) or self._by_stem.get(path) or self._downloaded(path)
        try:
            return found.path, self._cells(found)
        except DiagnosticError as error:
            raise LookupError(name) from error

    def _downloaded(self, path: Path) -> Notebook:
        """A workspace path, or a name that a browser has numbered, if one notebook fits it."""
        fitting = [
            found
            for stem, found in self._by_stem.items()
            if re.sub(r" \(\d+\)$", "", stem.name) == path.name
        ]
        if len(fitting) != 1:
            raise LookupError(path)
        return fitting[0]


def _conclude(
    files: list[ScannedFile], pipelines: list[ScannedPipeline], shared: Mapping[str, list[str]]
) -> None:
    by_file: dict[str, list[ScannedPipeline]] = defaultdict(list)
    for pipeline in pipelines:
        for step in pipeline.steps:
            if step.writes and step.table and step.table in shared:
                writers = ", ".join(dict.fromkeys(shared[step.table]))
                message = f"{step.table} has more than one writer: {writers}."
                builders.report(pipeline, Kind.NOTE, Code.SHARED_TABLE, message, step.place)
        pipeline.status = status_of(pipeline.findings)
        pipeline.writes = list(dict.fromkeys(pipeline.writes))
        by_file[pipeline.file] += [pipeline]
    for file in files:
        own = [found for pipeline in by_file[file.file] for found in pipeline.findings]
        status = status_of(own + file.findings)
        if by_file[file.file] or status != "ready":
            file.status = status


def _order(ids: list[str], feeds: list[Feed], shared: Mapping[str, list[str]]) -> list[list[str]]:
    """Pipelines that feed each other in a circle, or write one table, form one group."""
    group = {name: name for name in ids}

    def join(names: Sequence[str]) -> None:
        joined = {group[name] for name in names if name in group}
        group.update({name: min(joined) for name in ids if group[name] in joined})

    for writers in shared.values():
        join(writers)
    while True:
        needs: dict[str, set[str]] = {leader: set() for leader in group.values()}
        for feed in feeds:
            needs[group[feed.reader]] |= {group[feed.writer]} - {group[feed.reader]}
        try:
            leaders = list(_waves(needs))
        except CycleError as error:
            join(error.args[1])
            continue
        members = defaultdict(list)
        for name in ids:
            members[group[name]].append(name)
        return [members[leader] for leader in leaders]


def _waves(needs: Mapping[str, set[str]]) -> Iterator[str]:
    sorter = TopologicalSorter(needs)
    sorter.prepare()
    while wave := sorted(sorter.get_ready()):
        yield from wave
        sorter.done(*wave)

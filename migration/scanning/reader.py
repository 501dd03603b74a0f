"""Read one notebook, with those that it `%run`s, for pipelines and the tables around them."""

from __future__ import annotations

import ast
import re
import shlex
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path

from etlantic.sdk import Code, limits
from migration import statements
from migration.notebooks import Cell
from migration.scanning import builders
from migration.scanning.model import Finding, Kind, Place, ScannedPipeline
from migration.scanning.values import Builder, Function, Runner, Unknown, Vague, tables_in, text_of
from migration.scanning.walker import Walker
from migration.statements import Effect
from sparkforge_compat.import_names import PACKAGES
from sparkforge_compat.modules import MODULES

Include = Callable[[str, Path], tuple[Path, Sequence[Cell]] | None]
"""The notebook that a `%run` names from a given one. None for the pasted library."""

_BUILDERS = ("PipelineBuilder", "SqlPipelineBuilder")
_TABLE_WRITES = ("saveAsTable", "insertInto", "writeTo", "mergeInto")
_PATH_WRITES = ("save", "parquet", "csv", "json", "orc", "text", "jdbc")
_OTHER_LANGUAGES = ("scala", "r")
_INSPECTS = ("print", "display", "len", "type", "isinstance", "repr", "str", "vars")
_PASTED = re.compile(
    r"(?m)^(class (PipelineBuilder|LogWriter)\b(?!\((\w+\.)?\2\))|# Module: pipeline_b)"
)


class Reader(Walker):
    def __init__(self, label: Callable[[Path], str], include: Include, path: Path) -> None:
        super().__init__(Place(label(path), None, 1))
        self.pipelines: list[ScannedPipeline] = []
        self.findings: list[Finding] = []
        self.writes: list[str] = []
        self.pastes_library = False
        self.runs_a_pipeline = False
        self._label = label
        self._include = include
        self._chain = [path]
        self._cells_read = 0
        self._widgets: dict[str, object] = {}
        self._reads: list[str] = []
        self._borrowed: dict[str, Builder] = {}

    def read(self, cells: Sequence[Cell]) -> None:
        self._cells_read += len(cells)
        limits.CELLS.check(self._cells_read, f"With what it runs, {self._chain[0]}")
        limits.RUN_DEPTH.check(len(self._chain) - 1, self._chain[0])
        pasted = [i for i, cell in enumerate(cells) if _PASTED.search(cell.source)]
        if any("class PipelineBuilder" in cells[index].source for index in pasted):
            self.pastes_library = True
            cells = cells[pasted[-1] + (len(cells) > 1) :]
        for cell in cells:
            self.place = Place(self._label(cell.path), cell.number, cell.line)
            if cell.kind == "python":
                self._python(cell)
            elif cell.kind == "sql":
                for text in cell.source.split(";"):
                    self._sql(text)
            elif cell.kind == "run":
                self._follow(cell)
            elif cell.kind in _OTHER_LANGUAGES:
                self.gave_up(f"a %{cell.kind} cell may read or write tables")

    def gave_up(self, reason: str) -> None:
        self.find(Kind.UNREADABLE, Code.NOT_STATIC, f"This cannot be read in full: {reason}.")

    def find(self, kind: Kind, code: Code, message: str) -> None:
        if (found := Finding(kind, code.value, message, self.place)) not in self.findings:
            self.findings.append(found)

    def imported(self, module: str, name: str | None) -> object:
        if module.partition(".")[0] in (*PACKAGES, "sparkforge", "abstracts"):
            offered = name in (None, "*", *MODULES.get(module, ())) or f"{module}.{name}" in MODULES
            if module not in MODULES or not offered:
                what = module if module not in MODULES else f"{module}.{name}"
                self.find(Kind.BLOCKER, Code.UNSUPPORTED_USE, f"{what} cannot be imported here.")
        return Unknown(path=f"{module}.{name}")

    def called(
        self, receiver: object, name: str, args: list[object], keywords: dict[str, object]
    ) -> object:
        path = receiver.path if isinstance(receiver, Unknown) else ""
        if name in _BUILDERS or (name in builders.PRESETS and path.endswith(_BUILDERS)):
            return self._new_builder(name, "Sql" in name + path, args, keywords)
        if name in builders.LAYERS and not isinstance(receiver, Builder):
            receiver = self._builder_from_elsewhere(path)
        if isinstance(receiver, Builder):
            return self._on_builder(receiver, name, keywords)
        given = [*args, *keywords.values()]
        if name.startswith("run_") and (
            isinstance(receiver, Runner) or "bronze_sources" in keywords
        ):
            self.runs_a_pipeline = True
            if isinstance(receiver, Runner):
                receiver.pipeline.reads += sorted(tables_in(given))
        if name == "exec" and receiver is None:
            self.gave_up("it runs code through exec()")
        if isinstance(receiver, dict) and name == "update":
            known_keys = all(isinstance(arg, dict) and "**" not in arg for arg in (*args, keywords))
            changed = [key for arg in (*args, keywords) if isinstance(arg, dict) for key in arg]
            receiver.update(dict.fromkeys(changed if known_keys else [*receiver, "**"], Unknown()))
        for value in given:
            if isinstance(value, Builder) and name not in _INSPECTS:
                message = f"The builder is passed to {name}(), which may add steps."
                builders.unreadable(value.pipeline, message, self.place)
        known = self._on_text(receiver, name, args, keywords)
        if known is None and path.endswith("widgets"):
            known = self._on_widget(name, given)
        if known is not None:
            return known
        tables = tables_in([receiver, *given]) | self._on_tables(path, name, given)
        return Unknown(tables, f"{path[-200:]}.{name}" if receiver is not None else f"{name}()")

    def _python(self, cell: Cell) -> None:
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(cell.padded)
            self.run(tree.body)
        except SyntaxError as error:
            self.place = Place(self.place.file, cell.number, error.lineno or cell.line)
            self.find(Kind.BLOCKER, Code.UNREADABLE_SCRIPT, f"This is not Python: {error.msg}.")
        except UnicodeError as error:
            self.find(Kind.BLOCKER, Code.UNREADABLE_SCRIPT, f"This is not text: {error.args[-1]}.")
        except (RecursionError, MemoryError):
            self.gave_up("it is nested too deeply")

    def _follow(self, cell: Cell) -> None:
        try:
            name, *_ = shlex.split(cell.source, comments=True)
            found = self._include(name, cell.path)
        except (LookupError, ValueError):
            self.gave_up(f"the notebook of `%run {cell.source.strip()}` is missing or unreadable")
            return
        if found and found[0] in self._chain:
            self.find(Kind.BLOCKER, Code.UNRUNNABLE_CELL, "%run goes round in a loop.")
        elif found:
            self._chain.append(found[0])
            self.read(found[1])
            self._chain.pop()

    def _new_builder(
        self, name: str, sql: bool, args: list[object], keywords: dict[str, object]
    ) -> Builder:
        schema = keywords.get("schema", args[1] if len(args) > 1 else None)
        builder = self._started(text_of(schema), sql)
        builders.check_call(
            builder, "__init__" if name in _BUILDERS else name, keywords, self.place
        )
        if not isinstance(schema, str):
            message = f"The schema ({text_of(schema)}) is only known when the code runs."
            builders.unreadable(builder.pipeline, message, self.place)
        return builder

    def _builder_from_elsewhere(self, path: str) -> Builder:
        if path not in self._borrowed:
            builder = self._borrowed[path] = self._started("{?}", sql=False)
            message = "Steps are added to a builder that is made elsewhere."
            builders.unreadable(builder.pipeline, message, self.place)
        return self._borrowed[path]

    def _started(self, schema: str, sql: bool) -> Builder:
        pipeline = ScannedPipeline(file=self.place.file, place=self.place, schema=schema)
        self.pipelines.append(pipeline)
        if self.loops:
            builders.unreadable(pipeline, "The pipeline is built in a loop.", self.place)
        return Builder(pipeline, self.loops, sql)

    def _on_builder(self, builder: Builder, method: str, keywords: dict[str, object]) -> object:
        builders.check_call(builder, method, keywords, self.place)
        if method in builders.LAYERS and self.loops > builder.loops:
            builders.unreadable(builder.pipeline, "Steps are built in a loop.", self.place)
        elif method in builders.LAYERS:
            builders.add_step(builder, method, keywords, self.place)
            if isinstance(transform := keywords.get("transform"), Function):
                before = len(self._reads)
                self.apply(transform, [], {})
                builder.pipeline.reads += self._reads[before:]
        if method == "to_pipeline":
            return Runner(builder.pipeline)
        return builder if method.startswith(("add_", "with_")) else Unknown()

    def _on_text(
        self, text: object, name: str, args: list[object], keywords: dict[str, object]
    ) -> object:
        if not isinstance(text, str):
            return None
        if name in ("lower", "upper", "strip") and not args:
            return getattr(text, name)()
        if name == "format" and re.fullmatch(r"([^{}]|\{\w*\})*", text):
            values = iter(args)
            parts = [
                keywords.get(n) if n else next(values, None) for n in re.findall(r"\{(\w*)", text)
            ]
            fill = iter(parts)
            filled = re.sub(r"\{\w*\}", lambda _: text_of(next(fill)), text)
            return filled if all(isinstance(part, str | int) for part in parts) else Vague(filled)
        return None

    def _on_widget(self, method: str, given: list[object]) -> object:
        if not (given and isinstance(name := given[0], str)):
            return None
        if method not in ("get", "getArgument"):
            self._widgets[name] = given[1] if len(given) > 1 else None
        elif value := self._widgets.get(name):
            self.find(Kind.NOTE, Code.NOT_STATIC, f"The widget '{name}' is taken at its default.")
            return value
        return Unknown(path=name)

    def _on_tables(self, path: str, name: str, given: list[object]) -> frozenset[str]:
        """Note what a call reads and writes, and give what it reads."""
        first = given[0] if given else None
        text = text_of(first).replace("`", "").lower()
        if name == "sql" and isinstance(first, str | Vague):
            return self._sql(text_of(first))
        if name == "table" and given:
            self._reads.append(text)
            return frozenset({text})
        if name in _TABLE_WRITES:
            self._wrote(text)
        elif name in _PATH_WRITES and ".write." in f"{path}.":
            self._wrote("a store outside the catalog" if name == "jdbc" else text_of(first))
        return frozenset()

    def _sql(self, text: str) -> frozenset[str]:
        statement = statements.parse(text)
        if statement.target and statement.effect is Effect.DROPS_SCHEMA:
            message = f"The script drops the schema {statement.target.text}."
            self.find(Kind.NOTE, Code.OWN_WRITE, message)
        elif statement.target and statement.effect in (Effect.WRITES_TABLE, Effect.DROPS_TABLE):
            self._wrote(statement.target.text.replace("`", "").lower())
        read = [name.text.replace("`", "").lower() for name in statement.names if name.certain]
        self._reads += read
        return frozenset(read)

    def _wrote(self, target: str) -> None:
        self.writes.append(target)
        self.find(Kind.NOTE, Code.OWN_WRITE, f"The script changes {target} by itself.")

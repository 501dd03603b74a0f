"""Whether, and from where, a transform can be imported."""

from __future__ import annotations

import ast
import sys
from pathlib import Path
from typing import Any

_STARTS_WORK = frozenset({"spark", "dbutils", "display", "SparkSession", "PipelineBuilder"})


def home_of(transform: Any, script: Path) -> str:
    """The module to import `transform` from by its name. Raises `LookupError`, saying why not."""
    name, module = getattr(transform, "__qualname__", None), getattr(transform, "__module__", "")
    if name is None or not name.isidentifier():
        raise LookupError("it is not a function at the top level of a module")
    if module != "__main__":
        if getattr(sys.modules.get(module), name, None) is not transform:
            raise LookupError(f"{module}.{name} is something else")
        return module
    if transform.__code__.co_filename != str(script) or not _is_importable(script):
        raise LookupError("it is defined in a script that does its work when imported")
    return script.stem


def _is_importable(script: Path) -> bool:
    if script.suffix != ".py" or not script.stem.isidentifier():
        return False
    body = ast.parse(script.read_bytes()).body
    definitions = [node for node in body if isinstance(node, ast.FunctionDef | ast.ClassDef)]
    busy = _STARTS_WORK | {node.name for node in definitions}
    return not any(
        isinstance(part, ast.Name) and part.id in busy
        for node in body
        if node not in definitions and not _is_main_guard(node)
        for part in ast.walk(node)
    )


def _is_main_guard(node: ast.stmt) -> bool:
    return isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'"

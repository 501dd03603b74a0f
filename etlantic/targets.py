"""Find the object that `file.py:Name` or `package.module:Name` names."""

from __future__ import annotations

import importlib
import importlib.util
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from etlantic.diagnostics import (
    Code,
    Diagnostic,
    DiagnosticError,
    SourceLocation,
    did_you_mean,
    error_location,
    fault,
    quoted,
    redact,
)


def load_target(target: str, kind: type | None = None) -> Any:
    """Import the module, which runs it. With `kind`, the name may be left out if only one fits."""
    place, name = _parts(target)
    names = vars(_imported(place))
    if name in names and (kind is None or _is_a(names[name], kind)):
        return names[name]
    fitting = [key for key, value in names.items() if kind and _is_a(value, kind)]
    if not name and len(fitting) == 1:
        return names[fitting[0]]
    what = kind.__name__ if kind else "object"
    message = f"{place} has no {what} named '{name}'." if name else f"Name one {what} of {place}."
    hint = did_you_mean(name, fitting) or f"It has {quoted(fitting) or 'none'}."
    raise fault(Code.UNKNOWN_TARGET, message, hint)


def find_target(target: str) -> Any:
    """None if the module has no such name."""
    place, name = _parts(target)
    return vars(_imported(place)).get(name)


def _parts(target: str) -> tuple[str, str]:
    place, colon, name = target.rpartition(":")
    return (place, name) if colon and name.isidentifier() else (target, "")


def is_document(target: str) -> bool:
    return target.lower().endswith((".yaml", ".yml", ".json")) or Path(target).is_dir()


def _is_a(value: object, kind: type) -> bool:
    subclass = isinstance(value, type) and issubclass(value, kind) and value is not kind
    return subclass or isinstance(value, kind)


def _imported(place: str) -> ModuleType:
    is_file = place.endswith(".py")
    if is_file and not Path(place).is_file():
        hint = did_you_mean(place, map(str, Path(place).parent.glob("*.py")))
        raise fault(Code.UNKNOWN_TARGET, f"There is no file {place}.", hint)
    folder = str(Path(place).resolve().parent if is_file else Path.cwd())
    if folder not in sys.path:
        sys.path.insert(0, folder)  # As `python file.py` does, so it can import its neighbours.
    try:
        return _from_file(Path(place).resolve()) if is_file else importlib.import_module(place)
    except DiagnosticError:
        raise
    except Exception as error:
        location = error_location(error)
        if isinstance(error, SyntaxError) and error.filename and error.lineno:
            location = SourceLocation(error.filename, error.lineno)
        message = redact(f"{place} cannot be imported: {type(error).__name__}: {error}")
        raise DiagnosticError(Diagnostic(Code.IMPORT_FAILED, message, location=location)) from error


def _from_file(path: Path) -> ModuleType:
    name = path.stem
    while name in sys.modules:
        if getattr(sys.modules[name], "__file__", None) == str(path):
            return sys.modules[name]
        name += "_"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module

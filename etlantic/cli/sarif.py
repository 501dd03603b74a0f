"""Diagnostics as SARIF 2.1.0, for code scanning tools."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from etlantic.diagnostics import Diagnostic, Severity, SourceLocation

_LEVELS = {Severity.ERROR: "error", Severity.WARNING: "warning", Severity.INFO: "note"}


def sarif(diagnostics: Sequence[Diagnostic]) -> dict[str, Any]:
    codes = sorted({found.code for found in diagnostics})
    rules = [{"id": code.value, "name": code.name.title().replace("_", "")} for code in codes]
    results = [
        {
            "ruleId": found.code.value,
            "ruleIndex": codes.index(found.code),
            "level": _LEVELS[found.severity],
            "message": {"text": _text(found)},
            "locations": [_location(found.location)] if found.location else [],
            "properties": {"phase": found.phase.value},
        }
        for found in diagnostics
    ]
    run = {"tool": {"driver": {"name": "etlantic", "rules": rules}}, "results": results}
    return {"version": "2.1.0", "runs": [run]}


def _text(found: Diagnostic) -> str:
    """SARIF reads brackets as links, and braces as placeholders."""
    special = {"[": "\\[", "]": "\\]", "{": "{{", "}": "}}"}
    return " ".join(filter(None, [found.message, found.hint])).translate(str.maketrans(special))


def _location(location: SourceLocation) -> dict[str, Any]:
    path, here = Path(location.file).resolve(), Path.cwd().resolve()
    uri = quote(path.relative_to(here).as_posix()) if path.is_relative_to(here) else path.as_uri()
    place = {"artifactLocation": {"uri": uri}, "region": {"startLine": location.line}}
    return {"physicalLocation": place}

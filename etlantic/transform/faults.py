"""A value that cannot be computed fails inside an engine, perhaps long after its step returned.

The text that the engine is told to raise therefore says which step and line it belongs to.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from urllib.parse import quote, unquote

from etlantic.diagnostics import Code, Diagnostic, SourceLocation

OVERFLOW = "A result does not fit in 64 bits"
_MARK = re.compile(r"\[\[([^|\]]+)\|([^|\]]*)\|([^|\]]*)\|(\d+)\]\]")


@dataclass(frozen=True, slots=True)
class Faults:
    step: str

    def mark(self, reason: str, location: SourceLocation | None) -> str:
        file, line = (location.file, location.line) if location else ("", 0)
        return f"[[{reason}|{quote(self.step)}|{quote(file)}|{line}]]"


def find_fault(text: str) -> Diagnostic | None:
    """The fault that an engine's error message tells of, if any."""
    if not (found := _MARK.search(text)):
        return None
    reason, step, file, line = found.groups()
    location = SourceLocation(unquote(file), int(line)) if file else None
    return Diagnostic(Code.BAD_VALUE, f"{reason}.", node=unquote(step), location=location)


def without_marks(text: str) -> str:
    """With each mark cut to its reason, for text that must not depend on where the code lies."""
    return _MARK.sub(r"\1", text)

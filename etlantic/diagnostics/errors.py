"""The diagnostic and the exceptions that carry it."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import StrEnum

from etlantic.diagnostics.codes import Code
from etlantic.diagnostics.location import SourceLocation
from etlantic.diagnostics.phases import Phase


class Severity(StrEnum):
    ERROR = "error"
    WARNING = "warning"
    INFO = "info"


class FailureKind(StrEnum):
    """Whether trying again can help. Only a transient failure is known to be safe to retry."""

    PERMANENT = "permanent"
    TRANSIENT = "transient"
    UNKNOWN_OUTCOME = "unknown_outcome"


@dataclass(frozen=True, slots=True)
class Diagnostic:
    code: Code
    message: str
    severity: Severity = Severity.ERROR
    node: str | None = None
    location: SourceLocation | None = None
    hint: str | None = None

    @property
    def phase(self) -> Phase:
        return Phase.of(self.code)

    def __str__(self) -> str:
        parts = [f"{self.code}:", self.message, self.hint, self.location and f"({self.location})"]
        return " ".join(part for part in parts if part)


class ETLanticError(Exception):
    """The root of every error that this project raises."""


class DiagnosticError(ETLanticError):
    """One or more coded faults."""

    def __init__(self, *diagnostics: Diagnostic, kind: FailureKind = FailureKind.PERMANENT) -> None:
        super().__init__(*diagnostics)
        self.diagnostics = diagnostics
        self.kind = kind

    def __str__(self) -> str:
        return "\n".join(map(str, self.diagnostics))


def fault(
    code: Code, message: str, hint: str | None = None, kind: FailureKind = FailureKind.PERMANENT
) -> DiagnosticError:
    """An error to raise. During a run, the runtime adds the node and the user's line."""
    return DiagnosticError(Diagnostic(code, message, hint=hint), kind=kind)


def warning(code: Code, message: str, hint: str | None = None) -> Diagnostic:
    return Diagnostic(code, message, Severity.WARNING, hint=hint)


def did_you_mean(name: str, known: Iterable[str]) -> str | None:
    """A hint that offers the nearest known name, if one is near."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    nearest = difflib.get_close_matches(name.casefold(), by_folded, n=1)
    return f"Did you mean '{by_folded[nearest[0]]}'?" if nearest else None


def type_name(value: object) -> str:
    """With its package, since every engine calls its frames `DataFrame`."""
    package, name = type(value).__module__.partition(".")[0], type(value).__name__
    return name if package in ("builtins", "__main__") else f"{package} {name}"


def expect(option: str, value: object, kind: type, example: str) -> None:
    """Refuse an option that is given, but as another kind of value."""
    if value is not None and not isinstance(value, kind):
        message = f"{option}= takes a value such as {example}, not this {type_name(value)}."
        raise fault(Code.INVALID_ARGUMENT, message)


def quoted(names: Iterable[str]) -> str:
    return ", ".join(f"'{name}'" for name in names)


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import inside the block into an error that names the extra to install."""
    try:
        yield
    except ImportError as error:
        raise fault(
            Code.MISSING_EXTRA,
            f"A required package is missing: {error}.",
            f"Install the '{extra}' extra of sparkforge-etlantic.",
        ) from error

"""A full disk or a closed folder has a code of its own, whichever library met it."""

from __future__ import annotations

import re

from etlantic.diagnostics.codes import Code
from etlantic.diagnostics.errors import Diagnostic

# Every engine and driver passes on the system's own words.
_REFUSALS = {
    Code.DISK_FULL: (
        "No space left on device|Disk quota exceeded|File too large",
        "Free some space and run again. No table or file is half written.",
    ),
    Code.ACCESS_REFUSED: (
        "Permission denied|Read-only file system",
        "Give this user access, or choose another folder, and run again.",
    ),
}
# Elsewhere in quotes, those words are someone's data.
_UNQUOTED = r"""(?:(?<!['"])|(?<=, message: "))"""


def system_refusal(message: str, error: BaseException) -> Diagnostic | None:
    """`message` is the short form of `error`, and may have left the system's words out."""
    for code, (words, hint) in _REFUSALS.items():
        if said := re.search(f"{_UNQUOTED}(?:{words})", f"{message} {error}"):
            message = message if said[0] in message else f"{said[0]}: {message}"
            return Diagnostic(code, " ".join(message.split()), hint=hint)
    return None

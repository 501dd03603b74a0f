"""Remove credentials from text before it is stored or shown."""

import re

MASK = "***"

_URL_PASSWORD = re.compile(r"(://[^/\s:@]*:)[^\s/]*(?=@)")
_KEYED_SECRET = re.compile(
    r"""(?ix)
    ((?:password|passwd|pwd|secret|token|(?:api|access|account|private)[_-]?key|\bsig)["']?\s*[=:]\s*)
    ("[^"]*" | '[^']*' | \{[^}]*\} | [^\s,;&)'"]+)
    """
)


def redact(text: str) -> str:
    """Mask passwords in URLs, and the values of keys such as `password=` and `token:`."""
    return _KEYED_SECRET.sub(rf"\1{MASK}", _URL_PASSWORD.sub(rf"\1{MASK}", text))

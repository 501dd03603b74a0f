"""Remove credentials from text before it is stored or shown."""

import re
from collections.abc import Mapping

MASK = "***"

_KNOWN: set[str] = set()
_SHORTEST_SECRET = 4  # Masking anything shorter would garble ordinary text.
_SECRET_NAME = re.compile(
    r"(?i)passw|pwd|secret|token|credential|(api|access|account|private)[_-]?key|authorization$"
)

_URL_PASSWORD = re.compile(r"(://[^/\s:@]*:)[^\s/]*(?=@)")
_KEYED_SECRET = re.compile(
    r"""(?ix)
    (
        (?: password | passwd | pwd | secret | token | (?:api|access|account|private)[_-]?key
          | \bsig | (?:[?&-]|access)signature
        ) ["']?\s*[=:]\s*
      | authorization ["']?\s*[=:]\s*["']? (?:bearer|basic) \s+
    )
    ("[^"]*" | '[^']*' | \{[^}]*\} | [^\s,;&)'"]+)
    """
)


def redact(text: str) -> str:
    """Mask passwords in URLs, and the values of keys such as `password=` and `token:`."""
    for secret in sorted(_KNOWN, key=len, reverse=True):
        text = text.replace(secret, MASK)
    return _KEYED_SECRET.sub(rf"\1{MASK}", _URL_PASSWORD.sub(rf"\1{MASK}", text))


def is_secret_name(name: str) -> bool:
    return _SECRET_NAME.search(name) is not None


def keep_secret(value: str) -> str:
    """From now on, mask this value wherever it turns up. Gives it back."""
    if len(value) >= _SHORTEST_SECRET:
        _KNOWN.add(value)
    return value


def keep_secrets_in(value: object, secret: bool = False) -> None:
    """Keep each text that stands under a secret-looking key, however deep."""
    if isinstance(value, Mapping):
        for key, each in value.items():
            keep_secrets_in(each, secret or is_secret_name(str(key)))
    elif isinstance(value, list | tuple):
        for each in value:
            keep_secrets_in(each, secret)
    elif secret and isinstance(value, str):
        keep_secret(value)

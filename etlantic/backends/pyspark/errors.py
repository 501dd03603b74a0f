"""Classify Spark's errors, and cut their text down to the cause."""

from __future__ import annotations

import re

from etlantic.diagnostics import FailureKind, SourceLocation
from etlantic.sdk import Failure

# Spark Connect may wrap any of these in a generic class; the error condition is in the text.
_TRANSIENT = re.compile(
    r"DELTA_CONCURRENT|DELTA_PROTOCOL_CHANGED|DELTA_METADATA_CHANGED|Concurrent\w+Exception"
    r"|ExecutorLostFailure|FetchFailed|StatusCode\.UNAVAILABLE"
)
# ANSI mode raises these where Spark otherwise gives null. Sail has words of its own for them.
_REFUSED_VALUE = re.compile(
    r"_BY_ZERO|CAST_INVALID_INPUT|_OVERFLOW|INVALID_ARRAY_INDEX|CANNOT_PARSE_TIMESTAMP"
    r"|NUMERIC_VALUE_OUT_OF_RANGE|SQLSTATE: 22|(?i:divi(?:de|sion) by zero)|Cannot cast string"
)
_WRAPPERS = re.compile(r"^(?:: |Caused by: )(.+)$", re.MULTILINE)
_WORKER_FRAME = re.compile(r'File "([^"]+)", line (\d+)')
_WORKER_ERROR = re.compile(r"^([A-Za-z_][\w.]*(?:Error|Exception)\b.*)$", re.MULTILINE)
_NOISE = re.compile(r"\n+(?:JVM stacktrace|Driver stacktrace|\tat )|;\n['+A-Z]")
_SAIL_COLUMN = re.compile(
    r"attribute ObjectName\(\[(.+?)\]\) is missing from the schema: cannot resolve attribute"
)
_MAX_LENGTH = 2000


def classify(error: BaseException) -> Failure:
    text = _SAIL_COLUMN.sub(_unresolved, str(error))
    kind = FailureKind.TRANSIENT if _TRANSIENT.search(text) else FailureKind.PERMANENT
    if "Traceback (most recent call last)" in text or _WORKER_FRAME.search(text):
        # A Python function failed in a worker, whose traceback arrives as text.
        lines = [
            SourceLocation(file, int(line))
            for file, line in _WORKER_FRAME.findall(text)
            if not re.search(r"[/\\](pyspark|site-packages)[./\\]|^<string>", file)
        ]
        if raised := _WORKER_ERROR.findall(text):
            return Failure(raised[-1][:_MAX_LENGTH], kind, lines[-1] if lines else None)
    wraps = type(error).__name__ == "Py4JJavaError" or text.startswith("[TASK_WRITE_FAILED]")
    if wraps and (causes := _WRAPPERS.findall(text)):
        text = causes[-1]
    message = f"{type(error).__name__}: {_NOISE.split(text)[0].strip()[:_MAX_LENGTH]}"
    return Failure(message, kind, refuses_value=bool(_REFUSED_VALUE.search(text)))


def _unresolved(found: re.Match[str]) -> str:
    """Sail prints its own data structure; say it as Spark does."""
    name = ".".join(f"`{part}`" for part in re.findall(r'Identifier\("(.*?)"\)', found[1]))
    return f"[UNRESOLVED_COLUMN] A column with name {name} cannot be resolved."

"""Show an error as the user's own code saw it."""

from __future__ import annotations

import re
import site
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from traceback import StackSummary, TracebackException

from etlantic.sdk import redact

_HOME = Path(__file__).parents[1]
_NOT_THE_USERS: tuple[str | Path, ...] = (
    *(_HOME / name for name in ("etlantic", "delta_plugin", "sparkforge_compat", "migration")),
    sysconfig.get_path("stdlib"),
    *site.getsitepackages(),
)
_JVM_FRAMES = re.compile(r"(?m)^(?:\tat .*|\t\.\.\. \d+ more|JVM stacktrace:)\n?")


def user_traceback(error: BaseException) -> str:
    """The traceback without the frames of libraries, of the JVM or of ours, and without secrets."""
    top = TracebackException.from_exception(error)
    for link in _chain(top):
        frames = [frame for frame in link.stack if _is_users(frame.filename)]
        link.stack = StackSummary.from_list(frames)
    return redact(_JVM_FRAMES.sub("", "".join(top.format()))).rstrip()


def _chain(link: TracebackException) -> Iterator[TracebackException]:
    yield link
    for inner in (link.__cause__, link.__context__, *(link.exceptions or ())):
        if inner is not None:
            yield from _chain(inner)


def _is_users(file: str) -> bool:
    return not file.startswith("<") and not any(map(Path(file).is_relative_to, _NOT_THE_USERS))

"""Wrap other libraries' methods for the length of a block, and tell whose code is calling."""

from __future__ import annotations

import functools
import os
import site
import sys
import sysconfig
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import FrameType
from typing import Any

Around = Callable[..., Any]
"""Called with the original function, then its arguments."""

_PROJECT = Path(__file__).resolve().parents[2]
_OURS = ("etlantic", "delta_plugin", "sparkforge_compat", "migration")


class Refusal(BaseException):
    """The script was about to do something that cannot be contained.

    It is no `Exception`, so that the script's own handlers do not carry on past it.
    """


class Patches:
    """While a wrapper or a `lifted` block runs, the thread's calls go straight to the originals."""

    def __init__(self, stack: ExitStack) -> None:
        self._stack = stack
        self._state = threading.local()

    @property
    def is_lifted(self) -> bool:
        return getattr(self._state, "lifted", False)

    @contextmanager
    def lifted(self) -> Iterator[None]:
        before, self._state.lifted = self.is_lifted, True
        try:
            yield
        finally:
            self._state.lifted = before

    def set(self, owner: Any, name: str, value: object) -> None:
        self._stack.callback(setattr, owner, name, vars(owner)[name])
        setattr(owner, name, value)

    def wrap(self, cls: type, name: str, around: Around) -> None:
        """Wrap a method or property wherever `cls` or a base defines it."""
        for owner in cls.__mro__:
            found = vars(owner).get(name)
            if isinstance(found, property) and found.fget:
                self.set(owner, name, property(self.wrapper(found.fget, around)))
            elif isinstance(found, classmethod | staticmethod):
                self.set(owner, name, type(found)(self.wrapper(found.__func__, around)))
            elif callable(found):
                self.set(owner, name, self.wrapper(found, around))

    def wrapper(self, original: Callable[..., Any], around: Around) -> Callable[..., Any]:
        @functools.wraps(original)
        def wrapped(*args: Any, **keywords: Any) -> Any:
            if self.is_lifted:
                return original(*args, **keywords)
            with self.lifted():
                return around(original, *args, **keywords)

        return wrapped


class Libraries:
    """Installed code, as opposed to the user's."""

    def __init__(self, *more: Path) -> None:
        paths = sysconfig.get_paths()
        installed = (paths[key] for key in ("stdlib", "platstdlib", "purelib", "platlib"))
        named = (entry for entry in sys.path if entry.endswith(("site-packages", "dist-packages")))
        roots = [*installed, *named, *site.getsitepackages(), *(_PROJECT / n for n in _OURS), *more]
        self._roots = ("<frozen", *(os.path.join(str(root), "") for root in roots))

    def hold(self, filename: str) -> bool:
        return filename.startswith(self._roots)


def callers() -> Iterator[FrameType]:
    """The frames above this package's own, less those of the standard library."""
    frame: FrameType | None = sys._getframe(1)
    while frame:
        module = module_of(frame)
        standard = module.partition(".")[0] in sys.stdlib_module_names
        if not (standard or module.startswith(__package__)):
            yield frame
        frame = frame.f_back


def module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__", ""))

"""Keep Python's own file writes in a scratch folder, and stop what would reach further."""

from __future__ import annotations

import builtins
import functools
import io
import os
import shutil
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from etlantic.sdk import Scratch
from migration.sandbox.patching import callers, module_of

if TYPE_CHECKING:
    from migration.sandbox.sandbox import Sandbox

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_APPEND | os.O_CREAT | os.O_TRUNC
_CHANGES = {
    "os.chmod": 1,
    "os.chown": 1,
    "os.link": 2,
    "os.mkdir": 1,
    "os.remove": 1,
    "os.removexattr": 1,
    "os.rename": 2,
    "os.rmdir": 1,
    "os.setxattr": 1,
    "os.symlink": 2,
    "os.truncate": 1,
    "os.utime": 1,
    "shutil.rmtree": 1,
}
"""Python's audit events, and how many of each one's arguments are paths."""
_OUTSIDE = {
    "os.exec": "starts a program",
    "os.fork": "starts a program",
    "os.posix_spawn": "starts a program",
    "os.spawn": "starts a program",
    "os.system": "starts a program",
    "subprocess.Popen": "starts a program",
    "socket.connect": "opens a network connection",
    "socket.sendto": "opens a network connection",
    "sqlite3.connect": "opens a database",
}
_SPARKS_OWN = ("pyspark", "py4j", "grpc")

_watching: list[FileGuard] = []


@functools.cache
def _listen() -> None:
    """An audit hook cannot be removed, so there is one, which is idle outside a sandbox."""

    def hook(event: str, args: tuple[Any, ...]) -> None:
        for guard in _watching:
            guard.audit(event, args)

    sys.addaudithook(hook)


class FileGuard:
    def __init__(self, sandbox: Sandbox, scratch: Path) -> None:
        self._box = sandbox
        self._scratch = scratch.resolve()
        self._copies: dict[str, Path] = {}
        self._allowed = [os.path.join(self._scratch, ""), *Scratch.prefixes()]
        if embedded := vars(sandbox.spark).get("delta_catalog"):
            root = embedded.warehouse.root
            self._allowed += [
                os.path.join(root, "_staging", ""),
                str(root / sandbox.shadows.prefix),
            ]
        # A notebook server's own threads go on with their work.
        self._bystanders = {each.ident for each in threading.enumerate()} - {threading.get_ident()}

    def install(self) -> None:
        patches = self._box.patches
        patches.set(sys, "dont_write_bytecode", True)
        patches.set(os, "mkdir", patches.wrapper(os.mkdir, self._mkdir))
        for module in (builtins, io):
            patches.set(module, "open", patches.wrapper(module.open, self._open))
        _listen()
        _watching.append(self)
        self._box.on_exit(_watching.remove, self)

    def is_scratch(self, path: object) -> bool:
        if not isinstance(path, str | bytes | os.PathLike):
            return False
        text = os.fsdecode(path)
        local = unquote(text.removeprefix("file://")) if text.startswith("file:///") else text
        if not os.path.isabs(local) and ":" in local:
            return False
        return os.path.realpath(local).startswith(tuple(self._allowed))

    def audit(self, event: str, args: tuple[Any, ...]) -> None:
        if event in ("tempfile.mkstemp", "tempfile.mkdtemp"):
            self._allowed.append(os.path.realpath(args[0]))  # A random name is nobody's file.
        if not (event in ("open", "exec") or event in _CHANGES or event in _OUTSIDE):
            return
        if self._box.patches.is_lifted or threading.get_ident() in self._bystanders:
            return
        if event == "exec":
            self._box.screen(args[0])
        elif event in _OUTSIDE:
            if not _is_a_read_of_sparks():
                self._box.refuse(_OUTSIDE[event])
        elif event != "open" or _opens_for_writing(args[2]):
            # Within a tree whose root was checked, rmtree names each file from its folder.
            within_tree = sys._getframe(2).f_code.co_name.startswith("_rmtree")
            for path in () if within_tree else args[: _CHANGES.get(event, 1)]:
                if not self._is_harmless(path):
                    self._box.refuse(f"changes the file {os.fsdecode(path)}")

    def _is_harmless(self, path: Any) -> bool:
        return isinstance(path, int) or path == os.devnull or self.is_scratch(path)

    def _open(
        self, original: Callable[..., Any], file: Any, mode: str = "r", *rest: Any, **more: Any
    ) -> Any:
        writes = bool(set(mode) & set("wax+"))
        if not (writes or self._copies) or threading.get_ident() in self._bystanders:
            return original(file, mode, *rest, **more)
        # With an opener, `tempfile` names the folder in which it makes its file.
        if self._is_harmless(file) or (more.get("opener") and os.path.isdir(file)):
            return original(file, mode, *rest, **more)
        real = os.path.realpath(os.fsdecode(file))
        if writes and more.get("opener"):
            self._box.refuse(f"changes the file {real}")
        if writes and real not in self._copies:
            self._box.note_write(f"the file {os.fsdecode(file)}", "redirected")
            self._copies[real] = self._scratch / f"copy{len(self._copies)}"
            if "w" not in mode and os.path.isfile(real):
                shutil.copyfile(real, self._copies[real])
        return original(self._copies.get(real, file), mode, *rest, **more)

    def _mkdir(self, original: Callable[..., Any], path: Any, *rest: Any, **more: Any) -> None:
        """A file written into a folder that was never made is redirected all the same."""
        if self.is_scratch(path) or threading.get_ident() in self._bystanders:
            original(path, *rest, **more)


def _opens_for_writing(flags: int) -> bool:
    """A file without a name, such as filelock tries its locks on, changes no folder."""
    nameless = getattr(os, "O_TMPFILE", None)
    return bool(flags & _WRITING) and not (nameless and flags & nameless == nameless)


def _is_a_read_of_sparks() -> bool:
    """Spark talks to its own JVM or server, and a declared SQL source only reads."""
    modules = [module_of(frame) for frame in callers()]
    if modules and modules[0].startswith(_SPARKS_OWN):
        return True
    ours = ("pipeline_builder.sql_source", "sparkforge_compat.sources", "etlantic.backends.sql")
    return any(module.startswith(ours) for module in modules)

"""Short-lived folders, which a later run removes if their process was killed."""

from __future__ import annotations

import fnmatch
import hashlib
import logging
import os
import shutil
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Self

_TEMPORARY = "etlantic-scratch-"
_CLAIM = "etlantic-claim-"
_ID = "[0-9a-f]" * 32
_SETTLED = 3600
"""The seconds after which a lock without a folder is not that of a folder about to be made."""


class Scratch:
    """A folder that only this user can read. A lock beside it, which dies with the process, marks
    it as in use."""

    def __init__(self, folder: Path) -> None:
        from filelock import FileLock  # Slow to import.

        self.folder = folder
        self._lock = FileLock(folder.with_suffix(".lock"), thread_local=False)

    @classmethod
    def make(cls, root: Path, prefix: str = "") -> Self:
        scratch = cls(root / f"{prefix}{uuid.uuid4().hex}")
        scratch._lock.acquire()
        try:
            scratch.folder.mkdir(0o700)
        except BaseException:
            scratch.remove()
            raise
        return scratch

    @classmethod
    def temporary(cls) -> Self:
        """In the system's temporary folder."""
        cls.sweep_temporary()
        return cls.make(Path(tempfile.gettempdir()), _TEMPORARY)

    @classmethod
    def claim(cls, place: str) -> Self:
        """Stands for something short-lived that has no lock of its own, such as a table in the
        schema `place`. Name that by `id`."""
        return cls.make(*_claims(place))

    @classmethod
    def abandoned_claims(cls, place: str) -> Iterator[Self]:
        return cls.abandoned(*_claims(place))

    @staticmethod
    def prefixes() -> list[str]:
        """How the real paths of all claims and temporary folders begin."""
        root = os.path.realpath(tempfile.gettempdir())
        return [os.path.join(root, prefix) for prefix in (_TEMPORARY, _CLAIM)]

    @property
    def id(self) -> str:
        return self.folder.name[-32:]

    @classmethod
    def abandoned(cls, root: Path, prefix: str = "") -> Iterator[Self]:
        """Those of this user whose process has ended, each locked while the caller has it."""
        names = fnmatch.filter(os.listdir(root), f"{prefix}{_ID}*")
        for name in sorted({name.removesuffix(".lock") for name in names if _is_left(root / name)}):
            scratch = cls(root / name)
            with suppress(TimeoutError):  # Its process is alive.
                scratch._lock.acquire(blocking=False)
            if scratch._lock.is_locked:
                try:
                    yield scratch
                finally:
                    scratch.abandon()

    @classmethod
    def sweep(cls, root: Path, prefix: str = "") -> None:
        try:
            for scratch in cls.abandoned(root, prefix):
                scratch.remove()
        except OSError as error:
            logging.getLogger("etlantic").warning("A killed run's files remain: %s", error)

    @classmethod
    def sweep_temporary(cls) -> None:
        cls.sweep(Path(tempfile.gettempdir()), _TEMPORARY)

    def abandon(self) -> None:
        """Leave the folder to a later run."""
        self._lock.release()

    def remove(self) -> None:
        try:
            if self.folder.exists():
                shutil.rmtree(self.folder)
        finally:
            self.abandon()
        Path(self._lock.lock_file).unlink(missing_ok=True)

    def __enter__(self) -> Path:
        return self.folder

    def __exit__(self, *_: object) -> None:
        self.remove()


def _claims(place: str) -> tuple[Path, str]:
    digest = hashlib.sha256(place.encode()).hexdigest()[:12]
    return Path(tempfile.gettempdir()), f"{_CLAIM}{digest}-"


def _is_left(path: Path) -> bool:
    try:
        facts = path.lstat()
    except FileNotFoundError:
        return False  # Its owner, or another sweeper, has just removed it.
    if hasattr(os, "geteuid") and facts.st_uid != os.geteuid():
        return False
    if path.suffix == ".lock":
        return facts.st_mtime < time.time() - _SETTLED
    return not path.suffix and path.is_dir() and not path.is_symlink()

"""Where our own files may lie and how large they may be, and the one way to replace a file."""

from __future__ import annotations

import errno
import hashlib
import os
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeAlias

from etlantic.diagnostics import Code, fault, limits, quoted

Place: TypeAlias = str | os.PathLike[str]

DRAFT = ".etlantic-draft"
_DRAFT_LIFETIME = 3600
_UNSUPPORTED = {errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP, errno.EINVAL, errno.EPERM}
_MOST_DIGEST_BYTES = 4096


@dataclass(frozen=True, kw_only=True)
class SafeIoPolicy:
    """Governs profiles, reports, history and caches, and not a pipeline's own assets."""

    approved_roots: Sequence[Place] = ()
    """Where files must lie. With none, each must lie in the folder that its path names."""
    symlink_policy: Literal["reject", "follow"] = "reject"
    """For a link that leads out of the roots. A root may itself be a link, or lie behind one."""
    max_bytes: int = limits.RECORD_BYTES.most
    """Of a file that is read or written whole, and of one line of a history."""
    require_digests: bool = False
    """Whether a SHA-256 is stored with all that is written, and demanded of all that is read."""

    def __post_init__(self) -> None:
        given = self.approved_roots
        roots = [given] if isinstance(given, str | os.PathLike) else given
        absolute = tuple(os.path.abspath(os.path.expanduser(root)) for root in roots)
        object.__setattr__(self, "approved_roots", absolute)
        if self.symlink_policy not in ("reject", "follow"):
            message = f"symlink_policy is {self.symlink_policy!r}."
            raise fault(Code.INVALID_ARGUMENT, message, "Use 'reject' or 'follow'.")
        if self.max_bytes < 1:
            raise fault(Code.INVALID_ARGUMENT, f"max_bytes is {self.max_bytes}; the least is 1.")

    def approve(self, path: Place) -> Path:
        """Where `path` really is, if that is allowed. The file need not exist."""
        if "\0" in os.fspath(path):
            raise fault(Code.PATH_REFUSED, f"{os.fspath(path)!r} holds a NUL, so it is no path.")
        given = Path(path).expanduser().absolute()
        real, roots = Path(os.path.realpath(given)), self.approved_roots or [given.parent]
        if not any(real.is_relative_to(os.path.realpath(root)) for root in roots):
            self._refuse_unless_followed(Path(os.path.abspath(given)), real, roots)
        if os.path.lexists(real) and not real.is_file():
            raise fault(Code.PATH_REFUSED, f"{given} is not a regular file.")
        return real

    def check_size(self, what: object, size: int) -> None:
        if size > self.max_bytes:
            message = f"{what} is over the limit of {self.max_bytes:,} bytes."
            raise fault(Code.FILE_TOO_LARGE, message, "The limit is the I/O policy's max_bytes.")

    def read_bytes(self, path: Place) -> bytes:
        real = self.approve(path)
        with naming(path, "read"):
            self.check_size(path, real.stat().st_size)
            content = _head(real, self.max_bytes + 1)
            self.check_size(path, len(content))
            if self.require_digests and digest_of(content) not in self._digests(real):
                message = f"{path} does not match {real.name}.sha256, or that file is missing."
                raise fault(Code.DIGEST_MISMATCH, message, "Restore it, or write it again.")
        return content

    def write_bytes(self, path: Place, content: bytes) -> str:
        """Replace the file in one step, and give the SHA-256 of its content."""
        real, digest = self.approve(path), digest_of(content)
        self.check_size(path, len(content))
        with naming(path, "written"):
            if self.require_digests:  # Until the file is replaced, its old content is right too.
                self._vouch(real, [*self._digests(real), digest])
            write_atomically(real, content)
            if self.require_digests:
                self._vouch(real, [digest])
        return digest

    def write_text(self, path: Place, text: str) -> str:
        return self.write_bytes(path, text.encode())

    def _refuse_unless_followed(self, given: Path, real: Path, roots: Sequence[Place]) -> None:
        named = quoted(map(str, roots))
        if not any(given.is_relative_to(os.path.abspath(root)) for root in roots):
            raise fault(Code.PATH_REFUSED, f"{given} is outside the approved roots, {named}.")
        if self.symlink_policy == "reject":
            message = f"{given} leads through a symbolic link to {real}, outside {named}."
            hint = "Name the real file, or add its folder to the I/O policy's approved_roots."
            raise fault(Code.SYMLINK_REFUSED, message, hint)

    def _digests(self, real: Path) -> list[str]:
        beside = self.approve(f"{real}.sha256")
        lines = _head(beside, _MOST_DIGEST_BYTES).splitlines() if beside.exists() else []
        return [line[:64].decode("latin-1") for line in lines]

    def _vouch(self, real: Path, digests: Sequence[str]) -> None:
        """In the format of `sha256sum`."""
        lines = "".join(f"{digest}  {real.name}\n" for digest in digests)
        write_atomically(self.approve(f"{real}.sha256"), lines.encode())


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def no_follow(path: str, flags: int) -> int:
    """An `opener` for an approved path, which a link may have replaced since."""
    return os.open(path, flags | getattr(os, "O_NOFOLLOW", 0), 0o666)


def write_atomically(path: Path, content: bytes) -> None:
    with drafting(path) as draft:
        draft.write_bytes(content)


@contextmanager
def drafting(path: Path, draft: Path | None = None) -> Iterator[Path]:
    """An empty file that takes the place of `path`, with its permissions, if the block ends well.

    A caller that holds a lock may name the draft, as that lock's file with the suffix `DRAFT`.
    """
    draft = draft or path.with_name(f".{uuid.uuid4().hex}{DRAFT}")
    path.parent.mkdir(parents=True, exist_ok=True)
    _sweep_drafts(path.parent)
    try:
        draft.unlink(missing_ok=True)
        draft.touch(exist_ok=False)
        if path.exists():
            with _where_supported():
                os.chmod(draft, path.stat().st_mode & 0o7777)
        yield draft
        with _where_supported(), draft.open("r+b") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _sweep_drafts(folder: Path) -> None:
    """Remove those of killed writers. One without a lock takes moments to write, so age tells."""
    for draft in folder.glob(f".*{DRAFT}"):
        # Its writer is alive, has just finished or is another user.
        with suppress(TimeoutError, FileNotFoundError, PermissionError):
            if (lock := draft.with_suffix(".lock")).exists():
                from filelock import FileLock  # Slow to import.

                with FileLock(lock, timeout=0):
                    draft.unlink()
            elif draft.stat().st_mtime < time.time() - _DRAFT_LIFETIME:
                draft.unlink()


@contextmanager
def naming(path: Place, done: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        message = f"{path} cannot be {done}: {error.strerror or error}."
        raise fault(Code.FILE_UNUSABLE, message) from error


@contextmanager
def _where_supported() -> Iterator[None]:
    """Mounted object storage, such as /dbfs and /Volumes, may have neither modes nor fsync."""
    try:
        yield
    except OSError as error:
        if error.errno not in _UNSUPPORTED:
            raise


def _head(path: Path, most: int) -> bytes:
    with open(path, "rb", opener=no_follow) as file:
        return file.read(most)

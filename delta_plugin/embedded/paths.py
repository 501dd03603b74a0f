"""Local paths in a form that Sail's Delta reader and writer get right."""

from __future__ import annotations

import os
import re
import threading
from pathlib import Path

from delta_plugin.names import local_path
from etlantic.sdk import Scratch

_PLAIN = re.compile(r"[\w.=+-]+", re.ASCII)


class Paths:
    """Sail escapes a path twice, so it would keep `my tables` in a folder `my%20tables`. Such a
    folder is given to it through a symbolic link with a plain name."""

    def __init__(self) -> None:
        self._links: dict[Path, Path] = {}
        self._scratch: Scratch | None = None
        self._lock = threading.Lock()

    def for_sail(self, location: str | Path, *, create: bool = False) -> str:
        """`create` makes the folders that a link must lead to."""
        if (local := local_path(str(location))) is None:
            return str(location)
        path = Path(os.path.abspath(local))
        awkward = (each for each in (path, *path.parents) if each.name)
        deepest = next((each for each in awkward if not _PLAIN.fullmatch(each.name)), None)
        if deepest is None:
            return path.as_uri()
        if create:
            deepest.mkdir(parents=True, exist_ok=True)
        return (self._link_to(deepest) / path.relative_to(deepest)).as_uri()

    def close(self) -> None:
        if self._scratch is not None:
            self._scratch.remove()

    def _link_to(self, target: Path) -> Path:
        with self._lock:
            if target not in self._links:
                self._scratch = self._scratch or Scratch.temporary()
                link = self._scratch.folder / str(len(self._links))
                link.symlink_to(target, target_is_directory=True)
                self._links[target] = link
            return self._links[target]

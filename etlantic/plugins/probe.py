"""Try an entry point in a process of its own, so that a crash or a hang is only a finding."""

from __future__ import annotations

import json
import os
import sys
from functools import cache

from etlantic.diagnostics import is_secret_name, redact

SECONDS = 60.0

_PROGRAM = """
import json, os, sys
from importlib.metadata import EntryPoint

sys.path[:], target, group = json.loads(sys.argv[1])
from etlantic.sdk import Engine

found = EntryPoint("", target, group).load()
if group == "etlantic.engines" and not (isinstance(found, type) and issubclass(found, Engine)):
    sys.exit(f"{target} is not a subclass of Engine")
if not callable(found):
    sys.exit(f"{target} cannot be called")
os._exit(42)
"""
_PASSED = 42  # Not 0, which a module that calls exit() would give too.


@cache
def probe(group: str, target: str) -> str | None:
    """Why the entry point cannot be used, or None if it can."""
    import subprocess
    import tempfile

    request = json.dumps([list(map(os.path.abspath, sys.path)), target, group])
    environment = {name: value for name, value in os.environ.items() if not is_secret_name(name)}
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as output:
        try:
            done = subprocess.run(
                [sys.executable, "-I", "-c", _PROGRAM, request],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=output,  # A pipe would keep us waiting for any process that it starts.
                cwd=folder,
                env=environment,
                timeout=SECONDS,
            )
        except subprocess.TimeoutExpired:
            return f"it did not load within {SECONDS:g} s"
        output.seek(max(0, output.seek(0, os.SEEK_END) - 2000))
        said = output.read().decode(errors="replace").strip().rpartition("\n")[2]
    if done.returncode == _PASSED:
        return None
    return redact(said.rstrip(".")) or f"its process ended with status {done.returncode}"

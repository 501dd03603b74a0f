"""What the benchmarks share: timing, a process for each contender, and Markdown tables."""

import argparse
import importlib
import os
import pickle
import re
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[1]


@dataclass(frozen=True)
class Cost:
    cold: float
    """Seconds for the first call, which imports what it needs and fills caches."""
    warm: float
    """The median of the later calls."""
    megabytes: float
    """The peak of the Python process. The embedded engine is inside it, and a JVM is not."""

    @classmethod
    def of(cls, seconds):
        return cls(seconds[0], statistics.median(seconds[1:] or seconds), _peak_megabytes())

    def __str__(self):
        return f"{duration(self.warm)}, {self.megabytes:,.0f} MB"


def parser(doc, repeats):
    made = argparse.ArgumentParser(description=doc, formatter_class=argparse.RawTextHelpFormatter)
    made.add_argument("--repeats", type=int, default=repeats, help="warm runs, after a cold one")
    return made


def timed(work, *arguments):
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started


def measure(work, repeats=3):
    """One cold call, then `repeats` warm ones."""
    return Cost.of([timed(work) for _ in range(1 + repeats)])


def apart(function, *arguments, python=sys.executable, limit=None):
    """Call a benchmark's function in a new process, so that its imports and memory are its own."""
    module = sys.modules[function.__module__].__spec__.name
    with tempfile.NamedTemporaryFile() as answer:
        call = pickle.dumps((module, function.__name__, arguments, answer.name))
        command = [python, "-c", "from benchmarks.harness import _serve; _serve()"]
        run(command, input=call, timeout=limit)
        return pickle.load(answer)


def run(command, quiet=False, **options):
    """With bytecode cached, as it is for an installed package."""
    cache = Path(tempfile.gettempdir(), f"etlantic-bytecode-{os.getuid()}")
    settings = {
        "PYTHONDONTWRITEBYTECODE": "",
        "PYTHONPYCACHEPREFIX": str(cache),
        "PYTHONPATH": str(ROOT),
    }
    streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL if quiet else None}
    subprocess.run(command, env=os.environ | settings, check=True, **streams, **options)


@contextmanager
def scratch():
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


def require_equal(what, *results):
    if any(result != results[0] for result in results):
        raise SystemExit(f"{what} differ: {results}")


def duration(seconds):
    return f"{seconds * 1000:.3g} ms" if seconds < 0.1 else f"{seconds:.2f} s"


def heading(*titles):
    print()
    row(*titles)
    print("|---" * len(titles) + "|")


def row(*cells):
    shown = (f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells)
    print(f"| {' | '.join(shown)} |", flush=True)


def _peak_megabytes():
    """getrusage() would count the parent's memory too."""
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def _serve():
    module, name, arguments, answer = pickle.load(sys.stdin.buffer)
    result = getattr(importlib.import_module(module), name)(*arguments)
    Path(answer).write_bytes(pickle.dumps(result))

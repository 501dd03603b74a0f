"""The embedded default: Sail computes and delta-rs commits."""

import sys
import warnings
from importlib import import_module

# PySpark repeats this at each import and each UDF. It concerns its pandas API, which we do not use.
warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas", FutureWarning)


def _import_connect() -> None:
    """PySpark takes `python -c` for a run of its own doctests, and exits. A prompt stops that."""
    prompted = hasattr(sys, "ps1")
    vars(sys).setdefault("ps1", ">>> ")
    try:
        import_module("pyspark.sql.connect.session")
    finally:
        if not prompted:
            del sys.ps1


_import_connect()
